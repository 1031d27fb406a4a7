"""MOD's nested download, a bot's logs, and the table that tells them apart."""

import hashlib
import json
import logging
import shutil

import pytest
from PIL import Image

from plato2 import UserError
from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.sources import open_source
from plato2.sample import FOLDER


def without_images(corpus):
    def shown(turns):
        return [(turn.text, turn.meme and (turn.meme.id, turn.meme.text), turn.emotion) for turn in turns]

    cases = next(iter(corpus.task_files.values()))
    return [list(map(shown, split)) for split in (corpus.train, corpus.validation, [case.history for case in cases])]


@pytest.mark.parametrize("task", [1, 2, 3])
@pytest.mark.parametrize(
    "top",
    [".", "ft_local", "ft_local/MOD-Dataset", "ft_local/MOD-Dataset/train", "ft_local/MOD-Dataset/train/c_train.json"],
)
def test_the_download_reads_as_the_flat_folder_does_from_any_top_folder(nested_mod, top, task):
    corpus = load_corpus(nested_mod / top, task)
    assert without_images(corpus) == without_images(load_corpus(FOLDER, task))
    assert [path.name for path in corpus.task_files] == [f"val_task{task}.json", f"c_test_hard_task{task}.json"]


def test_the_files_are_named_and_a_flattened_download_is_scored(nested_mod, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("plato2"), "propagate", True)
    caplog.set_level(logging.INFO, "plato2")
    for path in nested_mod.rglob("*.json"):
        shutil.copy(path, tmp_path)
    assert len(load_corpus(tmp_path, 1).validation) == len(load_corpus(FOLDER, 1).validation) > 0
    assert "c_train.json, validation.json, val_task1.json, c_test_hard_task1.json" in caplog.text
    assert "Nothing will be scored" not in caplog.text
    (tmp_path / "validation.json").unlink()
    (tmp_path / "val_task1.json").unlink()
    load_corpus(tmp_path, 1)
    assert "Nothing will be scored" in caplog.text


def test_a_file_with_no_prefix_belongs_to_the_language_of_its_text(nested_mod, tmp_path):
    shutil.copytree(nested_mod, tmp_path, dirs_exist_ok=True)
    shutil.copy(FOLDER / "e_train.json", tmp_path / "ft_local/MOD-Dataset/train")
    english = load_corpus(tmp_path, 1, "en")
    assert (english.validation, english.task_files) == ([], {})


def test_submissions_and_backups_within_the_data_are_not_task_files(tmp_path):
    for name in ("c_train.json", "c_val_task1.json"):
        shutil.copy(FOLDER / name, tmp_path)
    for name in ("old/c_train.json", "run/run.json", "run/predictions/c_test_task1.json", "my_task1.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("[]")
    assert list(load_corpus(tmp_path, 1).task_files) == [tmp_path / "c_val_task1.json"]


def test_two_different_downloads_are_refused(tmp_path):
    for folder, name in (("a", "c_train.json"), ("b", "c_val.json")):
        (tmp_path / folder).mkdir()
        shutil.copy(FOLDER / name, tmp_path / folder / "c_train.json")
    with pytest.raises(UserError, match=r"a.c_train.json and .*b.c_train.json differ"):
        load_corpus(tmp_path, 1)


def log(folder, *memes, name="chats.jsonl"):
    lines = ([{"role": "user", "content": f"turn {n}", "meme": meme}] for n, meme in enumerate(memes))
    (folder / name).write_text("\n".join(map(json.dumps, lines)))
    return folder / name


@pytest.fixture
def stickers(tmp_path):
    (tmp_path / "stickers").mkdir()
    for name in ("sorry.png", "hug.png"):
        shutil.copy(FOLDER / "meme_set" / name, tmp_path / "stickers")
    (tmp_path / "memes.csv").write_text("id,text\nsorry.png,My bad\nhug.png,\n")
    return tmp_path


def test_a_bot_may_log_library_ids(stickers):
    log(stickers, hashlib.sha256((FOLDER / "meme_set/sorry.png").read_bytes()).hexdigest()[:16], "hug.png")
    memes = [turn.meme for [turn] in load_corpus(stickers, 2).train]
    assert [(meme.id, meme.text) for meme in memes] == [("sorry.png", "My bad"), ("hug.png", "")]


def test_the_librarys_export_tells_the_ids_that_content_cannot(stickers):
    log(stickers, "0123456789abcdef", "fedcba9876543210")
    with pytest.raises(UserError, match=r"line 1, message 1: .* export the library to memes.csv"):
        load_corpus(stickers, 2)
    shutil.copy(FOLDER / "meme_set/crying.png", stickers / "upload.png")
    rows = ["stickers/sorry.png,0123456789abcdef,oops,a", "upload.png,fedcba9876543210,tears,b"]
    (stickers / "memes.csv").write_text("\n".join(["image,id,title,text", *rows, "stickers/hug.png,hug.png,,"]))
    memes = [turn.meme for [turn] in load_corpus(stickers, 2).train]
    assert [(meme.id, meme.title) for meme in memes] == [("sorry.png", "oops"), ("fedcba9876543210", "tears")]


def test_conversations_to_learn_from_need_no_images_and_no_memes(stickers):
    source = open_source(log(stickers, "hug.png", "0123456789abcdef", "../memes.csv", None, name="log.txt"))
    memes = [turn.meme and (turn.meme.id, turn.meme.image) for [turn] in source.conversations()]
    hug = str(stickers / "stickers/hug.png")
    assert memes == [("hug.png", hug), ("0123456789abcdef", None), ("../memes.csv", None), None]


def test_a_chat_export_is_read_with_or_without_its_stickers(tmp_path):
    lines = ["1/2/24, 10:00 - Ann: I broke it", "1/2/24, 10:01 - Bo: STK-20240102-WA0001.webp (file attached)"]
    (tmp_path / "WhatsApp Chat with Bo.txt").write_text("\n".join(lines))
    assert [[turn.text for turn in turns] for turns in load_corpus(tmp_path, 1).train] == [["I broke it"]]
    with pytest.raises(UserError, match="without its media"):
        load_corpus(tmp_path, 2)
    Image.open(FOLDER / "meme_set/sorry.png").save(tmp_path / "STK-20240102-WA0001.webp")
    assert [bool(turn.meme) for turn in open_source(tmp_path).conversations()[0]] == [False, True]


def test_data_of_no_known_form_is_told_the_forms(tmp_path):
    (tmp_path / "train.json").write_text("{}")
    with pytest.raises(UserError, match=r"has none of these: .*; .jsonl conversations; MOD's c_train.json"):
        open_source(tmp_path)
