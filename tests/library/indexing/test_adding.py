from pathlib import Path

import pytest

from plato2.library import Filter, UnknownEntry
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
        lambda: small_library.add(second.image),
        lambda: small_library.add(draw("twin"), collection="two"),
        lambda: small_library.restore(second.id),
    ):
        small_library.remove(second.id)
        small_library.remove(third.id)
        assert bring_back() == second
        with pytest.raises(UnknownEntry):
            small_library.get(third.id)
        assert small_library.add(draw("twin")) == third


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
