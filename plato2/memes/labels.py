"""Which images are memes, stickers or neither, as people have labelled them."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from plato2.errors import UserError, did_you_mean
from plato2.images.decoding import find_images
from plato2.memes.records import find_records, image_of, read_records, text_of

log = logging.getLogger(__name__)

MEME, STICKER, NON_MEME = LABELS = ("meme", "sticker", "non-meme")
_DOUBTFUL = "doubtful"
_SPELLINGS = {
    **dict.fromkeys(("nonmeme", "nomeme", "notmeme", "notameme"), NON_MEME),
    **{label: label for label in (MEME, STICKER, _DOUBTFUL)},
}


class Labelled(NamedTuple):
    image: Path
    label: str
    source: str = ""  # where it came from, to test on sources that training never saw


def read_labels(data: Path) -> list[Labelled]:
    """From a file, a folder with `labels.csv`, or a folder for each label. Blank and doubtful labels are skipped."""
    table = find_records(data, "labels")
    labelled: dict[Path, Labelled] = {}
    for place, item in _from_table(table) if table else _from_folders(data):
        if (first := labelled.setdefault(item.image, item)).label != item.label:
            raise UserError(f"{place}: {item.image.name} is {item.label} here and {first.label} above; keep one")
    if not labelled:
        raise UserError(
            f"{data}: found no labelled images; give a labels.csv with the columns image and label, "
            f"or folders named {', '.join(LABELS)}"
        )
    return list(labelled.values())


def label_of(written: str) -> str | None:
    """One of `LABELS`, or "doubtful", however it is spelt."""
    return _SPELLINGS.get(re.sub(r"[\W_]+|s$", "", written.casefold()))


def _from_table(table: Path) -> Iterator[tuple[str, Labelled]]:
    for place, record in read_records(table, ["label"]):
        if not (written := text_of(record, "label", place)):
            continue
        if (label := label_of(written)) is None:
            raise UserError(f'{place}: unknown label "{written}"; {did_you_mean(written, LABELS)}')
        if label != _DOUBTFUL:
            source = text_of(record, "source", place).casefold()
            yield place, Labelled(image_of(record, table.parent, place), label, source)


def _from_folders(data: Path) -> Iterator[tuple[str, Labelled]]:
    for folder in sorted(data.iterdir()):
        if not folder.is_dir() or folder.name.startswith((".", "__MACOSX")):
            continue
        if (label := label_of(folder.name)) is None:
            log.warning("%s: passed over, as its name is not one of %s", folder, ", ".join(LABELS))
        elif label != _DOUBTFUL:
            yield from ((str(image), Labelled(image, label)) for image in find_images([folder]))
