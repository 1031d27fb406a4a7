import numpy as np
import pytest

from plato2.embeddings.mood import moods, valence_of


@pytest.mark.parametrize(
    ("pleasant", "unpleasant"),
    [
        ("so happy today", "not happy today"),
        ("今天很开心", "今天不开心"),
        ("🎉", "😭"),
        ("I LIKE THIS", "I don’t like this"),
    ],
)
def test_words_alone_give_the_sign_also_under_a_negation(pleasant, unpleasant):
    assert valence_of(moods([pleasant]))[0] > 0 > valence_of(moods([unpleasant]))[0]


def test_moods_are_probabilities_for_any_text():
    assert moods(["", "\ud800", "x" * 5000]).sum(axis=1) == pytest.approx(np.ones(3))
