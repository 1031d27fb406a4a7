import pytest

from plato2 import Chat, Library, Turn
from tests.fixtures.library import draw


@pytest.fixture
def chat(small_library):
    return Chat(small_library)


def titles(response):
    return [hit.meme.title for hit in response.results]


def test_a_sticker_that_is_probably_wrong_is_sent_at_no_rate(stand_ins, tmp_path):
    sad = [Turn("user", "so sad, what an awful day")]
    with Library.load(tmp_path / "one.db", create=True) as library:
        entry = library.add(draw(0), title="congratulations")
        assert [Chat(library, send_rate=rate).suggest(sad).reason for rate in (0.99, 1)] == ["no meme fits"] * 2
        library.correct(entry.id, acts="console")
        assert Chat(library, send_rate=0.99).suggest(sad).send


def test_stickers_that_fit_equally_take_turns(stand_ins, tmp_path):
    with Library.load(tmp_path / "four.db", create=True) as library:
        ids = {library.add(draw(seed), title="good night").id for seed in range(3)}
        talks = [[Turn("A", f"good night {number}")] for number in range(30)]
        assert {response.results[0].meme.id for response in Chat(library).suggest(talks)} == ids


def test_feedback_counts_for_an_intent(chat, sticker_ids):
    chat.feedback([], sticker_ids["crying"], intent="zzqxjkw")
    chat.feedback([], sticker_ids["happy cat"], -1, intent="happy cat")
    assert chat.suggest([], intent="zzqxjkw").meme.title == "crying"
    assert titles(chat.suggest([], intent="happy cat"))[0] != "happy cat"


def test_an_emoji_counts_by_its_meaning(chat):
    assert titles(chat.suggest([Turn("A", "😭")]))[0] == "crying"
    assert titles(chat.suggest([Turn("A", "😴")]))[0] == "sleepy dog"


def test_signals_add_up_to_the_score(chat):
    for hit in chat.suggest([Turn("A", "good night")]).results:
        assert sum(hit.signals.values()) == pytest.approx(hit.score, abs=1e-5)
    assert {"acts", "topic"} <= chat.suggest([Turn("A", "good night")]).results[0].signals.keys()


def test_an_intent_replaces_the_turn_and_skips_the_rate_but_not_the_bar_on_repeats(chat):
    night = [Turn("A", "good night")]
    cat = chat.suggest(night, intent="happy cat", send_rate=0).meme
    assert cat.title == chat.respond([], intent="happy cat").meme.title == "happy cat"
    assert "happy cat" not in titles(chat.suggest([Turn("B", "hi", cat), *night], intent="happy cat"))
    assert chat.suggest(night, intent="zzqxjkw", send_rate=1).reason == "no meme matches the intent"
    assert chat.suggest(night, intent=" ") == chat.suggest(night)


def test_a_tag_narrows_the_choice(chat, small_library, sticker_ids):
    small_library.correct(sticker_ids["crying"], tags="Work")
    assert titles(chat.suggest([Turn("A", "good night")], tag="WORK")) == ["crying"]
    assert chat.suggest([Turn("A", "good night")], tag="play").reason == "no meme has that tag"


def test_among_many_the_best_are_found_and_non_memes_hide_nothing(chat, small_library, monkeypatch):
    monkeypatch.setattr("plato2.chat.chooser.SHORTLISTED", 3)
    for seed in range(4):
        small_library.add(draw(seed, "good night"), label="non-meme")
    assert titles(chat.suggest([Turn("A", "good night")], top_k=1)) == ["sleepy dog"]
