"""Drawing wrong memes to set beside the right one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from plato2.dialogue.mod import Case
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import id_key
from plato2.memes.meme import Meme

WRONG_CANDIDATES = 9
_MOST_TO_SHUFFLE = 2000  # memes; in a larger pool, drawing again after a repeat is much the quicker


@dataclass(frozen=True)
class TurnWithCandidates(Turn):
    """A turn for which the data fixes the memes to choose from."""

    candidates: tuple[str, ...] = field(default=(), kw_only=True)


def histories(dialogues: Iterable[Sequence[Turn]]) -> Iterator[list[Turn]]:
    """Every turn, as the end of the conversation so far."""
    return (list(turns[:end]) for turns in dialogues for end in range(1, len(turns) + 1))


def meme_counts(dialogues: Iterable[Sequence[Turn]]) -> Counter[str]:
    return Counter(turn.meme.id for turns in dialogues for turn in turns if turn.meme)


def by_popularity(ids: Iterable[str], counts: Counter[str]) -> list[str]:
    return sorted(ids, key=lambda id: (-counts[id], id_key(id)))


class Pool:
    """Memes to draw from, each as likely as its weight."""

    def __init__(self, memes: Sequence[Meme], weights: Sequence[float]) -> None:
        self.memes = [meme for meme, weight in zip(memes, weights, strict=True) if weight]
        self._weights = np.array([weight for weight in weights if weight], float)
        self._running_total = self._weights.cumsum()

    def draw(self, count: int, right: Meme, generator: np.random.Generator) -> list[Meme]:
        """Up to `count` different memes, none of them `right`."""
        if len(self.memes) > max(_MOST_TO_SHUFFLE, 2 * count):
            drawn: dict[str, Meme] = {}
            while len(drawn) < count:
                meme = self.memes[self._running_total.searchsorted(generator.random() * self._running_total[-1])]
                if meme.id != right.id:
                    drawn[meme.id] = meme
            return list(drawn.values())
        # Ordering by exponential waiting times is drawing without replacement.
        order = np.argsort(generator.exponential(size=len(self.memes)) / self._weights)[: count + 1]
        return [self.memes[index] for index in order if self.memes[index].id != right.id][:count]

    def cases(self, conversations: Iterable[list[Turn]], seed: int = 0) -> list[Case]:
        """A case like those of a Task 2 file, for each conversation that ends with a meme."""
        generator = np.random.default_rng(seed)
        return [
            Case(turns, turns[-1].speaker, [meme, *self.draw(WRONG_CANDIDATES, meme, generator)], meme.id)
            for turns in conversations
            if (meme := turns[-1].meme)
        ]


class PackPool(Pool):
    """Draws from the right meme's own pack, which is its folder, and from all memes when the pack runs out."""

    def __init__(self, memes: Sequence[Meme]) -> None:
        super().__init__(memes, [1] * len(memes))
        packs = defaultdict(list)
        for meme in memes:
            packs[_pack_of(meme)].append(meme)
        self._packs = {name: uniform_pool(pack) for name, pack in packs.items()}

    def draw(self, count: int, right: Meme, generator: np.random.Generator) -> list[Meme]:
        near = pack.draw(count, right, generator) if (pack := self._packs.get(_pack_of(right))) else []
        return near if len(near) == count else [*dict.fromkeys(near + super().draw(count, right, generator))][:count]


def _pack_of(meme: Meme) -> str:
    return meme.id.rpartition("/")[0]


def uniform_pool(memes: Sequence[Meme]) -> Pool:
    return Pool(memes, [1] * len(memes))


def popular_pool(memes: Sequence[Meme], counts: Counter[str]) -> Pool:
    return Pool(memes, [counts[meme.id] for meme in memes])
