"""MOD's files with their quirks, and users' own conversations."""

import json
import shutil
from collections import Counter

import pytest

from plato2 import Meme, Turn, UserError
from plato2.dialogue.corpus import load_corpus, rename_emotions
from plato2.sample import FOLDER

IDS = {"漂亮0.gif": "000", "666.gif": "001", ".DS_Store": "002", "1002.jpeg": "010"}
FIRST = {"speaker_id": "A", "txt": "早", "img_id": "000", "emotion_id": 0}


def write(folder, **files):
    usual = {"img2id": IDS, "emotion_dict": {"平静": 0, "开心": 1}, "c_train": {"dialogue 1": [FIRST]}}
    for name, value in (usual | files).items():
        (folder / f"{name}.json").write_text(json.dumps(value), encoding="utf-8")
    return folder


def case(history=(FIRST,), speaker="A", candidates=("000", "001"), answer="001"):
    return {"history": history, "candidate": {"speaker_id": speaker, "set": candidates}, "answer": {"img_id": answer}}


def test_the_catalogue_has_titles_and_no_litter(tmp_path):
    assert list(load_corpus(write(tmp_path), 2).memes) == [Meme("000", "漂亮"), Meme("001", "666"), Meme("010", "1002")]


@pytest.mark.parametrize(("meme", "emotion"), [("000", 0), (0, "0"), (" 0 ", 0.0)])
def test_meme_zero_and_emotion_zero_are_real_however_written(tmp_path, meme, emotion):
    turns = [{"speaker_id": "A", "img_id": meme, "emotion_id": emotion}, {"speaker_id": "B", "txt": 666, "img_id": ""}]
    assert load_corpus(write(tmp_path, c_train={"d": turns}), 3).train == [
        [Turn("A", "", Meme("000", "漂亮"), "平静"), Turn("B", "666")]
    ]


def test_task_files_may_hold_back_answers_vary_in_size_and_name_the_litter(tmp_path):
    write(tmp_path, c_test_hard_task2=[case(answer=""), case(speaker="B", candidates=["010", 2, "001"], answer="")])
    [(own, other)] = load_corpus(tmp_path, 2).task_files.values()
    assert (own.answer, len(own.history)) == (None, 1)
    assert other.history[-1] == Turn("B")  # a meme with no text
    assert [meme.id for meme in other.candidates] == ["010", "002", "001"]


def test_tables_replace_titles_texts_and_emotions(tmp_path):
    (tmp_path / "memes.csv").write_text("id,title,text\n0,pretty,so nice\n1,,wow\n")
    (tmp_path / "names.csv").write_text("id,name\n平静,calm\n1,happy\n", encoding="utf-8")
    corpus = rename_emotions(load_corpus(write(tmp_path), 3), tmp_path / "names.csv")
    assert corpus.train == [[Turn("A", "早", Meme("000", "pretty", "so nice"), "calm")]]
    assert (list(corpus.memes)[1], corpus.emotions) == (Meme("001", "666", "wow"), {0: "calm", 1: "happy"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"c_train": {"dialogue 12": [FIRST, FIRST | {"img_id": "411"}]}},
            'dialogue 12, turn 2: meme "411" is not in img2id',
        ),
        ({"c_train": {"d": [FIRST | {"emotion_id": 7}]}}, 'turn 1: emotion "7" is not in emotion_dict.json'),
        ({"c_train": {"d": [{"speaker_id": "A", "text": "hi"}]}}, 'turn 1: a turn needs a "speaker_id", and a "txt"'),
        ({"c_train": {}}, "c_train.json: holds no dialogues"),
        ({"c_train": [FIRST]}, "each dialogue under its name"),
        ({"img2id": {"a.gif": "001", "b.gif": 1}}, "share the id"),
        ({"emotion_dict": {"a": 0, "b": 0}}, "share a number"),
        ({"c_val_task3": [case()]}, "is a Task 2 file"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        load_corpus(write(tmp_path, **files), 3)


def test_an_answer_must_be_a_candidate(tmp_path):
    with pytest.raises(UserError, match='case 2: its answer "010" is not among'):
        load_corpus(write(tmp_path, c_val_task2=[case(), case(answer="010")]), 2)


def test_texts_are_read_from_the_images_and_a_broken_one_keeps_its_title(tmp_path, ocr_models):
    (tmp_path / "meme_set").mkdir()
    shutil.copy(FOLDER / "meme_set/sorry.png", tmp_path / "meme_set/perdo\u0301n1.png")
    (tmp_path / "meme_set/cut.png").write_bytes(b"\x89PNG")
    memes = load_corpus(write(tmp_path, img2id={"perdón1.png": "000", "cut.png": "001"}), 2).memes
    assert [(meme.title, meme.text) for meme in memes] == [("perdón", "My bad"), ("cut", "")]


def test_chats_are_split_by_conversation(tmp_path):
    shutil.copy(FOLDER / "meme_set/sorry.png", tmp_path)
    (tmp_path / "memes.csv").write_text("id,text\nsorry.png,My bad\n")
    reply = {"role": "assistant", "content": None, "meme": "sorry.png", "emotion": " Sad"}
    lines = [
        {"messages": [{"role": "system", "content": "Be kind"}, {"role": "user", "content": [part]}, reply]}
        for part in ({"type": "text", "text": f"late {number % 20}"} for number in range(25))
    ]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    corpus = load_corpus(tmp_path, 3)
    assert (corpus.language, corpus.emotions, len(corpus.train), len(corpus.validation)) == ("en", {0: "sad"}, 18, 2)
    assert len({turns[0].text for turns in corpus.train + corpus.validation}) == 20
    assert [(turn.speaker, turn.meme and turn.meme.text) for turn in corpus.train[0]] == [
        ("user", None),
        ("assistant", "My bad"),
    ]


def test_the_real_files_have_their_published_size(shared):
    corpus = load_corpus(shared / "data/cped", 3)
    assert (len(corpus.train), len(corpus.validation), len(corpus.emotions)) == (2815, 467, 13)
    [cases] = corpus.task_files.values()
    assert Counter(case.answer for case in cases).most_common(1)[0][1] / len(cases) == pytest.approx(0.302, abs=5e-4)


def test_mods_other_fields_are_carried_on_turns(tmp_path):
    asked = case(history=[FIRST | {"age": 7}], speaker="B") | {"topic": "cats", "age": 1}
    corpus = load_corpus(write(tmp_path, c_train={"d": [FIRST | {"age": 30}]}, c_val_task2=[asked]), 2)
    [[question]] = corpus.task_files.values()
    assert corpus.train[0][0].extra == {"age": 30}
    assert [turn.extra for turn in question.history] == [{"topic": "cats", "age": 7}, {"topic": "cats", "age": 1}]


def test_a_lines_other_fields_are_on_each_turn_and_make_no_second_conversation(tmp_path):
    messages = [{"role": "user", "content": "hi", "likes": [1]}, {"role": "assistant", "content": "hello"}]
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps({"messages": messages, "day": day}) for day in (1, 2)))
    [turns] = load_corpus(tmp_path, 1).train
    assert [turn.extra for turn in turns] == [{"day": 1, "likes": [1]}, {"day": 1}]
