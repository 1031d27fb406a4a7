import random
from pathlib import Path

import numpy as np
import pytest

from plato2 import Meme, MemeRanker, Turn
from plato2.chat.decide import RateKeeper
from plato2.ranker.suggesting import Suggester

STORED = Path(__file__).parents[1] / "stored/models-1/exported"
WORDS = ["good", "night", "well", "done", "sorry", "I", "passed", "the", "exam"]


@pytest.mark.parametrize("length", [2, 200])
def test_a_stored_ranker_keeps_the_rate_at_any_length(length):
    suggester, generator = Suggester(MemeRanker.load(STORED)), random.Random(0)
    talks = [[Turn("A", " ".join(generator.choices(WORDS, k=4))) for _ in range(length)] for _ in range(800 // length)]
    usage = [suggester.suggest(talk[: end + 1], [], 1).usage for talk in talks for end in range(length)]
    keeper, rates = RateKeeper(), [0.05, 0.3, 0.8]
    sent = [[keeper.passes(share, rate, "", "", turn) for turn, share in enumerate(usage)] for rate in rates]
    assert np.mean(sent, axis=1) == pytest.approx(rates, abs=0.05)


def test_a_suggestion_encodes_the_dialogue_once_and_scores_as_the_ranker_does(ranker_run):
    ranker, talk, new = MemeRanker.load(ranker_run), [Turn("A", "good night " * 9)], Meme("new", "ok")
    [direct] = ranker.rank(talk, [new])
    network, sizes = ranker._scorer.network, []
    ranker._scorer.network = lambda pack, *arrays: sizes.append(len(pack.ids)) or network(pack, *arrays)
    assert Suggester(ranker).suggest(talk, [new], 1).results[0].score == pytest.approx(direct.score, abs=1e-4)
    assert [size > 18 for size in sizes] == [True]  # the meme's vector was kept


def test_a_crowd_of_new_memes_shares_the_head_start_and_never_falls_behind_a_meme_that_nobody_chose(ranker_run):
    ranker, talk, new = MemeRanker.load(ranker_run), [Turn("A", "good night")], Meme("new", "ok")
    whole = ranker.rank(talk, [new])[0].signals["new"]
    few, many, heaps = (
        Suggester(ranker).suggest(talk, [new], 1, count).results[0].signals["new"] for count in (3, 32, 50_000)
    )
    assert few == pytest.approx(whole)
    assert whole / 2 > many > heaps > 0
