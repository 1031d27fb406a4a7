"""Task 1: writing the next turn of a conversation."""

from plato2.responder.responder import Responder

__all__ = ["Responder"]
