"""The ranker's signals besides its network: a meme's use in the training dialogues, and shared words."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme
from plato2.ranker.matching import Matcher
from plato2.ranker.scorer import Listed, NetworkOutput
from plato2.text.words import HAN_AND_KANA, split_words

# docs/retrieval.md says what each is.
SIGNALS = (
    "network",
    "prior",
    "context_affinity",
    "cooccurrence",
    "last_turn_overlap",
    "previous_turn_overlap",
    "repeat",
    "new",
)
# What model folders of format 1 call some of them.
FORMER_NAMES = {
    "habit": "context_affinity",
    "company": "cooccurrence",
    "echo": "last_turn_overlap",
    "cue": "previous_turn_overlap",
}
_EARLIER_MEME = 0.5  # its weight as a trait, beside the last turn's words, which have length one


def terms(text: str) -> set[str]:
    """Words, or characters where a script has no spaces, and each pair of neighbours."""
    single = split_words(text.casefold(), HAN_AND_KANA + "?!？！")
    return {*single, *map("".join, pairwise(single))}


def term_rarity(texts: Sequence[str]) -> dict[str, float]:
    """Inverse document frequency as a share of its greatest value, which the terms left out here all have."""
    counts = Counter(term for text in texts for term in terms(text))
    return {
        term: round(1 - math.log(count) / (1 + math.log(len(texts))), 3)
        for term, count in sorted(counts.most_common(20_000))
        if count > 1
    }


def weigh_terms(text: str, rarity: Mapping[str, float]) -> dict[str, float]:
    weights = {term: rarity.get(term, 1.0) for term in sorted(terms(text))}
    length = math.hypot(*weights.values())
    return {term: weight / length for term, weight in weights.items()}


def traits(turns: Sequence[Turn], rarity: Mapping[str, float]) -> dict[str, float]:
    """The last turn's terms, the memes sent so far, and the one just before."""
    earlier = sorted({meme_words(turn.meme) for turn in turns[:-1] if turn.meme})
    found = {f"after {words}": _EARLIER_MEME / math.sqrt(len(earlier)) for words in earlier}
    found |= {f"just after {meme_words(turn.meme)}": _EARLIER_MEME for turn in turns[-2:-1] if turn.meme}
    return weigh_terms(turns[-1].text, rarity) | found


class Affinities(NamedTuple):
    """Two linear maps to the catalogue's memes, from the occasions on which each was sent."""

    from_states: np.ndarray  # [memes, 2 × hidden + 1]: from a dialogue's halfway states, and an intercept
    from_traits: np.ndarray  # [traits, memes]
    traits: dict[str, int]  # each one's row


class _Offer(NamedTuple):
    """What the signals need of a list of candidates, whatever the conversation."""

    rows: np.ndarray  # in the catalogue, or -1 for a new meme
    by_term: Mapping[str, Sequence[tuple[int, float]]]  # the candidates that have a term, and its weight in each
    by_name: Mapping[tuple[str, str], Sequence[int]]  # by id and title


def parts_of(signals: np.ndarray, weights: Mapping[str, float]) -> np.ndarray:
    """The weighted signals. Sum them row by row: a matrix product may round equal rows differently, and break a tie."""
    return signals * [weights.get(name, 0.0) for name in SIGNALS]


class Features:
    def __init__(
        self,
        memes: Catalogue,
        counts: Counter[str],
        rarity: dict[str, float],
        affinities: Affinities | None,
        new: Collection[str] = (),
    ) -> None:
        """`new` are the ids of the catalogue's memes that were not on offer in the training dialogues."""
        self.memes, self.counts, self.rarity, self.affinities, self.new = memes, counts, rarity, affinities, set(new)
        self.matcher = Matcher(memes, counts)
        uses = np.array([*(counts[meme.id] for meme in memes), 0])
        # Smoothed by the lower quartile, so that the gap to an unused meme does not grow with the size of the data.
        self.priors = np.log1p(uses / np.quantile(uses[uses > 0] if uses.any() else 1, 0.25))
        self._rows = {_identity(meme): row for row, meme in enumerate(memes) if meme.id not in self.new}
        self._vector = lru_cache(1 << 14)(partial(weigh_terms, rarity=rarity))
        self._offer = lru_cache(4)(lambda listed: self._describe(listed.memes))
        self._as_trained = lru_cache(4)(lambda listed: list(map(self.matcher.as_trained, listed.memes)))

    def as_trained(self, turns: Sequence[Turn], memes: Sequence[Meme]) -> tuple[list[Turn], list[Meme]]:
        """With the catalogue's own memes in place of their copies from elsewhere, as `signals` needs them."""
        known = self.matcher.as_trained
        turns = [replace(turn, meme=known(turn.meme)) if turn.meme else turn for turn in turns]
        return turns, list(self._as_trained(Listed.of(memes)))

    def signals(self, turns: Sequence[Turn], memes: Sequence[Meme], output: NetworkOutput) -> np.ndarray:
        """[memes, signals]"""
        offer = self._offer(Listed.of(memes))
        rows = offer.rows
        affinity, cooccurrence = np.zeros((2, len(self.priors)))
        if affinities := self.affinities:
            affinity[:-1] = affinities.from_states[:, :-1] @ output.states + affinities.from_states[:, -1]
            for trait, weight in traits(turns, self.rarity).items():
                if trait in affinities.traits:
                    cooccurrence[:-1] += weight * affinities.from_traits[affinities.traits[trait]]
        last, before = turns[-1].text, turns[-2].text if len(turns) > 1 else ""
        repeat = np.zeros(len(memes))
        for meme in filter(None, (turn.meme for turn in turns[:-1])):
            repeat[list(offer.by_name.get((meme.id, meme.title), ()))] = 1
        overlaps = self._overlap(last, offer), self._overlap(before, offer)
        columns = [output.logits, self.priors[rows], affinity[rows], cooccurrence[rows], *overlaps, repeat, rows < 0]
        return np.column_stack(columns)

    def _describe(self, memes: Sequence[Meme]) -> _Offer:
        by_term, by_name = defaultdict(list), defaultdict(list)
        for index, meme in enumerate(memes):
            by_name[meme.id, meme.title].append(index)
            for term, weight in self._vector(" ".join([meme_words(meme), *meme.tags, meme.description])).items():
                by_term[term].append((index, weight))
        return _Offer(np.array([self._rows.get(_identity(meme), -1) for meme in memes], int), by_term, by_name)

    def _overlap(self, text: str, offer: _Offer) -> list[float]:
        totals = [0.0] * len(offer.rows)
        for term, ours in self._vector(text).items():
            for index, theirs in offer.by_term.get(term, ()):
                totals[index] += ours * theirs
        return totals


def _identity(meme: Meme) -> tuple[str, ...]:
    return meme.id, meme.title, meme.text, meme.digest
