"""Matching by words: the terms of the full-text index, and a finer score that forgives endings and OCR's slips."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from plato2.text.emoji import emoji_to_words

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"  # kana, Han, Hangul
_EMOJI = re.compile("[\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")  # less the skin tones
_WORD = re.compile(f"[{_UNSPACED}]+|[^\\W_{_UNSPACED}]+|{_EMOJI.pattern}")
_HAN = range(0x3400, 0xA000)
_ANY_HAN = re.compile(f"[{chr(_HAN[0])}-{chr(_HAN[-1])}]")
_ACCENT = re.compile("[\u0300-\u036f'’]")
_BITS = 20
_RARITY_POWER, _LENGTH_POWER = 3, 0.3  # 2 and 0.5 would be TF-IDF's cosine, which is harder on long captions
_WIDE = 0x2600  # from here on a single character is a word


def fold(text: str) -> str:
    """Without case, accents, apostrophes or full-width forms, and in simplified characters."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return plain.translate(_simplified()) if _ANY_HAN.search(plain) else plain


@cache
def _simplified() -> dict[int, str]:
    """Character by character, so that a word is folded alike whatever stands around it."""
    from opencc import OpenCC

    characters = "\n".join(map(chr, _HAN))
    for variants in ("hk2s", "tw2s"):
        characters = OpenCC(variants).convert(characters)
    return {code: simple for code, simple in zip(_HAN, characters.split("\n"), strict=True) if simple != chr(code)}


def words_of(text: str) -> str:
    """The folded words alone, between single spaces."""
    return " ".join(_WORD.findall(fold(text)))


def query_spelling(text: str) -> str:
    """The words of a query. An emoji counts as itself, and as what people mean by it."""
    return words_of(" ".join([emoji_to_words(text), *dict.fromkeys(_EMOJI.findall(text))]))


def spelling(text: str) -> str:
    """The words of an entry. An emoji also counts as what it shows, so that "skull" finds 💀 as "hilarious" does."""
    names = (unicodedata.name(symbol, "") for symbol in dict.fromkeys(_EMOJI.findall(text)))
    return query_spelling(" ".join([text, *names]))


def for_encoder(text: str) -> str:
    """An entry's wording or a query, as the sentence encoder reads it best.

    Captions are often in capitals, which a cased tokenizer breaks into letters, and it knows few emoji.
    """
    return emoji_to_words(text).lower()


def terms(spelt: str) -> list[str]:
    """Words; and in scripts without spaces, each character and each pair."""
    found = []
    for word in spelt.split():
        if ord(word[0]) < _WIDE:
            found.append(word)
        else:
            found += [*word, *map(str.__add__, word, word[1:])]
    return list(dict.fromkeys(found))


def have_words(spelt: Sequence[str], query: str) -> np.ndarray:
    """For each text, whether every word of a spelt query stands there whole. In a script without spaces, OCR's own
    don't count."""
    places = list(range(len(spelt))) if query else []
    for word in query.split():
        if ord(word[0]) < _WIDE:
            places = [place for place in places if f" {word} " in f" {spelt[place]} "]
        else:
            places = [place for place in places if word in spelt[place].replace(" ", "")]
    having = np.zeros(len(spelt), bool)
    having[places] = True
    return having


def _grams(spelt: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(text, hashed n-gram) pairs, each once: 3 or 4 characters of a word and its edges, or 1 or 2 wide ones."""
    codes = np.frombuffer(("".join(f" {text} \0" for text in spelt) + "\0" * 3).encode("utf-32-le"), np.uint32)
    count = len(codes) - 3
    owner = np.cumsum(codes[:count] == 0, dtype=np.int64) << _BITS
    hashed = np.zeros(count, np.uint32)
    wide, narrow = np.ones(count, bool), np.ones(count, bool)
    keys = []
    for n in range(1, 5):
        last = codes[n - 1 : n - 1 + count]
        hashed = (hashed + last) * np.uint32(2654435761)
        wide &= last >= _WIDE
        narrow &= (last < _WIDE) & (last != 0)
        keep = wide if n < 3 else narrow
        keys.append(owner[keep] | hashed[keep] >> np.uint32(32 - _BITS))
        if n > 1:
            narrow &= last != ord(" ")
    pairs = np.unique(np.concatenate(keys))
    return pairs >> _BITS, pairs & (1 << _BITS) - 1


class Grams:
    """Character n-grams, weighted by how rare they are in a sample of the library."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._seen = np.bincount(_grams(sample)[1], minlength=1 << _BITS).astype(np.min_scalar_type(len(sample)))
        self._weights = (1 + np.log((len(sample) + 1) / np.arange(1, len(sample) + 2))) ** _RARITY_POWER

    def overlaps(self, query: str, spelt: Sequence[str]) -> np.ndarray:
        """From 0 to 1 for each spelt text: the weight that it shares with the query, over a mean of their own."""
        owner, gram = _grams([query, *spelt])
        weight = self._weights[self._seen[gram]]
        whole = np.bincount(owner, weight, len(spelt) + 1)
        asked = np.zeros(1 << _BITS, bool)
        asked[gram[: np.searchsorted(owner, 1)]] = True
        found = np.flatnonzero(asked[gram])
        shared = np.bincount(owner[found], weight[found], len(spelt) + 1)
        return (shared / np.maximum(whole**_LENGTH_POWER * whole[0] ** (1 - _LENGTH_POWER), 1e-9))[1:]
