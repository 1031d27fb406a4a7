import numpy as np
import pytest
from pytest import approx
from scipy import stats

from plato2.metrics.intervals import difference, holm, mean_interval
from tools.benchmarks.models.false_differences import two_systems


def test_a_share_gets_about_the_normal_approximation():
    half = 1.96 * (0.3 * 0.7 / 1000) ** 0.5
    assert mean_interval(np.arange(1000) < 300) == approx((0.3 - half, 0.3 + half), abs=0.003)


def test_it_covers_the_true_mean_nineteen_times_in_twenty():
    samples = np.random.default_rng(1).integers(1, 6, (300, 80))
    assert np.mean([low <= 3 <= high for low, high in map(mean_interval, samples)]) == approx(0.95, abs=0.03)


def test_the_order_of_the_cases_changes_nothing():
    assert mean_interval(np.array([1, 0.5, 0.2, 1])) == mean_interval(np.array([0.2, 1, 1, 0.5]))


@pytest.mark.parametrize(("seeds", "seed_noise"), [(3, 0.1), (3, 0.3), (5, 0.1)])
def test_equal_systems_are_called_different_about_one_time_in_twenty(seeds, seed_noise):
    generator = np.random.default_rng(1)
    found = [difference(*two_systems(generator, seeds, seed_noise)) for _ in range(300)]
    assert np.mean([one.p < 0.05 for one in found]) == approx(0.05, abs=0.03)
    assert np.mean([not low <= 0 <= high for _, (low, high), _ in found]) == approx(0.05, abs=0.03)


def test_a_real_gain_is_mostly_found():
    generator = np.random.default_rng(1)
    assert np.mean([difference(*two_systems(generator, 5, 0.1, gain=0.5)).p < 0.05 for _ in range(30)]) > 0.8


def test_the_p_value_is_a_paired_t_test_without_seeds_and_welchs_where_only_seeds_vary():
    after, before = np.random.default_rng(0).normal(size=(2, 1, 40))
    assert difference(after, before).p == approx(stats.ttest_rel(after[0], before[0]).pvalue)
    means = [50.0, 52, 57], [44.0, 45, 49, 47]
    after, before = (np.add.outer(one, np.arange(40)) for one in means)
    assert difference(after, before).p == approx(stats.ttest_ind(*means, equal_var=False).pvalue)


def test_holms_correction_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []
