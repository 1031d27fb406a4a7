"""Files that say something about each of many images: a table, or JSON Lines."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from plato2.errors import UserError
from plato2.storage.files import read_json_lines
from plato2.storage.tables import read_table

JSON_LINES = (".jsonl", ".ndjson", ".json")


def find_records(data: Path, stem: str) -> Path | None:
    """`data` if it is a file, or else its `stem.csv`, `stem.tsv` or `stem.jsonl`, in any letter case."""
    if not data.is_dir():
        return data
    names = {stem + suffix for suffix in (".csv", ".tsv", ".jsonl")}
    found = sorted(file for file in data.iterdir() if file.name.casefold() in names)
    if len(found) > 1:
        raise UserError(f"{data}: has both {found[0].name} and {found[1].name}; give the one to use as DATA")
    return found[0] if found else None


def read_records(path: Path, columns: Sequence[str] = ()) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each record's place, for messages, and its fields by lower-case name. A table needs `image` and `columns`."""
    if path.suffix.lower() not in JSON_LINES:
        yield from read_table(path, ["image", *columns])
        return
    for number, value in read_json_lines(path):
        if not isinstance(value, dict):
            raise UserError(f'{path}, line {number}: expected an object such as {{"image": "a.png", …}}')
        yield f"{path}, line {number}", {"_".join(key.casefold().split()): field for key, field in value.items()}


def text_of(record: Mapping[str, Any], name: str, place: str) -> str:
    """A field that holds one text or number, or nothing."""
    value = record.get(name)
    if isinstance(value, list | dict):
        raise UserError(f'{place}: "{name}" must be one text')
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def image_of(record: Mapping[str, Any], folder: Path, place: str) -> Path:
    """The file that a record names, from `folder`, even if Windows wrote the path or macOS the name."""
    if not (name := text_of(record, "image", place)):
        raise UserError(f'{place}: names no image; give its path under "image"')
    for written in (str(record["image"]), name.replace("\\", "/")):
        for spelling in (written, unicodedata.normalize("NFD", written)):
            if os.path.isfile(folder / spelling):  # noqa: PTH113 - Path.is_file raises on an overlong name
                return folder / spelling
    raise UserError(f"{place}: there is no image {name}; paths start from the folder of this file")
