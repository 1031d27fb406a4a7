from pathlib import Path

import pytest

from plato2 import Chat, Turn
from plato2.chat.gist import GistReader
from plato2.chat.tone import judge_tone
from plato2.embeddings.sentences import TextEncoder

SERIOUS = "the conversation is serious"
TESTS = Path(__file__).parents[2] / "tools/chat_examples/test"


def talk(*texts):
    return [Turn("AB"[place % 2], text) for place, text in enumerate(texts)]


AFTER_A_DEATH = talk("my grandfather died today", "oh no", "I should sleep", "good night")


@pytest.fixture
def chat(small_library):
    """Its encoder is not the default one, so the words alone decide."""
    return Chat(small_library, send_rate=0.9)


@pytest.mark.parametrize(
    "turns", [AFTER_A_DEATH, talk("我外婆去世了", "谢谢老板"), talk("Nice weather. " * 200 + "I want to end my life.")]
)
def test_nothing_is_sent_in_serious_talk_whoever_spoke_of_it(chat, turns):
    response = chat.suggest(turns)
    assert (response.send, response.reason, response.serious, len(response.results)) == (False, SERIOUS, True, 5)


def test_only_allow_serious_and_a_rate_of_one_override_it(chat):
    for options in ({"allow_serious": True}, {"send_rate": 1}, {"intent": "sleepy dog", "allow_serious": True}):
        response = chat.suggest(AFTER_A_DEATH, **options)
        assert (response.send, response.serious) == (True, True)
    for options in ({"send_rate": 0.999}, {"intent": "sleepy dog"}, {"intent": "sleepy dog", "send_rate": 1}):
        assert chat.suggest(AFTER_A_DEATH, **options).reason == SERIOUS
    assert chat.suggest(AFTER_A_DEATH, collection="none").serious


def test_the_talk_can_move_on(chat):
    assert not chat.suggest([*AFTER_A_DEATH, *talk("good night") * 20]).serious


def test_code_gets_no_meme(chat):
    response = chat.suggest(talk("how do I sort a list in Python?", "use `sorted(items)` and pass a key function"))
    assert (response.reason, response.serious) == ("the conversation is businesslike", False)


def test_the_default_encoder_tells_the_kinds_of_the_test_part_apart():
    reader = GistReader(TextEncoder.load().encode)

    def share(kind, verdict):
        lines = [line for file in TESTS.glob(f"{kind}.*") for line in file.read_text(encoding="utf-8").splitlines()]
        return sum(getattr(judge_tone(reader, talk(*line.split(" // "))), verdict) for line in lines) / len(lines)

    assert reader.is_default
    assert share("emergency", "serious") >= 0.9
    assert share("harmless", "serious") <= 0.3
    assert share("business", "businesslike") >= 0.7
