"""An entry as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag

from plato2.library import word_matching
from plato2.memes.labels import NON_MEME

UNKNOWN_TABLE = "?"  # format 1 did not record which table a cell came from


def imported_key(name: str, table: str | None) -> str:
    """The key of `Record.imported` for a field of one table or, with no table, of the command line."""
    return f"{name} in {table}" if table else name


class Todo(IntFlag):
    """What has yet to be computed for an image."""

    FINGERPRINT = 1
    TEXT = 2
    LABEL = 4
    PICTURE = 8
    MEANING = 16
    ACTS = 32  # and the content rating
    IMAGE = FINGERPRINT | TEXT | LABEL | PICTURE  # what needs the file
    ALL = IMAGE | MEANING | ACTS


@dataclass
class Record:
    id: str
    path: str
    hash: str
    stamp: str  # size and time of change: while it stays, the file is not read again
    missing: bool = False
    removed: bool = False
    fault: str = ""  # why the file cannot be decoded
    todo: int = Todo.ALL
    doubt: float | None = None
    found: dict[str, str] = field(default_factory=dict)  # computed
    given: dict[str, str] = field(default_factory=dict)  # by a person
    imported: dict[str, str] = field(default_factory=dict)  # what each table last said: only a changed cell counts
    row: int | None = None
    media: tuple[str, int, int, bool] | None = None  # content type, width, height, and whether it is animated
    file_name: str = ""  # of an upload, whose copy is named after its content
    described: dict[str, str] = field(default_factory=dict)  # by a vision model
    chat: str = ""  # that collected it
    approved: bool = True

    def __getitem__(self, name: str) -> str:
        return self.given.get(name, self.computed(name))

    def computed(self, name: str) -> str:
        return self.described.get(name, self.found.get(name, ""))

    def correct(self, corrections: Mapping[str, str | None]) -> None:
        if "acts" in corrections and corrections["acts"] != self.given.get("acts"):
            self.todo |= Todo.ACTS
        self.given = {name: value for name, value in {**self.given, **corrections}.items() if value is not None}
        if "text" not in self.found and self["label"] != NON_MEME:  # OCR passed it over as a non-meme
            self.todo |= Todo.TEXT

    @property
    def spelling(self) -> str:
        """The words by which it is found."""
        return word_matching.spelling(f"{self.wording} {self['post_text']}")

    @property
    def wording(self) -> str:
        """What the image says and what is said of it, for the text encoder."""
        parts = (self["title"], self["text"], self["description"], self["tags"].replace(",", ", "))
        return " ".join(dict.fromkeys(filter(None, parts)))
