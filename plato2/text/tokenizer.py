"""What the models need of a tokenizer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from plato2.config import Strict
from plato2.errors import UserError

MAX_CHARACTERS = 20_000  # of one text; far more than any model here has positions for
_MOSTLY = 0.5
_CONTROL = re.compile(r"\[[A-Z]{3,}\]|\[unused\d+\]|<pad>")


class SpecialIds(Strict):
    bos: int
    eos: int
    unknown: int | None = None  # a byte-level vocabulary has none
    mask: int | None = None


class Tokenizer(ABC):
    special: SpecialIds

    @property
    def controls(self) -> frozenset[int]:
        """Tokens that mark something and are never said, such as [PAD], or [CHAT] in PaddleNLP's models."""
        return frozenset()

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, with nothing added. A text that spells a special token does not become one."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the files that `load_tokenizer` reads."""


def control_ids(vocabulary: Mapping[str, int], special: SpecialIds) -> frozenset[int]:
    """Those that `special` does not name already."""
    return frozenset(id for token, id in vocabulary.items() if _CONTROL.fullmatch(token)) - set(dict(special).values())


def refuse_unknown(tokenizer: Tokenizer, texts: Sequence[str], what: str, cure: str) -> None:
    """Refuse texts of which the tokenizer can spell less than half, on average: a model could not tell them apart."""
    sample = [text for text in texts[:: max(1, len(texts) // 2000)] if text.strip()]
    lost = []
    for text, ids in zip(sample, tokenizer.encode(sample), strict=True):
        # A run of unknown characters may become one token, so count what survives, not the unknown tokens.
        known = [token for token in ids if token != tokenizer.special.unknown]
        kept = len("".join(tokenizer.decode(known).split())) / len("".join(text.split()))
        lost.append(0.0 if len(known) == len(ids) else max(0.0, 1 - kept))
    if lost and (share := sum(lost) / len(lost)) > _MOSTLY:
        raise UserError(f"{what}: {share:.0%} of the text is unknown to the backbone's tokenizer; {cure}")
