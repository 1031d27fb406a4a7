"""Telling memes and stickers from other images."""

from plato2.recognizer.decision import Decision
from plato2.recognizer.methods import BUILTIN, KIND, RecognizerSettings
from plato2.recognizer.recognizer import Recognition, Recognizer

__all__ = ["BUILTIN", "KIND", "Decision", "Recognition", "Recognizer", "RecognizerSettings"]
