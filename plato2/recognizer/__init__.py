"""Telling memes and stickers from other images."""

from plato2.recognizer.recognizer import BUILTIN, KIND, Decision, Recognition, Recognizer, RecognizerSettings

__all__ = ["BUILTIN", "KIND", "Decision", "Recognition", "Recognizer", "RecognizerSettings"]
