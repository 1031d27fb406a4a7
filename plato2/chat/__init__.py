"""Choosing a meme for a conversation, in three steps: `offer.py`, `score.py` and `decide.py`."""

from plato2.chat.chat import SEND_RATE, SHORTLIST, Chat, Response
from plato2.chat.options import SuggestOptions

__all__ = ["SEND_RATE", "SHORTLIST", "Chat", "Response", "SuggestOptions"]
