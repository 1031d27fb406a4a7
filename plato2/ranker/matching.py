"""Finding a meme from elsewhere, such as a library's entry, in the catalogue that a ranker was trained on."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath

from plato2.dialogue.tokens import meme_words
from plato2.memes.catalogue import Catalogue, with_digest
from plato2.memes.meme import Meme


class Matcher:
    def __init__(self, memes: Catalogue, counts: Counter[str]) -> None:
        rarest_first = sorted(memes, key=lambda meme: counts[meme.id])  # of two that match, the more used is found
        self._by_id = {(meme.id, meme_words(meme)): meme for meme in memes}
        self._by_digest = {meme.digest: meme for meme in rarest_first if meme.digest}
        self._by_name = {_file_name(meme): meme for meme in rarest_first if meme.image}
        self._by_words = {words: meme for meme in rarest_first if (words := _letters(meme_words(meme)))}
        self._found = lru_cache(1 << 16)(lambda meme, digest: self._as_trained(meme))

    def find(self, meme: Meme) -> Meme | None:
        """By its file's content. Where either side has no digest, by its file's name and its text, or by its words."""
        if (known := self._by_id.get((meme.id, meme_words(meme)))) and not _differ(meme, known):
            return known
        meme = with_digest(meme) if self._by_digest else meme
        if known := self._by_digest.get(meme.digest):
            return known
        named = self._by_name.get(_file_name(meme))
        if named and not _differ(meme, named) and _same_text(meme, named):
            return named
        worded = self._by_words.get(_letters(meme_words(meme)))
        # Another file under the same title is another picture. With the same caption too, it is a converted copy.
        return worded if worded and (worded.text or not _differ(meme, worded)) else None

    def as_trained(self, meme: Meme) -> Meme:
        """The catalogue's own meme, with whatever more is said of this one as its description and tags."""
        return self._found(meme, meme.digest)

    def _as_trained(self, meme: Meme) -> Meme:
        if (known := self.find(meme)) is None:
            return meme
        # A title that a file's name gives is no news, and would make a renamed file score differently.
        title = "" if _letters(meme.title) in _letters(_file_name(meme)) else meme.title
        words = _letters(meme_words(known))
        news = [part for part in (title, "" if known.text else meme.text) if _letters(part) not in words]
        description = " ".join([*news, meme.description or known.description]).strip()
        return replace(known, description=description, tags=meme.tags or known.tags)


def _differ(one: Meme, other: Meme) -> bool:
    return bool(one.digest and other.digest and one.digest != other.digest)


def _same_text(one: Meme, other: Meme) -> bool:
    """Whether half their letters agree, as two readings of a caption do. A side with no text contradicts nothing."""
    ours, theirs = Counter(_letters(one.text)), Counter(_letters(other.text))
    return not ours or not theirs or 4 * (ours & theirs).total() >= ours.total() + theirs.total()


def _file_name(meme: Meme) -> str:
    return unicodedata.normalize("NFC", PurePath(meme.image or "").name)


def _letters(text: str) -> str:
    """What is left of `happy_cat`, `01 Happy Cat` and `HappyCat` alike. A text without letters stays as it is."""
    return re.sub(r"[\W\d_]", "", text.casefold()) or text.strip()
