"""What a caller may ask of one suggestion."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict

from plato2.errors import UserError, check_top_k


class SuggestOptions(TypedDict, total=False):
    top_k: int
    collection: str | None
    exclude: Collection[str]  # ids
    send_rate: float | None  # in place of the chat's own
    intent: str | None  # what the meme should say or show, such as "a comforting hug"; it skips the send rate
    tag: str | None
    allow_serious: bool  # send even in grief, danger or distress


@dataclass(frozen=True)
class Options:
    """`SuggestOptions`, checked and with every value settled."""

    send_rate: float
    top_k: int = 5
    collection: str | None = None
    exclude: Collection[str] = ()
    intent: str = ""
    tag: str | None = None
    allow_serious: bool = False
    chat: str | None = None  # each has its own send rate

    def __post_init__(self) -> None:
        checked_rate(self.send_rate)
        check_top_k(self.top_k)


def checked_rate(send_rate: float) -> float:
    if not 0 <= send_rate <= 1:
        raise UserError(f"the send rate is {send_rate}; give a share from 0 to 1, such as 0.3")
    return send_rate
