"""What a caller may ask of one suggestion."""

from collections.abc import Collection
from typing import TypedDict


class SuggestOptions(TypedDict, total=False):
    top_k: int
    collection: str | None
    exclude: Collection[str]  # ids
    send_rate: float | None  # in place of the chat's own
    intent: str | None  # what the meme should say or show, such as "a comforting hug"; it skips the send rate
    tag: str | None
    allow_serious: bool  # send even in grief, danger or distress
