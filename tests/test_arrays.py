import numpy as np
import pytest

from plato2.arrays import highest


@pytest.mark.parametrize("count", [1, 300, 20_000, 40_000])
@pytest.mark.parametrize("misleading", [False, True])
def test_the_highest_finite_scores_are_found_among_many(count, misleading):
    scores = np.random.default_rng(0).normal(size=50_000)
    scores[::31] += 100 * misleading  # just those that are sampled
    scores[::3] = -np.inf
    assert set(highest(scores, count)) == set(np.argsort(-scores)[: min(count, np.isfinite(scores).sum())])
