"""Vectors in one bit a dimension, from which their products with a query are estimated.

As in RaBitQ (Gao and Long 2024), a vector less the nearest of a few centres is turned at random, which evens out its
dimensions. Only its signs are kept, with a gain that makes the estimates unbiased. The query keeps two bits of each.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from plato2.library.store import pages

_CENTRES, _ROUNDS = 100, 4  # of k-means; with more, each would be the mean of too few of the sample
_SAMPLE = 20_000  # lines
_TURNED = 128  # dimensions together; turning all 768 of a picture would take six times as long
_MULTIPLE = 64  # of the number of lines; NumKong takes twice as long over an odd number
_BLOCK = 256  # lines at a time, so that they stay in the processor's cache
_TINY = 1e-12


@dataclass(frozen=True)
class Signs:
    centres: np.ndarray  # [centres, dimension]; the first is zero, for the lines that have no vector
    rotation: np.ndarray  # square; it turns each run of so many dimensions
    nearest: np.ndarray  # [lines], of the centres
    bits: np.ndarray  # [lines, dimension / 8]
    gains: np.ndarray  # [lines]

    @classmethod
    def of(cls, lines: np.ndarray, steps: np.ndarray) -> "Signs":
        """From a `Matrix`'s arrays, in which some line has a vector."""
        random, rows, dimension = np.random.default_rng(0), np.flatnonzero(steps), lines.shape[1]
        sample = random.permutation(rows)[:_SAMPLE]
        centres = np.pad(_centres_of(lines[sample] * steps[sample, None]), ((1, 0), (0, 0)))
        side, count = math.gcd(dimension, _TURNED), (rows[-1] // _MULTIPLE + 1) * _MULTIPLE
        rotation = np.linalg.qr(random.standard_normal((side, side), np.float32))[0]
        nearest, gains = np.zeros(count, np.intp), np.zeros(count, np.float32)
        bits = np.zeros((count, math.ceil(dimension / 8)), np.uint8)
        for block in pages(rows, _BLOCK):
            vectors = lines[block] * steps[block, None]
            nearest[block] = _nearest(vectors, centres)
            turned = _turned(vectors - centres[nearest[block]], rotation)
            bits[block] = np.packbits(turned > 0, axis=1)
            gains[block] = np.einsum("ij,ij->i", turned, turned) / np.maximum(np.abs(turned).sum(axis=1), _TINY)
        return cls(centres, rotation, nearest, bits, gains)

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
        estimates += (self.centres @ query).take(self.nearest, mode="clip")  # which spares checking each index
        return estimates


def _centres_of(vectors: np.ndarray) -> np.ndarray:
    centres = vectors[:_CENTRES]
    for _ in range(_ROUNDS):
        nearest = _nearest(vectors, centres)
        centres = np.stack([vectors[nearest == centre].mean(axis=0) for centre in np.unique(nearest)])
    return centres


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (vectors @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2).argmax(axis=1)


def _turned(vectors: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (vectors.reshape(-1, len(rotation)) @ rotation).reshape(vectors.shape)
