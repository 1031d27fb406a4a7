from pathlib import Path

import pytest

from plato2.library import Filter, UnknownEntry
from plato2.storage.cache import ImageCache
from tests.fixtures.library import STICKERS, draw


def entry_named(library, name, collection=None):
    [entry] = [one for one in library.entries(Filter(collection)) if Path(one.image).name == name]
    return entry


@pytest.mark.parametrize("fate", ["overwritten", "deleted"])
@pytest.mark.parametrize("noticed", [False, True])
def test_an_image_whose_file_was_lost_is_kept_with_its_id_and_tags(small_library, sticker_folder, fate, noticed):
    file = sticker_folder / "crying.png"
    original, id = file.read_bytes(), entry_named(small_library, "crying.png").id
    small_library.correct(id, tags="tears")
    file.write_bytes(draw("another")) if fate == "overwritten" else file.unlink()
    if noticed:
        small_library.index(sticker_folder)
    small_library.add(original, "whatever.png")
    small_library.index(sticker_folder)
    kept = small_library.get(id)
    assert (Path(kept.image).read_bytes(), kept.tags, kept.title) == (original, ("tears",), "crying")
    assert len(small_library) == len(STICKERS) + (fate == "overwritten")


def test_an_upload_whose_copy_was_spoilt_is_written_again(small_library):
    added = small_library.add(draw("upload"), "wave.png")
    Path(added.image).write_bytes(b"spoilt")
    assert Path(small_library.add(draw("upload")).image).read_bytes() == draw("upload")


@pytest.fixture
def twins(small_library, sticker_folder):
    for pack in ("one", "two", "three"):
        (sticker_folder / pack).mkdir()
        (sticker_folder / pack / "twin.png").write_bytes(draw("twin"))
    small_library.index(sticker_folder)
    return [entry_named(small_library, "twin.png", pack) for pack in ("one", "two", "three")]


def test_each_removed_twin_can_be_brought_back(small_library, twins):
    _, second, third = twins
    for bring_back in (
        lambda: small_library.add(second.image, restore=True),
        lambda: small_library.add(draw("twin"), collection="two", restore=True),
        lambda: small_library.restore(second.id),
    ):
        small_library.remove(second.id)
        small_library.remove(third.id)
        assert bring_back() == second
        with pytest.raises(UnknownEntry):
            small_library.get(third.id)
        assert small_library.add(draw("twin"), restore=True) == third


def test_the_command_lists_and_restores_what_was_removed(small_library, twins, cli, tmp_path):
    small_library.remove(twins[1].id)
    assert "1 images" in cli("library", small_library.path, "export", tmp_path / "gone.csv", "--removed").out
    assert cli("library", small_library.path, "restore", twins[1].id).status == 0
    assert small_library.get(twins[1].id) == twins[1]


def test_an_entry_has_its_files_name_type_and_size(small_library):
    added = small_library.add(draw("wide", size=(120, 40), format="WEBP"), "C:\\stickers\\wave.html")
    facts = added.file_name, added.content_type, added.width, added.height, added.animated
    assert facts == ("wave.webp", "image/webp", 120, 40, False)
    assert entry_named(small_library, "crying.png").file_name == "crying.png"


@pytest.mark.parametrize("chat", ["", "group"])
@pytest.mark.parametrize("file_deleted", [False, True])
def test_an_upload_leaves_a_removed_sticker_removed(small_library, sticker_folder, chat, file_deleted):
    entry = entry_named(small_library, "crying.png")
    content = Path(entry.image).read_bytes()
    small_library.remove(entry.id)
    if file_deleted:
        Path(entry.image).unlink()
        small_library.index(sticker_folder)
    again = small_library.add(content, chat=chat)
    assert (again.id, again.removed, len(small_library)) == (entry.id, True, len(STICKERS) - 1)


def test_another_copy_of_a_removed_sticker_is_removed_too(small_library, sticker_folder):
    small_library.remove(entry_named(small_library, "crying.png").id)
    (sticker_folder / "again.png").write_bytes((sticker_folder / "crying.png").read_bytes())
    assert small_library.index(sticker_folder).total == len(STICKERS) - 1


def test_each_chat_has_its_own_entry_until_one_is_approved(small_library):
    ours, theirs = (small_library.add(draw("new"), chat=chat, title=chat) for chat in ("ours", "theirs"))
    assert (ours.chat, ours.approved, ours.title, theirs.title) == ("ours", False, "ours", "theirs")
    assert small_library.entries(Filter(chat="ours")) == [ours]
    assert small_library.entries(Filter(approved=False)) == [ours, theirs]
    assert small_library.facets()["chat"] == {"ours": 1, "theirs": 1}
    approved = small_library.approve(ours.id)
    assert (approved.chat, approved.approved) == ("", True)
    assert small_library.add(draw("new"), chat="third", title="not theirs to correct") == approved


def test_erasing_takes_a_chats_unapproved_stickers_and_no_others(small_library):
    secret, theirs = (small_library.add(draw("new"), chat=chat) for chat in ("ourgroup", "theirs"))
    small_library.correct(secret.id, title="zebrafish")
    approved = small_library.approve(small_library.add(draw("liked"), chat="ourgroup").id)
    ImageCache("any model").put(secret.digest, b"what it read")
    assert small_library.erase_collected("ourgroup") == 1
    assert ImageCache("any model").get(secret.digest) is None
    assert small_library.entries()[len(STICKERS) :] == [theirs, approved]
    assert [Path(entry.image).exists() for entry in (secret, theirs, approved)] == [False, True, True]
    assert not any(word in small_library.path.read_bytes() for word in (b"zebrafish", b"ourgroup"))
    assert small_library.add(draw("new"), chat="ourgroup").title == ""


def test_preparing_for_uploads_runs_each_model_and_adds_nothing(small_library, stand_ins):
    stand_ins.clear()
    small_library.prepare_uploads()
    assert (stand_ins["read"], stand_ins["seen"], len(small_library)) == (1, 1, len(STICKERS))
