"""Chinese is written without spaces, and tokenizers and metrics need to allow for that."""

import re
from collections.abc import Sequence
from typing import Literal

from plato2.text.words import HAN_KANA_AND_PUNCTUATION, split_words

_SPACE = re.compile(rf"(?<=[{HAN_KANA_AND_PUNCTUATION}]) | (?=[{HAN_KANA_AND_PUNCTUATION}])")
_HAN = re.compile("[\u4e00-\u9fff]")
_MARKS = re.compile(r"[,!?:;()](?: ?[,!?:;()])*|\.\.\.(?: ?\.\.\.)+")
_WIDE = str.maketrans(",!?:;()", "，！？：；（）")
_QUOTED = re.compile('"([^"]*)"')


def words(text: str) -> list[str]:
    """Each Chinese character, and each run of anything else between spaces, as the challenge's scorer counts them."""
    return split_words(text, HAN_KANA_AND_PUNCTUATION, keep_punctuation=True)


def close_up(text: str) -> str:
    """Without the spaces that a tokenizer left beside Chinese characters."""
    return _SPACE.sub("", text)


def widen_punctuation(text: str) -> str:
    """Chinese punctuation, where a tokenizer's normalisation left ASCII. Marks that have no Chinese character on
    either side, as in 3:30 or "well, no", stay as they are, unless they end the text."""

    def widened(marks: re.Match[str]) -> str:
        before, after = text[: marks.start()].rstrip()[-1:], text[marks.end() :].lstrip()[:1]
        if before.isascii() and after and after.isascii():
            return marks[0]
        return marks[0].replace(" ", "").translate(_WIDE).replace("...", "…")

    return close_up(_QUOTED.sub(r"“\1”", _MARKS.sub(widened, text))) if _HAN.search(text) else text


def language_of(texts: Sequence[str]) -> Literal["zh", "en"]:
    """Chinese where most of the texts have a Chinese character."""
    return "zh" if 2 * sum(bool(_HAN.search(text)) for text in texts) > len(texts) else "en"
