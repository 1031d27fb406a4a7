from collections import Counter

import pytest
from PIL import Image

from plato2.memes.meme import title_of
from plato2.sample import FOLDER
from plato2.storage.files import read_json, read_text
from plato2.storage.tables import read_table
from tools.derive_sample_tasks import task_files
from tools.draw_sample import STICKERS

IDS = read_json(FOLDER / "img2id.json")


def dialogues(language, split):
    return list(read_json(FOLDER / f"{language}_{split}.json").values())


def test_the_images_the_ids_and_the_table_agree():
    assert {file.name for file in (FOLDER / "meme_set").iterdir()} == set(IDS) == {each.file for each in STICKERS}
    table = {row.cells["id"]: row.cells for row in read_table(FOLDER / "memes.csv", ["id", "title", "text"])}
    assert len(table) == len(IDS)
    for sticker in STICKERS:
        row = table[IDS[sticker.file]]
        assert row["title"] == title_of(sticker.file)
        assert row["text"] == sticker.caption
        with Image.open(FOLDER / "meme_set" / sticker.file) as image:
            assert image.is_animated == sticker.file.endswith(".gif")
            assert (image.convert("RGBA").getpixel((0, 0))[3] == 0) == (sticker.background is None)


@pytest.mark.parametrize("language", "ce")
def test_turns_use_known_emotions_and_the_stickers_of_their_language(language):
    own = {IDS[each.file] for each in STICKERS if not each.caption or each.caption.isascii() == (language == "e")}
    emotions = set(read_json(FOLDER / "emotion_dict.json").values())
    train, val = ([turn for turns in dialogues(language, split) for turn in turns] for split in ("train", "val"))
    assert {turn.get("img_id") for turn in train} == {*own, None} >= {turn.get("img_id") for turn in val}
    assert {turn.get("emotion_id") for turn in train + val} == {*emotions, None}
    assert all(turn["txt"] or "img_id" in turn for turn in train + val)


def test_no_two_dialogues_open_alike():
    every = [turns for language in "ce" for split in ("train", "val") for turns in dialogues(language, split)]
    assert max(Counter(turns[0]["txt"] for turns in every).values()) == 1


def test_the_task_files_follow_from_the_dialogues():
    assert [name for name, text in task_files() if read_text(FOLDER / name) != text] == []


@pytest.mark.parametrize("language", "ce")
def test_a_retrieval_case_has_its_answer_among_ten_sorted_candidates_and_nowhere_else(language):
    cases = read_json(FOLDER / f"{language}_val_task2.json")
    assert len(cases) == sum("img_id" in turn for turns in dialogues(language, "val") for turn in turns)
    for case in cases:
        candidates = case["candidate"]["set"]
        assert (len(candidates), candidates) == (10, sorted(set(candidates)))
        assert case["answer"]["img_id"] in candidates
        assert set(case["history"][-1]) == {"speaker_id", "txt"}
