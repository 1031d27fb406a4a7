from types import SimpleNamespace

import pytest

from plato2 import Chat, Turn
from plato2.chat.gist import Cues
from plato2.chat.tone import judge_tone

SERIOUS = "the conversation is serious"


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


def test_only_allow_serious_overrides_it(chat):
    for options in ({}, {"send_rate": 1}, {"intent": "sleepy dog"}):
        response = chat.suggest(AFTER_A_DEATH, allow_serious=True, **options)
        assert (response.send, response.serious) == (True, True)
    for options in ({"send_rate": 1}, {"intent": "sleepy dog"}, {"intent": "sleepy dog", "send_rate": 1}):
        assert chat.suggest(AFTER_A_DEATH, **options).reason == SERIOUS
    assert chat.suggest(AFTER_A_DEATH, collection="none").serious


def test_the_talk_can_move_on(chat):
    assert not chat.suggest([*AFTER_A_DEATH, *talk("good night") * 20]).serious


def test_code_gets_no_meme(chat):
    response = chat.suggest(talk("how do I sort a list in Python?", "use `sorted(items)` and pass a key function"))
    assert (response.reason, response.serious) == ("the conversation is businesslike", False)


def test_laughter_lifts_a_doubtful_message_but_not_a_sure_one():
    def serious(strength, laughing):
        cues = {"grave": Cues(strength, strength, -5, -5, -5), "later": Cues(-5, -5, -5, -5, laughing)}
        reader = SimpleNamespace(read=lambda texts: [SimpleNamespace(cues=cues[text]) for text in texts])
        return judge_tone(reader, talk("grave", "later")).serious

    assert [serious(0.5, -1), serious(0.5, 1), serious(5, 1)] == [True, False, True]
