"""Entries' own files on their way out, singly or in a zip."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pathvalidate import sanitize_filename

from plato2.images.decoding import BrokenImage, read_image
from plato2.images.media import SUFFIXES, Description, describe
from plato2.library.entry import UnknownEntry, storable
from plato2.library.indexing.scanning import content_of, looks_the_same, stamp_of
from plato2.library.store import Store

_USUAL_SUFFIXES = {*SUFFIXES.values(), ".jpeg", ".jfif", ".tif", ".apng", ".heif"}
_STEM_BYTES = 200  # of the 255 that file systems allow, which leaves room for a number and the extension
_TURNS_TEXT = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")  # so that "gpj.exe" reads as "exe.jpg"


class Original(NamedTuple):
    file: Path
    media: Description
    name: str  # to save it under, on any system


def original_of(store: Store, row: int) -> Original:
    """Told by what the file holds now, so that nothing but this entry's picture is given out under its id."""
    record = store.record(row)
    file = Path(store.file(record.path))
    try:
        media = _described(file, stamp := stamp_of(file))
        if stamp == record.stamp or content_of(file, record) or looks_the_same(store, record, file):
            return Original(file, media, _safe_name(record.file_name or file.name, media.content_type))
    except (OSError, BrokenImage):
        pass
    raise UnknownEntry(f'the file of "{record.id}" is gone or no longer holds its image; index again')


@lru_cache(4096)
def _described(file: Path, stamp: str) -> Description:
    return describe(file)


def _safe_name(name: str, content_type: str) -> str:
    path = PurePosixPath(_TURNS_TEXT.sub("", storable(name)).replace("/", "_").strip(". "))
    stem, suffix = (
        (path.stem, path.suffix) if path.suffix.lower() in _USUAL_SUFFIXES else (path.name, SUFFIXES[content_type])
    )
    return (sanitize_filename(stem, "_", max_len=_STEM_BYTES, fs_encoding="utf-8") or "meme") + suffix


class _Outflow(io.RawIOBase):
    """A file that cannot seek, so that `zipfile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, content: Any) -> int:
        self._parts.append(bytes(content))
        return len(content)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zipped(store: Store, rows: Sequence[int]) -> Iterator[bytes]:
    """A zip, one image at a time. Files that are out of reach are named in its `missing.txt`."""
    outflow, missing = _Outflow(), []
    numbers: dict[str, Iterator[int]] = {}  # by each name in use: the numbers for further files of that name
    with zipfile.ZipFile(outflow, "w", strict_timestamps=False) as archive:
        for row in rows:
            try:
                original = original_of(store, row)
                content = read_image(original.file)
            except (UnknownEntry, BrokenImage):
                missing.append(store.entries([row], media=False)[0].file_name)
                continue
            name, path = original.name, Path(original.name)
            while name.casefold() in numbers:
                name = f"{path.stem} ({next(numbers[original.name.casefold()])}){path.suffix}"
            numbers[name.casefold()] = count(2)
            archive.writestr(zipfile.ZipInfo.from_file(original.file, name, strict_timestamps=False), content)
            yield outflow.take()
        if missing:
            archive.writestr("missing.txt", "".join(f"{name}\n" for name in missing))
    yield outflow.take()
