"""95% intervals and p-values over cases and seeds. The draws are seeded, so the same scores give the same interval.

Cases are resampled with replacement. Three seeds are too few to resample so: their mean would never leave their range,
and equal systems would often be called different. So each resample draws the seeds' part of its error from their
estimated variance, and is widened as in Student's t, since that variance is itself uncertain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

Interval = tuple[float, float]

RESAMPLES = 2000


class Difference(NamedTuple):
    value: float
    interval: Interval
    p: float  # two-sided, and not yet corrected for other comparisons


class _Error(NamedTuple):
    """The variance of a mean, by where it comes from."""

    cases: float
    seeds: float
    freedom: float  # Satterthwaite's degrees of freedom for their sum


def mean_interval(values: np.ndarray) -> Interval:
    """For the mean of [cases] or [seeds, cases]."""
    by_seed = np.atleast_2d(values)
    by_case = by_seed.mean(axis=0)
    return _interval(by_case, _error(by_case, [by_seed]), with_seeds=len(by_seed) > 1)


def difference(after: np.ndarray, before: np.ndarray) -> Difference:
    """Of two systems' [seeds, cases]. Each case is compared with itself, and each system has seeds of its own."""
    gains = after.mean(axis=0) - before.mean(axis=0)
    error, gain = _error(gains, [after, before]), float(gains.mean())
    if deviation := np.sqrt(error.cases + error.seeds):
        p = 2 * stats.t.sf(abs(gain) / deviation, error.freedom)
    else:  # every case gains the same, so the sign test is all that is left
        p = 0.5 ** (len(gains) - 1) if gain else 1
    return Difference(gain, _interval(gains, error, with_seeds=max(len(after), len(before)) > 1), float(p))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance that any of the equal pairs falls below a level is then at most that level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()


def _error(by_case: np.ndarray, systems: Sequence[np.ndarray]) -> _Error:
    """From a two-way analysis of variance of each system, with seeds and cases as random effects."""
    count = len(by_case)
    if count < 2:
        return _Error(0, 0, 1)
    cases, seeds = by_case.var(ddof=1) / count, 0.0
    doubt = cases**2 / (count - 1)
    for scores in (scores for scores in systems if len(scores) > 1):
        between = scores.mean(axis=1).var(ddof=1) / len(scores)
        rest = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
        # A seed's luck on single cases is within both `between` and `cases`, and must count once.
        seeds += between - np.square(rest).sum() / ((len(scores) - 1) * (count - 1) * scores.size)
        doubt += between**2 / (len(scores) - 1)
    seeds = max(0.0, seeds)
    fewest = min([count, *(len(scores) for scores in systems if len(scores) > 1)]) - 1
    return _Error(cases, seeds, max(fewest, (cases + seeds) ** 2 / doubt) if doubt else fewest)


def _interval(by_case: np.ndarray, error: _Error, with_seeds: bool) -> Interval:
    distinct, counts = np.unique(by_case, return_counts=True)
    means = resample(counts) @ distinct / counts.sum()
    if not with_seeds:
        return middle(means)
    errors = means - by_case.mean() + np.random.default_rng(1).normal(0, np.sqrt(error.seeds), RESAMPLES)
    return middle(by_case.mean() + errors * stats.t.ppf(0.975, error.freedom) / stats.norm.ppf(0.975))


def resample(counts: np.ndarray, cases: int | None = None) -> np.ndarray:
    """[RESAMPLES, *counts.shape]: how many cases of each kind there are, when they are drawn with replacement."""
    total = counts.sum()
    drawn = np.random.default_rng(0).multinomial(cases or total, counts.ravel() / total, RESAMPLES)
    return drawn.reshape(RESAMPLES, *counts.shape)


def middle(statistics: np.ndarray | list[float]) -> Interval:
    low, high = np.percentile(statistics, [2.5, 97.5])
    return float(low), float(high)
