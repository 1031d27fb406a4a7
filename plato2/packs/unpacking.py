"""A sticker pack as it is downloaded: a `.zip` or `.wastickers` file."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from plato2.errors import UserError
from plato2.images.decoding import IMAGE_SUFFIXES, is_image
from plato2.images.folders import printable, walk
from plato2.images.lottie import is_lottie
from plato2.packs.archives import is_unnamed, kind_of, unpack
from plato2.packs.notes import NOTE_FILES, PackNote, PackNotes

PACK_SUFFIXES = (".zip", ".wastickers")
ICON = "tray icon or thumbnail"


class Sticker(NamedTuple):
    file: Path
    collection: str
    tags: tuple[str, ...]
    in_pack: bool  # a pack or an export has a note on it

    @property
    def unnamed(self) -> bool:
        """Its zip's names could not be read, so its file has a made-up one."""
        return is_unnamed(self.file)


def is_pack_file(path: Path) -> bool:
    return path.suffix.lower() in PACK_SUFFIXES and os.path.isfile(path)  # noqa: PTH113 - it never raises


def is_pack(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not is_lottie(content)  # as any zip does


def unpack_pack(pack: Path | bytes, name: str, folder: Path, encoding: str | None = None) -> Counter[str]:
    """Writes the images and the notes on them into `folder`, and counts the other files by kind."""
    return unpack(
        pack,
        name,
        folder,
        lambda file: file.suffix.lower() in {"", *IMAGE_SUFFIXES} or file.name in NOTE_FILES,
        encoding,
    )


def stickers_in(folder: Path, skipped: Counter[str], packs: list[Path] | None = None) -> Iterator[Sticker]:
    """The images under a folder, less icons and thumbnails. A collection is empty unless a pack names it.

    Other files are counted in `skipped`, but for packs, which are added to `packs` if that is given.
    """
    notes = PackNotes(folder)
    for file in walk(folder, skipped):
        if packs is not None and is_pack_file(file):
            packs.append(file)
        elif not is_image(file):
            skipped[kind_of(file)] += file.name not in NOTE_FILES
        elif (note := notes[file]).is_sticker:
            yield Sticker(file, note.collection, note.tags, note != PackNote())
        else:
            skipped[ICON] += 1


def read_pack(
    pack: Path | bytes, name: str, skipped: Counter[str] | None = None, encoding: str | None = None
) -> Iterator[Sticker]:
    """Each sticker, as a file that lasts until the iteration ends. A pack with no name of its own takes its file's."""
    skipped = Counter() if skipped is None else skipped
    with TemporaryDirectory() as scratch:
        skipped += unpack_pack(pack, name, Path(scratch), encoding)
        if not (stickers := list(stickers_in(Path(scratch), skipped))):
            raise UserError(f"{name}: holds no images")
        stem = PurePath(name.replace("\\", "/")).stem
        yield from (sticker._replace(collection=sticker.collection or stem) for sticker in stickers)


def unknown_encoding(pack: str | Path) -> str:
    return (
        f"{pack}: the encoding of its file names is unknown, so its stickers have no titles; index it with "
        "--zip-encoding gbk (China), big5 (Taiwan), cp932 (Japan), cp949 (Korea), cp866 (Russia) or cp850 (the West)"
    )


def describe_skipped(skipped: Counter[str]) -> str:
    """Such as "5 files (.txt: 3, .mov: 2)"."""
    kinds = (+skipped).most_common()
    listed = ", ".join(f"{kind}: {count}" for kind, count in kinds[:12]) + ", …" * (len(kinds) > 12)
    return f"{skipped.total()} file{'s' * (skipped.total() != 1)} ({printable(listed)})"
