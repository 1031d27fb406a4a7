"""What a library holds and gives back, and what a person may say about an image."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from plato2.acts.names import ACTS, CONTENT_RATINGS
from plato2.errors import UserError, did_you_mean
from plato2.memes.labels import LABELS, label_of
from plato2.memes.meme import Meme

FIELDS = (
    *("title", "text", "description", "tags", "collection", "label"),
    *("date", "account", "post_id", "post_text", "acts", "content_rating"),
)
LIST_FIELDS = ("tags", "acts")  # stored with commas between their items
MAX_FIELD_CHARACTERS = 30_000


class UnknownEntry(UserError):
    """The library shows no image with that id."""


class FieldTooLong(UserError):
    """A field would hold more than `MAX_FIELD_CHARACTERS`."""


class ChangedMeanwhile(UserError):
    """A field no longer holds what the one who edits it was shown."""


@dataclass(frozen=True)
class Entry(Meme):
    """One image file. What a person gave stands in place of what was computed."""

    description: str = ""
    tags: tuple[str, ...] = ()
    collection: str = ""
    label: str = ""
    labelled: bool = False  # the label is a person's, not the recognizer's
    doubt: float | None = None  # 0 where the recognizer is sure, 1 where its two best labels tie
    date: str = ""  # ISO 8601, in UTC
    account: str = ""
    post_id: str = ""
    post_text: str = ""
    file_name: str = ""
    content_type: str = ""  # such as image/webp
    width: int = 0  # in pixels
    height: int = 0
    animated: bool = False
    removed: bool = False
    acts: tuple[str, ...] = ()  # what sending it does, the likeliest first
    content_rating: str = ""  # clean, rude or lewd; empty until it is rated
    chat: str = ""  # the chat that collected it, until the owner approves it
    approved: bool = True


@dataclass(frozen=True)
class Hit:
    meme: Entry
    score: float
    match: bool = True  # false for filler, which is among the results only because nothing fits better
    signals: Mapping[str, float] = field(default_factory=dict, hash=False)  # what each signal gave a suggestion


@dataclass(frozen=True)
class Filter:
    """Every condition that is set must hold. Where one has several names, any of them will do."""

    collection: str | Sequence[str] | None = None
    label: str | None = None
    tag: str | Sequence[str] | None = None
    account: str | None = None
    since: str | None = None  # a day or a time, included
    until: str | None = None  # the same
    post_text: str | None = None  # a part of it, whatever the case and accents
    textless: bool = False  # only those with no title, text, description or tag
    exclude: Collection[str] = ()  # ids
    labelled: bool | None = None  # whether a person gave the label
    removed: bool = False  # the removed entries, in place of the others
    act: str | Sequence[str] | None = None
    content_rating: str | Sequence[str] | None = None
    exclude_tags: str | Sequence[str] | None = None
    approved: bool | None = None
    chat: str | None = None  # only what this chat collected and the owner has not approved

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list):  # a filter is a key of caches
                object.__setattr__(self, name, tuple(value))


def tidy(name: str, value: object) -> str:
    """A field's value in the form in which it is stored and compared."""
    if name not in FIELDS:
        raise UserError(f'an image has no "{name}"; {did_you_mean(name, FIELDS)}')
    if name in LIST_FIELDS and isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"{name} must be text")
    text = storable(str(value)).strip()
    if len(text) > MAX_FIELD_CHARACTERS:
        raise FieldTooLong(f"{name} is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters")
    if name in LIST_FIELDS:
        items = filter(None, map(str.strip, re.split("[,;，；、\n]", text.lower())))
        return ",".join(dict.fromkeys(_one_of(ACTS, item, "an act") if name == "acts" else item for item in items))
    if name == "content_rating" and text:
        return _one_of(CONTENT_RATINGS, text, "a content rating")
    if name == "label":
        return label_of(text) or text.casefold()
    if name == "post_id" and re.fullmatch(r"\d[.,]\d+E\+\d+", text):
        raise UserError(f"a spreadsheet has rounded the post_id {text}; delete that column, or import it as text")
    if name == "account":
        return text.removeprefix("@")
    return _date(text) if name == "date" and text else text


def _one_of(names: Collection[str], written: str, what: str) -> str:
    if (name := re.sub(r"[\s-]+", "_", written.lower())) not in names:
        raise UserError(f'"{written[:40]}" is not {what}; {did_you_mean(name, list(names))}')
    return name


def items_of(stored: str) -> tuple[str, ...]:
    """Of one of `LIST_FIELDS`."""
    return tuple(filter(None, stored.split(",")))


def tidy_all(fields: Mapping[str, Any]) -> dict[str, str | None]:
    """`None`, which withdraws a correction, stays. An empty content rating withdraws one too, as none is no rating."""
    tidied = {name: tidy(name, "" if value is None else value) for name, value in fields.items()}
    withdrawn = [name for name in fields if fields[name] is None or (name, tidied[name]) == ("content_rating", "")]
    return {**tidied, **dict.fromkeys(withdrawn)}


def label_warning(label: str | None) -> str | None:
    """Any label is kept, but one that is not a usual one is more often a slip than a choice."""
    if not label or label_of(label):
        return None
    return f'kept the label "{label[:40].casefold()}", though it is not a usual one; {did_you_mean(label, LABELS)}'


def storable(text: str) -> str:
    """Composed, and without the NULs and lone surrogates that SQLite cannot hold."""
    return unicodedata.normalize("NFC", re.sub("[\0\ud800-\udfff]", "", text))


def _date(text: str) -> str:
    """A day stays a day, and a time becomes UTC, so that text order is time order."""
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text)
    try:
        moment = datetime.fromisoformat(re.sub(r" ?(Z|UTC)$", "+00:00", text))
        if moment.tzinfo:
            moment = moment.astimezone(timezone.utc).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise UserError(
            f'"{text[:40]}" is not a date with the year first, such as 2024-01-31 or 2024-01-31 18:30'
        ) from None
    return moment.date().isoformat() if len(text) <= len("2024-01-31") else moment.isoformat(timespec="seconds") + "Z"
