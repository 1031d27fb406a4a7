"""Named splits and fixed candidates in every form of data, and StickerChat."""

import json
import logging
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from plato2 import Meme, UserError
from plato2.dialogue.candidates import PackPool, Pool
from plato2.dialogue.cases import case_sets
from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.mod import Reader, write_task_file
from plato2.dialogue.sources import open_source
from plato2.memes.labels import read_labels
from plato2.sample import FOLDER
from tests.fixtures.stickerchat import FIRST, write_stickerchat


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("plato2"), "propagate", True)
    return caplog


def write(path, *texts, **fields):
    path.parent.mkdir(exist_ok=True)
    lines = ([{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}] for text in texts)
    with path.open("a") as file:
        file.writelines(json.dumps({"messages": messages, **fields}) + "\n" for messages in lines)


def openings(corpus):
    return [[turns[0].text for turns in split] for split in (corpus.train, corpus.validation, corpus.test)]


@pytest.mark.parametrize(
    "names",
    [
        ("train", "val", "test"),
        ("latest", "chats.dev", "chats_TEST"),
        ("train-00000-of-00001", "validSet", "testset2"),
        ("train/a", "validation/a", "test/a"),
    ],
)
def test_files_are_in_the_splits_that_their_names_give(tmp_path, names):
    for name, letter in zip(names, "abc", strict=True):
        write(tmp_path / f"{name}.jsonl", *(f"{letter}{number}" for number in range(10)))
    corpus = load_corpus(tmp_path, 1)
    assert openings(corpus) == [[f"{letter}{number}" for number in range(10)] for letter in "abc"]
    assert {path.name: len(cases) for path, cases in case_sets(corpus, 1).items()} == {"validation": 10, "test": 10}
    assert len(open_source(tmp_path).conversations()) == 10


def test_a_conversation_in_two_splits_is_reported_and_not_trained_on(tmp_path, warnings):
    write(tmp_path / "chats.jsonl", "a", "b", "c")
    write(tmp_path / "chats.jsonl", "b", "d", split="Test", day=2)
    assert openings(load_corpus(tmp_path, 1)) == [["a", "c"], [], ["b", "d"]]
    assert "1 conversations of train are also in test" in warnings.text


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("test", {}, "no conversations to train on"),
        ("train_test", {}, "tells of two splits"),
        ("train", {"split": "test"}, "its name says train"),
        ("chats", {"split": "tset"}, 'line 1: unknown split "tset"'),
    ],
)
def test_a_doubtful_split_is_refused(tmp_path, name, fields, message):
    write(tmp_path / f"{name}.jsonl", "a", **fields)
    with pytest.raises(UserError, match=message):
        load_corpus(tmp_path / f"{name}.jsonl", 1)


def test_mods_layout_may_have_dev_and_test_dialogues_and_stays_as_it_is(tmp_path, warnings):
    for name, texts in {"train": "ab", "dev": "c", "test": "b"}.items():
        dialogues = {text: [{"speaker_id": "A", "txt": text}] for text in texts}
        (tmp_path / f"e_{name}.json").write_text(json.dumps(dialogues))
    assert openings(load_corpus(tmp_path, 1)) == [["a", "b"], ["c"], ["b"]]
    assert "also in test; they are kept" in warnings.text


def test_exports_are_split_by_their_folders_and_never_by_a_persons_name(tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "WhatsApp Chat with Val.txt").write_text(f"1/2/24, 10:00 - Val: for {split}")
    assert openings(load_corpus(tmp_path, 1)) == [["for train"], [], ["for test"]]
    assert openings(load_corpus(tmp_path / "train", 1)) == [["for train"], [], []]
    with pytest.raises(UserError, match="has a folder test, which is never trained on"):
        load_corpus(Path(shutil.make_archive(f"{tmp_path}-zipped", "zip", tmp_path)), 1)


