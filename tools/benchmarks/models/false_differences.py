"""How often two equal systems are called different, in simulation, beside two simpler bootstraps. The aim is 5%.

python -m tools.benchmarks.models.false_differences [TRIALS]
"""

import sys

import numpy as np

from plato2.metrics.intervals import difference, mean_interval, middle

CASES = 300


def two_systems(generator: np.random.Generator, seeds: int, seed_noise: float, gain: float = 0) -> list[np.ndarray]:
    """Each one's hits, [seeds, cases]. Cases differ in difficulty, and each system and each seed has its own luck.

    `seed_noise` and `gain` are in deviations of a case's score, of which 0.1 is about 2.5 points.
    """
    difficulty = generator.normal(size=CASES)
    systems = []
    for skill in (gain, 0):
        luck = generator.normal(0, 0.5, CASES) + generator.normal(0, seed_noise, (seeds, 1))
        systems.append(100.0 * (skill + luck + generator.normal(size=(seeds, CASES)) > difficulty))
    return systems


def verdicts(generator: np.random.Generator, after: np.ndarray, before: np.ndarray) -> list[bool]:
    ours, gains = difference(after, before), after.mean(axis=0) - before.mean(axis=0)
    weights = generator.multinomial(CASES, np.full(CASES, 1 / CASES), 500) / CASES
    seeds = generator.multinomial(len(after), np.full(len(after), 1 / len(after)), (2, 500)) / len(after)
    plain = ((seeds[0] @ after - seeds[1] @ before) * weights).sum(axis=1)
    return [ours.p < 0.05, *(low > 0 or high < 0 for low, high in (ours.interval, middle(plain), mean_interval(gains)))]


if __name__ == "__main__":
    trials, generator = int(sys.argv[1]) if len(sys.argv) > 1 else 500, np.random.default_rng(0)
    print("seeds, seed noise, gain: % called different by p, by the interval, by plain resampling, by cases alone")
    grid = [(seeds, noise, 0.0) for seeds in (2, 3, 5) for noise in (0, 0.1, 0.3)]
    for row in [*grid, (3, 0.1, 0.4)]:
        called = [verdicts(generator, *two_systems(generator, *row)) for _ in range(trials)]
        print(row, np.round(100 * np.mean(called, axis=0), 1), flush=True)
