"""A meme as the dialogue models know it, and its title."""

import re
import unicodedata
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Meme:
    """A meme as the dialogue models know it: by its title, the text that OCR reads in it, and what people say of it."""

    id: str
    title: str = ""
    text: str = ""
    image: str | None = None  # its file, if it has one
    description: str = ""
    tags: tuple[str, ...] = ()
    digest: str = field(default="", kw_only=True, compare=False, repr=False)  # the file's SHA-256, where known


_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{1,3}$")
_VARIANT = re.compile(r"(?<=\D)\d$")


def title_of(name: str) -> str:
    """The stem less its variant digit, as in MOD: `漂亮0.gif` is 漂亮, while `666.gif` keeps its digits."""
    stem = _EXTENSION.sub("", unicodedata.normalize("NFC", name).rpartition("/")[2])
    return _VARIANT.sub("", stem).strip()
