import numpy as np
import pytest

from plato2.arrays import unit
from plato2.backends.cosines import Cosines


@pytest.mark.parametrize("count", [1, 2, 9])
def test_cosines_are_near_the_exact_ones_even_where_every_level_is_at_its_greatest(count):
    vectors = np.random.default_rng(0).normal(0, 35, (300, 256)).clip(-127, 127)
    vectors[0], vectors[1] = 127, -127
    levels, queries = vectors.astype(np.int8), unit(vectors[:count]).astype(np.float32)
    assert Cosines(levels)(queries) == pytest.approx(queries @ unit(levels.astype(float)).T, abs=0.005)
