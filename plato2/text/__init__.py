"""Tokenizers, word splitting, and the packing of tokens."""

from pathlib import Path

from plato2.text import pieces
from plato2.text.huggingface import HuggingFaceTokenizer
from plato2.text.tokenizer import Tokenizer


def load_tokenizer(folder: Path) -> Tokenizer:
    """The tokenizer that was saved in a model folder."""
    if any((folder / name).exists() for name in (pieces.SETTINGS, pieces.MODEL)):
        return pieces.PieceTokenizer.load(folder)
    return HuggingFaceTokenizer(folder)
