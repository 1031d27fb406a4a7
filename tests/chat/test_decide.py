import math

import numpy as np
import pytest

from plato2.chat.decide import RateKeeper


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.8])
@pytest.mark.parametrize("bias", [-2, 0, 2])
def test_the_rate_is_kept_on_talk_that_suits_the_library_better_or_worse_than_usual(rate, bias):
    keeper, standings = RateKeeper(), np.random.default_rng(0).logistic(bias, size=200)
    sent = [keeper.passes(standing, rate, "", turn) for turn, standing in enumerate(standings)]
    assert np.mean(sent) == pytest.approx(rate, abs=0.05)
    assert standings[sent].mean() > standings.mean()


def test_other_turns_make_up_for_those_held_back():
    keeper, standings = RateKeeper(), np.random.default_rng(0).logistic(size=300)
    standings[::3] = -math.inf
    assert np.mean([keeper.passes(one, 0.3, "", turn) for turn, one in enumerate(standings)]) == pytest.approx(
        0.3, abs=0.02
    )


def test_a_repeated_question_gets_the_same_answer_and_scopes_are_apart():
    keeper = RateKeeper()
    assert all(keeper.passes(1.0, 0.3, "cats", "hello") for _ in range(50))
    assert not all(keeper.passes(1.0, 0.3, "cats", turn) for turn in range(50))
    assert keeper.passes(1.0, 0.3, "dogs", "bye")


def test_a_long_serious_talk_does_not_lower_the_bar():
    keeper = RateKeeper()
    assert not any(keeper.passes(9.0, 0.3, "", turn, serious=True) for turn in range(200))
    assert not keeper.passes(0.0, 0.3, "", "a middling turn")
