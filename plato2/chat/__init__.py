"""Choosing a meme for a conversation, in three steps: `retrieve.py`, `score.py` and `decide.py`."""

from plato2.chat.chat import SEND_RATE, SHORTLIST, Chat, Response
from plato2.chat.options import SuggestOptions

Wishes = SuggestOptions  # the name under which it was released

__all__ = ["SEND_RATE", "SHORTLIST", "Chat", "Response", "SuggestOptions", "Wishes"]