def test_labelled_images_are_held_out_by_folder_or_by_column(tmp_path):
    for name in ("train/meme/a.png", "test/meme/b.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(FOLDER / "meme_set/hug.png", tmp_path / name)
    (tmp_path / "t.csv").write_text("image,label,split\ntrain/meme/a.png,meme,\ntest/meme/b.png,meme,test")
    for data in (tmp_path, tmp_path / "t.csv"):
        found = [[item.image.name for item in read_labels(data, split)] for split in ("train", "validation", "test")]
        assert found == [["a.png"], [], ["b.png"]]


def test_only_messages_with_candidates_are_cases_where_a_split_has_any(tmp_path):
    names = ["hug.png", "sorry.png", "crying.png"]
    for name in names:
        shutil.copy(FOLDER / "meme_set" / name, tmp_path)
    (tmp_path / "memes.csv").write_text("id,text\n" + "".join(f"{name},words\n" for name in names))
    earlier = {"role": "user", "content": "late", "meme": "sorry.png"}
    asked = {"role": "assistant", "meme": "hug.png", "candidates": names[::2]}
    (tmp_path / "train.jsonl").write_text(json.dumps([earlier]))
    (tmp_path / "test.jsonl").write_text(json.dumps([earlier, asked]))
    [case] = case_sets(load_corpus(tmp_path, 2), 2)[Path("test")]
    assert (case.answer, [meme.id for meme in case.candidates]) == ("hug.png", ["hug.png", "crying.png"])
    assert case.candidates[1].text == "words"
    (tmp_path / "test.jsonl").write_text(json.dumps([asked | {"candidates": names[1:]}]))
    with pytest.raises(UserError, match="not among its candidates"):
        load_corpus(tmp_path, 2)


def test_stickerchat_has_its_splits_and_the_first_nine_others_of_the_pack(tmp_path):
    write_stickerchat(tmp_path)
    context = [{"text": "还 能 上 TG now", "id": 7, "from_id": 1}, {"text": " ", "id": 8, "from_id": 1}]
    sent = {"from_id": 2, "sticker_set_id": FIRST, "sticker_id": FIRST + 9, "sticker_alt": "😂"}
    dropped = [(context, sent | {"sticker_id": 1}), (context, sent | {"sticker_alt": "🦄"}), ([], sent)]
    lines = [json.dumps({"context": before, "current": now}) for before, now in [*dropped, (context, sent)]]
    (tmp_path / "release_test.json").write_text("\n".join(lines))

    corpus = load_corpus(tmp_path, 2)
    assert (corpus.language, len(corpus.train), len(corpus.validation), len(corpus.memes)) == ("zh", 40, 10, 24)
    [case] = case_sets(corpus, 2)[Path("test")]
    assert [(turn.speaker, turn.text, turn.extra) for turn in case.history] == [
        ("1", "还能上TG now", {"id": 7}),
        ("2", "", {}),
    ]
    assert [meme.id for meme in case.candidates] == [f"{FIRST}/{FIRST + n}" for n in (9, 11, 10, 8, 7, 6, 5, 4, 3, 2)]
    assert (case.candidates[0].title, case.candidates[0].text) == ("🤔", "hmm, thinking")

    (tmp_path / "release_val.json").write_text('{"context": []}')
    with pytest.raises(UserError, match=r"release_val.json, line 1: expected"):
        load_corpus(tmp_path, 2)


def test_a_written_task_file_reads_back_and_gives_no_answer_away(tmp_path):
    corpus = load_corpus(write_stickerchat(tmp_path), 2)
    cases = case_sets(corpus, 2)[Path("test")]
    write_task_file(cases, 2, {}, file := tmp_path / "cases.json")
    again = Reader(corpus.memes).cases(file, 2)
    assert [(case.answer, set(case.candidates)) for case in again] == [
        (one.answer, set(one.candidates)) for one in cases
    ]
    assert not any(case.history[-1].meme for case in again)
    assert len({[meme.id for meme in case.candidates].index(case.answer) for case in again}) > 3


def test_a_large_pool_draws_by_weight_and_without_repeats():
    memes, generator = [Meme(str(number)) for number in range(3000)], np.random.default_rng(0)
    pool = Pool(memes, [9000, 2998, *[1] * 2998])
    firsts = Counter(pool.draw(1, memes[0], generator)[0].id for _ in range(2000))
    assert (firsts["0"], firsts["1"]) == (0, pytest.approx(1000, abs=70))
    assert len(set(pool.draw(9, memes[0], generator))) == 9


def test_wrong_memes_come_from_the_same_pack_while_it_lasts():
    memes = [Meme(f"{pack}/{number}") for pack in "ab" for number in range(4)]
    drawn = PackPool(memes).draw(5, memes[0], np.random.default_rng(0))
    assert (set(drawn[:3]), [meme.id[0] for meme in drawn[3:]]) == (set(memes[1:4]), ["b", "b"])
