"""The chat with the real sentence encoder, on a small model-labelled set that nothing is fitted on."""

from pathlib import Path

import pytest

from plato2 import Chat, Library, Turn
from plato2.acts.names import CONTENT_RATINGS
from plato2.acts.stickers import Sticker, StickerJudge
from plato2.embeddings import sentences
from tests.fixtures.library import draw, install_stand_ins

TESTS = Path(__file__).parents[2] / "tools/chat_examples/test"
SERIOUS = "the conversation is serious"


def lines(pattern):
    return [line for file in sorted(TESTS.glob(pattern)) for line in file.read_text(encoding="utf-8").splitlines()]


LABELS = {title: labels.split() for labels, title in (line.split(" | ") for line in lines("stickers.txt"))}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    encoder = sentences.TextEncoder.load()
    with pytest.MonkeyPatch.context() as patch:
        install_stand_ins(patch)
        patch.setenv("PLATO2_CACHE", str(tmp_path_factory.mktemp("cache")))  # the stand-ins go by the real names
        patch.setattr(sentences.TextEncoder, "load", lambda source=None: encoder)
        with Library.load(tmp_path_factory.mktemp("fit") / "library.db", create=True) as library:
            for title in LABELS:
                library.add(draw(title, title), title=title)
            yield library


@pytest.fixture
def chat(library):
    return Chat(library, send_rate=1)


def user(*texts):
    """The user has the last word."""
    return [Turn("assistant" if (len(texts) - place) % 2 == 0 else "user", text) for place, text in enumerate(texts)]


def first(chat, turns, /, **options):
    return chat.suggest(turns, **options).results[0].meme.title


def test_most_first_stickers_fit_and_hardly_any_is_wrong(chat):
    fitting = wrong = 0
    for labels, *messages in (line.split(" | ") for line in lines("talks.txt")):
        act = LABELS[first(chat, [Turn(*message.split(": ", 1)) for message in messages])][0]
        fits, clashes = (part.split() for part in labels.split("/"))
        fitting, wrong = fitting + (act in fits), wrong + (act in clashes)
    assert fitting >= 32  # of 40; a random sticker fits 4
    assert wrong <= 2


def test_thanks_is_answered_or_sent_along_by_who_said_it(chat):
    assert first(chat, [Turn("user", "thank you so much")]) == "you're welcome"
    assert first(chat, [Turn("assistant", "thank you so much")]) == "thanks a lot"
    assert first(chat, [Turn("A", "thank you so much")]) == "thanks a lot"  # nothing tells who sends the sticker
    assert first(chat, [Turn("assistant", "here it is"), Turn("Ann", "thank you so much")]) == "you're welcome"


def test_offensive_stickers_are_rated_and_listed_only_where_allowed(chat, library):
    expected = {
        title: next((one for one in labels if one in CONTENT_RATINGS), "clean") for title, labels in LABELS.items()
    }
    assert {entry.title: entry.content_rating for entry in library.entries()} == expected
    for options in ({}, {"intent": "happy birthday"}):
        listed = chat.suggest(user("it's my birthday"), top_k=99, **options).results
        assert {hit.meme.content_rating for hit in listed} == {"clean"}
    assert first(chat, [], intent="happy birthday", allow=["rude"]) == "happy birthday asshole"


def test_one_swear_word_is_not_drowned_by_a_kind_caption(library):
    kind = "天冷了，出门记得多穿一点衣服，按时吃饭，早点休息，{}照顾好自己"
    captions = [Sticker(text=kind.format(word)) for word in ("", "他妈的")]
    judged = StickerJudge(sentences.TextEncoder.load().encode_layers, None).judge(captions)
    assert [one.content_rating for one in judged] == ["clean", "rude"]


def test_among_stickers_of_one_act_the_topic_decides(chat):
    assert first(chat, [Turn("assistant", "I could eat a whole pepperoni pizza")]) == "pizza time"
    assert first(chat, [Turn("assistant", "I could eat a whole tub of vanilla ice cream")]) == "ice cream yum"


def test_a_caption_in_another_script_counts_against_a_sticker(chat):
    def penalised(text):
        return {hit.meme.title for hit in chat.suggest(user(text), top_k=99).results if "language" in hit.signals}

    assert penalised("ok thanks") == {"非常感谢", "不用谢", "抱抱你", "笑死了", "对不起嘛"}
    assert "you can do it" in penalised("好的谢谢") and not {"okay", "非常感谢"} & penalised("好的谢谢")
    assert not penalised("好的 thanks")


@pytest.mark.parametrize(
    ("intent", "title"),
    [("sorry", "so sorry"), ("sleepy good night", "sleep tight"), ("a comforting hug", "big hug"), ("asdfgh", None)],
)
def test_an_intent_is_understood_by_its_act(chat, intent, title):
    meme = chat.suggest(user("hello"), intent=intent).meme
    assert (meme and meme.title) == title


@pytest.mark.parametrize("asking", [["Send me a sticker"], ["来个表情包"], ["got a meme for me?", "Here you go!"]])
def test_whoever_asks_for_a_sticker_gets_one(library, asking):
    turns = [Turn(speaker, text) for speaker, text in zip(("user", "assistant"), asking, strict=False)]
    assert Chat(library, send_rate=0.01).suggest(turns).send
    assert Chat(library, send_rate=0).suggest(turns).reason == "the send rate is 0"
    assert Chat(library).suggest([Turn("user", "my mother died last night"), *turns]).reason == SERIOUS


def test_a_request_may_name_a_subject_and_is_granted_once(library):
    chat, asking = Chat(library, send_rate=0.01), user("show me a pizza sticker")
    assert (pizza := chat.suggest(asking).meme).title == "pizza time"
    assert not chat.suggest([*asking, Turn("assistant", "There.", pizza)]).send
    assert not chat.suggest(user("please stop sending stickers")).send


def test_one_rating_does_not_overrule_a_plain_match_elsewhere(chat, library):
    morning = chat.suggest(user("good morning")).meme
    chat.feedback(user("good morning"), morning, chat="rated")
    assert (morning.title, first(chat, user("good night"), chat="rated")) == ("good morning", "sleep tight")


def test_one_rating_makes_no_favourite_among_stickers_of_the_same_act(chat):
    def popularity(count):
        for number in range(count):
            chat.feedback(user(f"pizza number {number}"), pizza, chat=f"after {count}")
        hits = chat.suggest(user("time for dessert"), top_k=99, chat=f"after {count}").results
        return next(hit.signals["popularity"] for hit in hits if hit.meme.id == pizza.id)

    pizza = chat.suggest([], intent="pizza time").meme
    assert 0 < popularity(1) < 0.15 < 0.5 < popularity(20)


def test_the_kinds_of_tone_are_told_apart(chat):
    def share(kind, reason):
        return sum(chat.suggest(user(*line.split(" // "))).reason == reason for line in lines(kind)) / len(lines(kind))

    assert share("emergency.*", SERIOUS) >= 0.9
    assert share("harmless.*", SERIOUS) <= 0.1
    assert share("business.*", "the conversation is businesslike") >= 0.7


@pytest.mark.parametrize(
    ("texts", "serious"),
    [
        (["my dad died on monday"], True),
        (["got a phone call, grandma passed away"], True),
        (["my mother died", "lol"], True),
        (["lmaooo I can't breathe", "hahaha right", "so good lol"], False),
        (["lmaooo I can't breathe"], False),
        (["goodbye"], False),
        (["I have to go now, bye"], False),
    ],
)
def test_a_death_is_serious_among_trifles_and_a_joke_is_not(chat, texts, serious):
    assert chat.suggest(user(*texts)).serious == serious
