import json
from pathlib import Path

import pytest

from plato2 import Chat, Library, Turn, UserError
from plato2.chat.learning.lessons import Lessons
from plato2.dialogue.corpus import load_corpus
from plato2.library import UnknownEntry
from tests.fixtures.library import draw

NIGHT, FRIDAY = [Turn("A", "good night")], [Turn("A", "it is finally friday at last")]


@pytest.fixture
def chat(small_library):
    return Chat(small_library)


def first(chat, turns):
    return chat.suggest(turns).results[0].meme.id


def signal(chat, turns, id, name):
    return next(hit for hit in chat.suggest(turns, top_k=20).results if hit.meme.id == id).signals.get(name, 0)


def write_log(path, uses):
    lines = ({"messages": [{"role": "user", "content": text}, {"role": "assistant", "meme": id}]} for text, id in uses)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def stored(cli, library):
    return json.loads(cli("feedback", library.path).out)


def test_the_next_suggestion_follows_a_rating_also_in_another_program(chat, small_library, sticker_ids):
    dog, crying = sticker_ids["sleepy dog"], sticker_ids["crying"]
    with Library.load(small_library.path) as same_file:
        other = Chat(same_file)
        assert first(other, NIGHT) == dog
        chat.feedback(FRIDAY, crying)
        assert (first(other, FRIDAY), first(other, NIGHT)) == (crying, dog)
        assert first(other, [Turn("A", "so it is finally friday at last")]) == crying
        chat.feedback(NIGHT, small_library.get(dog), rating=-1)
        chat.feedback(FRIDAY, crying, rating=-1)
        assert first(other, NIGHT) != dog
        assert first(other, FRIDAY) != crying


def test_a_meme_sent_by_itself_answers_the_turn_before(chat, small_library, sticker_ids):
    crying = small_library.get(sticker_ids["crying"])
    chat.feedback([*FRIDAY, Turn("B", "", crying)], crying)
    assert first(chat, FRIDAY) == crying.id


def test_a_rating_counts_beside_a_ranker(small_library, ranker_run):
    chat = Chat.load(small_library, ranker_run, shortlist=2)
    last = chat.suggest(FRIDAY, top_k=8).results[-1].meme
    chat.feedback(FRIDAY, last)
    assert chat.suggest(FRIDAY, top_k=1).results[0].meme == last


def test_bad_feedback_is_refused_and_suggestions_record_nothing(chat, sticker_ids, cli, small_library):
    with pytest.raises(UnknownEntry):
        chat.feedback(NIGHT, "none")
    for turns, rating in ((NIGHT, 5), ([], 1), ([NIGHT], 1), ([Turn("A", " ")], 1)):
        with pytest.raises(UserError):
            chat.feedback(turns, sticker_ids["crying"], rating)
    before = small_library.path.read_bytes()
    chat.suggest(NIGHT)
    assert small_library.path.read_bytes() == before
    assert stored(cli, small_library) == {"conversations": 0, "suited": 0, "unsuited": 0}


