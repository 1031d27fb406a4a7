"""Splitting text into words. Chinese and Japanese have no spaces, so each of their characters counts as a word."""

import re

# Ranges of the characters that stand alone. Stored models depend on the range that they were trained with.
HAN = "\u3400-\u9fff"
HAN_AND_KANA = "\u3040-\u9fff"
HAN_KANA_AND_PUNCTUATION = "\u3001-\u9fff"


def split_words(text: str, alone: str = HAN_AND_KANA, keep_punctuation: bool = False) -> list[str]:
    """Each character in the ranges `alone`, and each run of other letters or, with `keep_punctuation`, non-spaces."""
    gap = r"\s" if keep_punctuation else r"\W"
    return re.findall(f"[{alone}]|[^{gap}{alone}]+", text)
