import shutil
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.embeddings import sentences
from plato2.library import Library
from plato2.library.indexing import analysis
from plato2.storage.hub import DownloadFailed
from tests.fixtures.library import StandInSiglip, draw


def test_an_older_library_stays_blind_and_is_told_of_sight_once(stand_ins, cli, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/library-1", tmp_path / "copy")
    command = "index", folder / "images", folder / "library.db"
    assert ["--encoder builtin" in cli(*command).err for _ in range(2)] == [True, False]
    assert stand_ins["seen"] == 0
    assert cli(*command, "--encoder", "builtin").status == 0
    assert stand_ins["seen"] >= 3


def test_without_a_network_the_message_names_the_way_without_sight(
    stand_ins, sticker_folder, cli, tmp_path, monkeypatch
):
    def fail(self):
        raise DownloadFailed("no network")

    monkeypatch.setattr(StandInSiglip, "prepare", fail)
    status, _, err = cli("index", sticker_folder, tmp_path / "library")
    assert status == 2
    assert "--encoder none" in err
    assert cli("index", sticker_folder, tmp_path / "library", "--encoder", "none").status == 0


def test_searching_by_words_looks_at_no_image(small_library, stand_ins):
    stand_ins.clear()
    [hit] = small_library.search("happy cat", top_k=1)
    assert small_library.similar(hit.meme.id)
    assert (stand_ins["seen"], stand_ins["read"]) == (0, 0)


def test_a_library_is_searched_by_words_and_pictures_while_it_is_indexed(stand_ins, tmp_path, monkeypatch):
    (folder := tmp_path / "images").mkdir()
    for number in range(20):
        caption, shows = {1: ("good night", ""), 2: ("", "giraffe")}.get(number, ("", ""))
        (folder / f"IMG_{number:04}.png").write_bytes(draw(number, caption, shows=shows))
    look, found = analysis.look, []

    def search_meanwhile(models, findings):
        if stand_ins["read"] == 19:
            with Library.load(tmp_path / "library") as reader:
                found.extend(hit.meme.file_name for [hit] in reader.search(["good night", "giraffe"], top_k=1))
        return look(models, findings)

    monkeypatch.setattr(analysis, "look", search_meanwhile)
    with Library.load(tmp_path / "library", create=True) as library:
        library.index(folder)
    assert found == ["IMG_0001.png", "IMG_0002.png"]


def test_other_weights_behind_the_same_name_are_noticed(small_library, sticker_folder, stand_ins, monkeypatch):
    monkeypatch.setattr(sentences, "weights_behind", lambda source: "0123456789abcdef")
    with Library.load(small_library.path) as library:
        with pytest.raises(UserError, match="has changed since it was indexed"):
            library.search("cat")
        stand_ins.clear()
        library.index(sticker_folder)
        assert stand_ins["encoded"] >= 7
        assert (stand_ins["read"], stand_ins["seen"]) == (0, 0)
        assert library.search("happy cat")[0].meme.title == "happy cat"


def test_the_real_models_find_a_textless_sticker_and_nothing_for_nonsense(real_sight, shared, ocr_models, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for number, name in enumerate(["05_Cuppy_cry", "12_Cuppy_angry", "24_Cuppy_phone", "01_Cuppy_smile"]):
        shutil.copy(shared / f"data/whatsapp/images/1/{name}.webp", folder / f"IMG_000{number}.webp")
    with Library.load(tmp_path / "library", create=True) as library:
        library.index(folder)
        found = library.search(["crying", "生气", "looking at a phone", "zzqxjkw", "a submarine"], top_k=1)
    assert [hit.match for [hit] in found] == [True, True, True, False, False]
    crying, angry, phone = (hit.meme for [hit] in found[:3])
    assert [meme.file_name for meme in (crying, angry, phone)] == [f"IMG_000{number}.webp" for number in range(3)]
    assert crying.title + crying.text + phone.title + phone.text + angry.title == ""
    assert not set(angry.text) & set("生气")  # OCR takes its anger mark for a character
