from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from plato2.errors import UserError
from plato2.memes.meme import Meme


@dataclass(frozen=True, slots=True)
class Turn:
    """One speaker's message, with the meme that went with it and the name of its emotion, where known."""

    speaker: str
    text: str = ""
    meme: Meme | None = None
    emotion: str | None = None
    # The data's other fields, for a user's own recipe. Turns that differ only here are equal, so that a conversation
    # that was logged twice, with two timestamps, is still known for the same.
    extra: Mapping[str, Any] = field(default_factory=dict, kw_only=True, compare=False, repr=False)


def other_fields(record: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in known}


def as_batch(conversations: Sequence[Turn] | Sequence[Sequence[Turn]]) -> tuple[list[Sequence[Turn]], bool]:
    """The conversations, and whether a single one was given in place of a batch."""
    single = len(conversations) > 0 and isinstance(conversations[0], Turn)
    batch = cast(list[Sequence[Turn]], [conversations] if single else list(conversations))
    if not all(isinstance(turns, Sequence) and turns and isinstance(turns[-1], Turn) for turns in batch):
        raise UserError('a conversation is a list of one or more turns, such as [Turn("A", "hello")]')
    return batch, single