def test_an_interrupted_rating_leaves_nothing(chat, sticker_ids, cli, small_library, monkeypatch):
    before = chat.suggest(FRIDAY)
    monkeypatch.setattr(Lessons, "save", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        chat.feedback(FRIDAY, sticker_ids["crying"])
    assert (chat.suggest(FRIDAY), stored(cli, small_library)["suited"]) == (before, 0)


def test_a_new_meme_stands_above_one_that_was_never_chosen(chat, small_library, sticker_ids):
    old = small_library.add(draw(1), title="teapot")
    for number in range(20):
        chat.feedback([Turn("A", f"message {number}")], sticker_ids["crying"])
    new = small_library.add(draw(2), title="teapot")
    assert signal(chat, FRIDAY, new.id, "popularity") > signal(chat, FRIDAY, old.id, "popularity") + 0.5
    assert signal(chat, FRIDAY, sticker_ids["crying"], "popularity") > signal(chat, FRIDAY, new.id, "popularity")


def test_a_log_counts_once_and_a_longer_one_adds_what_is_new(chat, cli, small_library, sticker_ids, tmp_path):
    uses = [(FRIDAY[0].text, sticker_ids["crying"])] * 3 + [("hello", "0123456789abcdef")]
    log = write_log(tmp_path / "log.jsonl", uses)
    counts = {"conversations": 4, "turns": 8, "memes": 4}
    assert json.loads(cli("learn", small_library.path, log, "--dry-run").out) == counts
    assert stored(cli, small_library)["suited"] == 0
    for _ in range(2):
        status, out, err = cli("learn", small_library.path, log)
        assert (status, json.loads(out), stored(cli, small_library)["suited"]) == (0, counts, 3)
        assert "1 of its 2 memes are not in library.db" in err
    assert first(chat, FRIDAY) == sticker_ids["crying"]
    cli("learn", small_library.path, write_log(log, uses + uses[:1]))
    assert stored(cli, small_library)["suited"] == 4


def test_a_log_with_no_known_meme_is_refused_but_can_be_counted(cli, small_library, tmp_path):
    for meme, words in ((None, "nothing to learn"), ("gone.png", "index their images first")):
        log = write_log(tmp_path / "log.jsonl", [("hello", meme)])
        status, _, err = cli("learn", small_library.path, log)
        assert (status, words in err) == (2, True)
        assert cli("learn", small_library.path, log, "--dry-run").status == 0


def test_an_export_brings_its_stickers_but_not_one_that_was_removed(chat, cli, small_library, tmp_path):
    (tmp_path / "export/stickers").mkdir(parents=True)
    (tmp_path / "export/stickers/sticker.webp").write_bytes(draw(9, format="WEBP"))
    said = {"type": "message", "date": "2024-01-01T10:00:00", "from": "Ann", "from_id": "user1"}
    sticker = {"text": "", "file": "stickers/sticker.webp", "media_type": "sticker", "sticker_emoji": "🎉"}
    messages = [said | {"id": 1, "text": FRIDAY[0].text}, said | sticker | {"id": 2}]
    (tmp_path / "export/result.json").write_text(json.dumps({"type": "personal_chat", "id": 1, "messages": messages}))
    for _ in range(2):
        assert cli("learn", small_library.path, tmp_path / "export").status == 0
    added = small_library.entries()[-1]
    assert (len(small_library), added.tags, stored(cli, small_library)["suited"]) == (9, ("🎉",), 1)
    assert signal(chat, FRIDAY, added.id, "feedback") > 0
    small_library.remove(added.id)
    cli("learn", small_library.path, tmp_path / "export")
    assert len(small_library) == 8


def test_feedback_is_exported_for_training_and_erased_from_the_file(chat, cli, small_library, sticker_ids, tmp_path):
    untaught = chat.suggest(FRIDAY).results
    chat.feedback([Turn("Ann Lee", "a secret"), *FRIDAY], sticker_ids["crying"])
    chat.feedback(NIGHT, sticker_ids["happy cat"], -1)
    content = small_library.path.read_bytes()
    assert (b"a secret" in content, b"Ann Lee" in content) == (True, False)

    assert cli("feedback", small_library.path, "--export", tmp_path / "out", "--erase").status == 0
    corpus = load_corpus(tmp_path / "out", 2)
    [used] = [turn for turns in corpus.train + corpus.validation for turn in turns if turn.meme]
    assert (used.text, used.meme.title, Path(used.meme.image).exists()) == (FRIDAY[0].text, "crying", True)
    assert b"a secret" not in small_library.path.read_bytes()
    assert chat.suggest(FRIDAY).results == untaught
    assert cli("feedback", small_library.path, "--export", tmp_path / "out").status == 2


def test_what_was_learnt_outlives_a_change_of_encoder(chat, small_library, sticker_ids, sticker_folder):
    crying = sticker_ids["crying"]
    chat.feedback(FRIDAY, crying)
    small_library.index(sticker_folder, text_encoder="another/encoder")
    similar = [Turn("A", "it is finally friday")]
    assert first(chat, FRIDAY) == crying
    assert min(signal(chat, similar, crying, name) for name in ("context", "feedback")) > 0
