"""Telling a file name that someone chose from one that a camera, a site or an app made up."""

import re
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from plato2.memes.meme import title_of

_STAMP = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\(\d+\)"
    r"|(微信|QQ|企业微信|屏幕)(图片|截图|快照)|截屏|未命名|副本"
    r"|screen ?shot.*|captura de pantalla.*|whatsapp (image|video).*",
    re.IGNORECASE,
)
_GENERIC = re.compile(
    r"(img|imagen?|images|dsc[nf]?|pxl|pic|picture|photo|file|download|descarga|untitled|unnamed|copy|stk|wa|fb|"
    r"mmexport|received|sticker|meme|giphy|tenor|tumblr|tmp|large|orig|jpe?g|png|gif|webp|"
    r"upload|blob|attachment|unknown|clipboard|vid|video|animation|animatedsticker)\d*",
    re.IGNORECASE,
)
_NUMBER_WITH_MEANING = re.compile(r"([5-9])\1{2,}|23{2,}|404|520|996|1314")
_WORD = re.compile(r"([a-z']+|[A-Z']+|[a-z]?([A-Z][a-z']+|I(?=[A-Z][a-z]))+|([A-Z][a-z]{2,}){2,}[A-Z])\d{0,2}")

# The consonants that can open and close a syllable of English, Spanish or pinyin.
_ONSET = r"(s?[ptc]h?[rl]?|s[kmnlwq]|[bfgk][rl]|[dt]w|[dw]r|[szwgr]h|shr|kn|ps|mc.|.)?"
_CODA = r"([rw]?l?[nm]?(t?ch|[stpg]h|c?k|s[tpkm]|[bcpfx]t|ght|dg|[dghs]n|tz|[^jq])?(th)?s?)"

# Sites such as Reddit name a file by five to seven random letters and digits, which can often be pronounced.
_SHORT_ID = re.compile(r"(?=.{6,7}$|[a-z]{5}$)([a-z]{3,})(\d*)")
_PINYIN_OR_ROMAJI = re.compile(
    r"(([zcs]h|ts|[bpmfdtnlgkhjqxrzcsyw])?(iao|[iu]?a[io]?|[iu]e|ei|ou|u[io]|iu|[eiou])(ng?)?){1,3}"
)
_SURPRISE_PER_LETTER = 4.8  # bits: 99% of words stay below it, and most random letters do not
_SURPRISE_OF_DIGITS = 2.0  # bits: most random ids have a digit, and few chosen names do
LETTERS_FILE = Path(__file__).with_name("letters.safetensors")  # made by tools/fit_file_names.py


def usable_title(name: str) -> str:
    """The words of a file's name, or nothing if it is random: `01_SendingLove.webp` is "Sending Love"."""
    stem = re.sub(r"\.\w{2,4}$", "", name)
    if _NUMBER_WITH_MEANING.fullmatch(stem):
        return stem
    if _is_short_id(stem):
        return ""
    parts = [part for part in re.split(r"[\s_.+-]+", title_of(_STAMP.sub(" ", stem) + ".png")) if part]
    words = [part for part in parts if _is_word(part)]
    if len(words) < sum(not part.isdecimal() for part in parts):  # beside an id, a short word may be a scrap of it
        words = [word for word in words if not word.isascii() or re.fullmatch("[a-z]{2,}|[A-Z][a-z]{2,}", word)]
        if len("".join(words).encode()) < 3:
            return ""
    if all(map(_GENERIC.fullmatch, words)):
        return ""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(words))


def is_random(word: str) -> bool:
    """Whether a run of lower-case ASCII letters is too unlikely, or too hard to say, for a word."""
    return _is_short_id(word) or not _is_word(word)


def _is_short_id(stem: str) -> bool:
    if not (parts := _SHORT_ID.fullmatch(stem)):
        return False
    letters = parts[1]
    if _PINYIN_OR_ROMAJI.fullmatch(letters) or re.search(r"(.)\1\1", letters):  # "hmmmm"
        return False
    codes = letter_codes(letters)
    bits = _surprises()[codes[:-2], codes[1:-1], codes[2:]].sum() / 10 + _SURPRISE_OF_DIGITS * bool(parts[2])
    return bool(bits > _SURPRISE_PER_LETTER * (len(letters) + 1))


def letter_codes(word: str) -> np.ndarray:
    """From 1 for a to 26 for z, with two zeros before and one after."""
    return np.array([0, 0, *(ord(letter) - ord("a") + 1 for letter in word), 0])


@cache
def _surprises() -> np.ndarray:
    return load_file(LETTERS_FILE)["surprise"]


def _is_word(part: str) -> bool:
    letters = re.sub(r"[!?,~()#&\[\]]", "", part)
    if not (letters and part.isascii()):
        return True
    if not _WORD.fullmatch(letters) or re.fullmatch(r"[a-f]{1,6}\d+", letters):
        return False
    pieces = [piece.lower() for piece in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", letters.replace("'", ""))]
    return (len(letters) < 5 and len(pieces) == 1) or all(map(_sayable, pieces))  # "wtf" and "yyds" are words too


def _sayable(word: str) -> bool:
    word = re.sub(r"(.)\1+", r"\1", word)
    first, *rest = re.split(r"(?:[aeiou]|(?<=[^aeiou])y){1,3}y?", word)
    if not rest or re.search("q[^ui]", word):
        return len(word) < 3
    *middle, last = rest
    clusters = [(_ONSET, first), *((_CODA + _ONSET, cluster) for cluster in middle), (_CODA, last)]
    return all(re.fullmatch(pattern, cluster) for pattern, cluster in clusters)
