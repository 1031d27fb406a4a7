import pytest

from plato2 import Chat, Library, Turn
from plato2.chat.negation import affirms, denied_words
from plato2.chat.profiles import Profile
from tests.fixtures.library import draw


@pytest.fixture
def chat(small_library):
    return Chat(small_library)


def titles(response):
    return [hit.meme.title for hit in response.results]


@pytest.mark.parametrize(
    ("message", "meme", "denied"),
    [
        ("i'm not really hungry", "so hungry", True),
        ("i don't love you", "sending love", True),
        ("我不饿啊", "饿了", True),
        ("我不爱你了", "我爱你", True),
        ("我不知道", "不知道", False),
        ("要不要吃饭", "吃饭", False),
        ("特别开心", "开心", False),
        ("i can't stop laughing", "laughing", False),
        ("not mad", "nomad", False),
    ],
)
def test_a_meme_must_not_say_what_the_message_denies(message, meme, denied):
    assert affirms(meme, denied_words(message)) == denied


def test_the_opposite_mood_comes_last_though_it_shares_a_word(chat):
    assert titles(chat.suggest([Turn("A", "happy today")]))[0] == "happy cat"
    assert titles(chat.suggest([Turn("A", "not happy today")], top_k=8))[-2:] in (
        ["happy cat", "谢谢"],
        ["谢谢", "happy cat"],
    )


def test_with_only_the_opposite_mood_on_offer_nothing_is_sent_but_a_hug_consoles(stand_ins, tmp_path):
    sad = [Turn("A", "so sad, what an awful day")]
    with Library.load(tmp_path / "one.db", create=True) as library:
        entry = library.add(draw(0), title="happy, love it")
        assert Chat(library, send_rate=0.99).suggest(sad).reason == "no meme suits the mood"
        library.correct(entry.id, title="happy, love it, hug")
        assert Chat(library, send_rate=0.99).suggest(sad).send


def test_an_emoji_counts_by_its_meaning(chat):
    assert titles(chat.suggest([Turn("A", "😭")]))[0] == "crying"
    assert titles(chat.suggest([Turn("A", "😴")]))[0] == "sleepy dog"


def test_signals_add_up_to_the_score(chat):
    for hit in chat.suggest([Turn("A", "good night")]).results:
        assert sum(hit.signals.values()) == pytest.approx(hit.score, abs=1e-5)
    assert {"meaning", "words"} <= chat.suggest([Turn("A", "good night")]).results[0].signals.keys()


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
    monkeypatch.setattr("plato2.chat.chooser._ALL", 2)
    monkeypatch.setattr("plato2.chat.chooser.BY_MEANING", 3)
    for seed in range(4):
        small_library.add(draw(seed, "good night"), label="non-meme")
    assert titles(chat.suggest([Turn("A", "good night")], top_k=1)) == ["sleepy dog"]


def test_an_apology_gets_no_angry_meme(chat, small_library):
    angry = small_library.add(draw(1), title="angry")
    assert chat.suggest([Turn("A", "angry")]).results[0].meme == angry
    assert chat.suggest([Turn("A", "sorry that i was angry")]).results[0].meme != angry


def test_one_character_within_a_message_is_no_reason_to_send_its_sticker(chat):
    entry = chat.library.add(draw("no"), title="没")

    def words(text):
        [hit] = [hit for hit in chat.suggest([Turn("A", text)], top_k=20).results if hit.meme == entry]
        return hit.signals["words"]

    assert words("考试没过") < 0.1 < 2 < words("没")


@pytest.mark.parametrize(("shown", "valence"), [((0.9, 0.1, 0), 0), ((0.4, 0.5, 0.1), 0.5), ((0, 0, 1), 0.5)])
def test_a_doubtful_mood_of_the_words_counts_unless_the_picture_outweighs_it(shown, valence):
    profile = Profile(*[None] * len(Profile._fields))._replace(moods=(0.1, 0.3, 0.6), picture_moods=shown)
    assert profile.valence == pytest.approx(valence)
