"""What people have written about memes: the texts that a joint embedding learns from."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plato2.errors import UserError
from plato2.memes.records import find_records, image_of, read_records, text_of
from plato2.storage.splits import split_of_field

KINDS = ("description", "interpretation", "transcription")
MAX_CHARACTERS = 10_000


@dataclass
class Annotated:
    image: Path
    held_out: bool
    texts: dict[str, list[str]] = field(default_factory=dict)  # by kind


def read_annotations(data: Path) -> list[Annotated]:
    """From a file, or a folder with `annotations.jsonl` or `.csv`. Records of one image are joined; those without
    any text are skipped."""
    if (table := find_records(data, "annotations")) is None:
        raise UserError(f"{data}: has no annotations.jsonl or annotations.csv")
    images: dict[Path, Annotated] = {}
    for place, record in read_records(table):
        if not (texts := list(_texts(record, place))):
            continue
        held_out = split_of_field(text_of(record, "split", place), place) not in (None, "train")
        image = image_of(record, table.parent, place)
        item = images.setdefault(image, Annotated(image, held_out))
        if item.held_out != held_out:
            raise UserError(f"{place}: {image.name} is both trained on and held out; give it one split")
        for kind, text in texts:
            item.texts.setdefault(kind, []).append(text)
    if not images:
        raise UserError(f"{table}: no image has a {', '.join(KINDS[:-1])} or {KINDS[-1]}")
    return list(images.values())


def _texts(record: Mapping[str, Any], place: str) -> Iterator[tuple[str, str]]:
    for kind in KINDS:
        for name in (kind, f"{kind}s"):
            value = record.get(name)
            for text in value if isinstance(value, list) else [value or ""]:
                if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
                    raise UserError(f'{place}: "{name}" must be texts of up to {MAX_CHARACTERS:,} characters')
                if text.strip():
                    yield kind, " ".join(unicodedata.normalize("NFC", text).split())
