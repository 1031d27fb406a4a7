from collections import Counter

import numpy as np
import pytest

from plato2 import Meme, Turn
from plato2.dialogue.candidates import Pool
from plato2.memes.catalogue import Catalogue
from plato2.ranker.features import SIGNALS, Affinities, Features, parts_of
from plato2.ranker.fitting import with_head_start
from plato2.ranker.scorer import NetworkOutput

NIGHT, LAUGH, UNUSED = Meme("1", "晚安"), Meme("2", "LOL"), Meme("3", "hmm")


def test_signals_of_known_renamed_and_new_memes():
    from_states = np.array([[1.0, 0.5], [2.0, 0.0], [0.0, 0.0]])
    from_traits = np.array([[3**0.5, 0, 0], [0, 4, 0], [0, 2, 0], [9, 9, 9]])
    affinities = Affinities(from_states, from_traits, {"晚": 0, "after 晚安": 1, "just after 晚安": 2, "lol": 3})
    features = Features(Catalogue([NIGHT, LAUGH, UNUSED], ""), Counter({"1": 4, "2": 4}), {}, affinities)
    memes = [NIGHT, Meme("from a library", "LOL"), Meme("1", "other words")]
    turns = [Turn("A", "lol", NIGHT), Turn("B", "晚安")]
    signals = features.signals(
        *features.as_trained(turns, memes), NetworkOutput(np.array([7.0, 8.0, 9.0]), 0, np.array([3.0]))
    )
    assert dict(zip(SIGNALS, signals.T.tolist(), strict=True)) == {
        "network": [7, 8, 9],
        "prior": pytest.approx([np.log(2), np.log(2), 0]),
        "context_affinity": [3.5, 6, 0],
        "cooccurrence": pytest.approx([1, 3, 0]),  # 晚 is one of three terms, and an earlier meme counts a half
        "last_turn_overlap": pytest.approx([1, 0, 0]),
        "previous_turn_overlap": pytest.approx([0, 1, 0]),
        "repeat": [1, 0, 0],
        "new": [0, 0, 1],
    }


def test_a_new_meme_beats_rare_and_never_chosen_ones_but_not_the_favourite_with_no_word_in_common():
    memes = [Meme(str(uses), "x" * (uses + 1)) for uses in range(21)]
    features = Features(Catalogue(memes, ""), Counter({meme.id: int(meme.id) for meme in memes}), {}, None)
    offered = [memes[0], memes[10], Meme("new", "y"), memes[20]]
    signals = features.signals([Turn("A", "hello")], offered, NetworkOutput(np.zeros(4), 0, np.zeros(0)))
    weights = with_head_start({"prior": 1}, features, 0.85)
    assert "new" not in with_head_start({"prior": 1}, features, 0)
    never_chosen, middling, new, favourite = parts_of(signals, weights).sum(axis=1)
    assert never_chosen < middling < new < favourite


def test_a_catalogue_without_digests_knows_a_file_by_its_name_or_its_words():
    cat, plain = Meme("1", "happy_cat", image="happy_cat.png"), Meme("2", "", "good night", "1.png")
    matcher = Features(Catalogue([cat, plain, Meme("3")], ""), Counter(), {}, None).matcher
    assert matcher.as_trained(Meme("a", "happy cat", image="/pack/happy_cat.png")) == cat
    assert matcher.find(Meme("b", "Happy Cat")) == cat
    assert matcher.find(Meme("c", "", "good nighl", "/pack/1.png")) == plain
    assert matcher.find(Meme("d", "", "pay up", "/other/1.png")) is matcher.find(Meme("e")) is None


def test_wrong_memes_are_drawn_by_weight_and_never_the_right_one():
    pool, generator = Pool([NIGHT, LAUGH, UNUSED, Meme("4"), Meme("5")], [100, 3, 1, 0, 0]), np.random.default_rng(0)
    drawn = Counter(pool.draw(1, NIGHT, generator)[0].id for _ in range(2000))
    assert drawn.keys() == {"2", "3"}
    assert drawn["2"] == pytest.approx(1500, abs=60)
    assert len(pool.draw(9, NIGHT, generator)) == 2
