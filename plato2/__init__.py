"""Dialogue with memes, and meme recognition and search, on PaddlePaddle.

The names in `__all__` are the public interface. Each loads on first use, so importing the package loads no framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plato2.chat import Chat
    from plato2.dialogue.turn import Turn
    from plato2.emotion import EmotionClassifier
    from plato2.errors import UserError
    from plato2.library import Library
    from plato2.memes.meme import Meme
    from plato2.ranker import MemeRanker
    from plato2.recognizer import Recognizer
    from plato2.responder import Responder

__version__ = "0.1.0"
__all__ = ["Chat", "EmotionClassifier", "Library", "Meme", "MemeRanker", "Recognizer", "Responder", "Turn", "UserError"]

_HOMES = {
    "Chat": "chat",
    "EmotionClassifier": "emotion",
    "Library": "library",
    "Meme": "memes.meme",
    "MemeRanker": "ranker",
    "Recognizer": "recognizer",
    "Responder": "responder",
    "Turn": "dialogue.turn",
    "UserError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plato2' has no attribute {name!r}")
    return getattr(import_module(f"plato2.{_HOMES[name]}"), name)
