import numpy as np
import pytest

from plato2.chat.decide import RateKeeper


def ask(keeper, standings, rate=0.3, chat="", scope=""):
    return np.array([keeper.passes(standing, rate, chat, scope, turn) for turn, standing in enumerate(standings)])


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.8])
@pytest.mark.parametrize("power", [0.25, 1, 4])
def test_the_rate_is_kept_on_talk_that_suits_the_library_better_or_worse_than_usual(rate, power):
    standings = np.random.default_rng(0).random(200) ** power
    sent = ask(RateKeeper(), standings, rate)
    assert sent.mean() == pytest.approx(rate, abs=0.03)
    assert standings[sent].mean() > standings.mean()


def test_the_rate_is_kept_where_all_turns_stand_alike():
    assert ask(RateKeeper(), [0.5] * 300).mean() == pytest.approx(0.3, abs=0.04)


def test_other_turns_make_up_for_those_held_back():
    standings = [None if turn % 3 == 0 else one for turn, one in enumerate(np.random.default_rng(0).random(300))]
    sent = ask(RateKeeper(), standings)
    assert (sent.mean(), sent[::3].any()) == (pytest.approx(0.3, abs=0.02), False)


def test_a_long_stretch_with_nothing_to_send_ends_in_no_flood():
    sent = ask(RateKeeper(), [None] * 200 + [*np.random.default_rng(0).random(40)])
    assert sent.sum() <= 0.55 * 40


def test_a_long_serious_talk_does_not_lower_the_bar():
    keeper = RateKeeper()
    assert not any(keeper.passes(0.99, 0.3, "", "", turn, serious=True) for turn in range(200))
    assert not keeper.passes(0.6, 0.3, "", "", "a middling turn")


def test_a_repeated_question_gets_the_same_answer():
    keeper = RateKeeper()
    assert all(keeper.passes(0.9, 0.3, "", "cats", "hello") for _ in range(50))
    assert not ask(keeper, [0.9] * 50, scope="cats").all()


def test_a_busy_chat_with_many_scopes_changes_nothing_for_another():
    standings, keeper, sent = np.random.default_rng(0).random(60), RateKeeper(), []
    for turn, standing in enumerate(standings):
        for scope in range(40):
            keeper.passes(0.99, 0.3, "busy", scope, turn)
        sent.append(keeper.passes(standing, 0.3, "quiet", "", turn))
    assert sent == ask(RateKeeper(), standings).tolist()
