"""Vectors in one bit a dimension, from which their products with a query are estimated.

As in RaBitQ (Gao and Long 2024), a vector less the library's mean is turned at random, which evens out its dimensions,
and only its signs are kept, with a gain that makes the estimates unbiased. The query keeps two bits a dimension.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from plato2.library.store import pages

_MULTIPLE = 64  # of the number of lines; NumKong takes twice as long over an odd number
_BLOCK = 128  # lines at a time, so that they stay in the processor's cache
_TURNED = 128  # dimensions together; turning all 768 of a picture would take six times as long
_SAMPLE = 10_000  # lines that stand for all
_TINY = 1e-12


@dataclass(frozen=True)
class Signs:
    mean: np.ndarray  # [dimension]
    rotation: np.ndarray  # square; it turns each run of so many dimensions
    bits: np.ndarray  # [lines, dimension / 8]
    gains: np.ndarray  # [lines]
    empty: np.ndarray  # the lines that have no vector

    @classmethod
    def of(cls, lines: np.ndarray, steps: np.ndarray) -> "Signs":
        """From a `Matrix`'s arrays, in which some line has a vector."""
        rows = np.flatnonzero(steps)
        some = rows[:: 1 + len(rows) // _SAMPLE]
        mean, count = (lines[some] * steps[some, None]).mean(axis=0), (rows[-1] // _MULTIPLE + 1) * _MULTIPLE
        side = math.gcd(len(mean), _TURNED)
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((side, side), np.float32))[0]
        bits = np.zeros((count, math.ceil(len(mean) / 8)), np.uint8)
        gains = np.zeros(count, np.float32)
        for block in pages(rows, _BLOCK):
            turned = _turned(lines[block] * steps[block, None] - mean, rotation)
            bits[block] = np.packbits(turned > 0, axis=1)
            gains[block] = np.einsum("ij,ij->i", turned, turned) / np.maximum(np.abs(turned).sum(axis=1), _TINY)
        return cls(mean, rotation, bits, gains, np.setdiff1d(np.arange(count), rows, assume_unique=True))

    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    @cached_property
    def _packed(self) -> Any:
        import numkong

        return numkong.dots_pack(self.bits, dtype="uint1")

    def estimates(self, query: np.ndarray) -> np.ndarray:
        """Of each line's product with `query`. A line with no vector gives exactly 0."""
        import numkong

        # The weights are rounded to -3, -1, 1 or 3 units: twice one sign, plus another.
        weights = _turned(query, self.rotation)
        first = np.where(weights > 0, 1, -1)
        second = np.where(weights > first * weights.std(), 1, -1)
        unit = float(weights @ weights) / max(float(weights @ (2 * first + second)), _TINY)
        distances = np.asarray(numkong.hammings_packed(np.packbits([first > 0, second > 0], axis=1), self._packed))
        sums, other = distances.view(np.int32)
        sums *= 2
        sums += other
        estimates = sums.astype(np.float32)
        estimates -= 1.5 * len(weights)  # a product of signs is their number less twice their Hamming distance
        estimates *= -2 * unit
        estimates *= self.gains
        estimates += query @ self.mean
        estimates[self.empty] = 0
        return estimates


def _turned(vectors: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (vectors.reshape(-1, len(rotation)) @ rotation).reshape(vectors.shape)
