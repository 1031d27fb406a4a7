"""Which images are memes, stickers or neither, as people have labelled them."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from plato2.errors import UserError, did_you_mean
from plato2.images.decoding import find_images
from plato2.memes.records import find_records, image_of, read_records, text_of
from plato2.storage.splits import NAMES, Split, split_of_field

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


def read_labels(data: Path, split: Split = "train") -> list[Labelled]:
    """From a file, a folder with `labels.csv`, or a folder for each label. Blank and doubtful labels are skipped.

    A `split` column, or folders such as `train/` and `test/`, hold images out. Only "train" must have any.
    """
    table = find_records(data, "labels")
    labelled: dict[Path, Labelled] = {}
    splits: dict[Path, Split] = {}
    for place, item, its_split in _from_table(table) if table else _from_folders(data):
        if (first := labelled.setdefault(item.image, item)).label != item.label:
            raise UserError(f"{place}: {item.image.name} is {item.label} here and {first.label} above; keep one")
        if splits.setdefault(item.image, its_split) != its_split:
            raise UserError(f"{place}: {item.image.name} is in {its_split} and in {splits[item.image]}; keep one")
    wanted = [item for item in labelled.values() if splits[item.image] == split]
    if not wanted and split == "train":
        raise UserError(
            f"{data}: found no labelled images{' to train on' * bool(labelled)}; "
            f"give a labels.csv with the columns image and label, "
            f"or folders named {', '.join(LABELS)}"
        )
    return wanted


def label_of(written: str) -> str | None:
    """One of `LABELS`, or "doubtful", however it is spelt."""
    return _SPELLINGS.get(re.sub(r"[\W_]+|s$", "", written.casefold()))


def _from_table(table: Path) -> Iterator[tuple[str, Labelled, Split]]:
    for place, record in read_records(table, ["label"]):
        if not (written := text_of(record, "label", place)):
            continue
        if (label := label_of(written)) is None:
            raise UserError(f'{place}: unknown label "{written}"; {did_you_mean(written, LABELS)}')
        if label != _DOUBTFUL:
            source = text_of(record, "source", place).casefold()
            split = split_of_field(text_of(record, "split", place), place) or "train"
            yield place, Labelled(image_of(record, table.parent, place), label, source), split


def _from_folders(data: Path, split: Split = "train") -> Iterator[tuple[str, Labelled, Split]]:
    for folder in sorted(data.iterdir()):
        if not folder.is_dir() or folder.name.startswith((".", "__MACOSX")):
            continue
        if folder.name.casefold() in NAMES:
            yield from _from_folders(folder, NAMES[folder.name.casefold()])
        elif (label := label_of(folder.name)) is None:
            log.warning("%s: passed over, as its name is not one of %s", folder, ", ".join(LABELS))
        elif label != _DOUBTFUL:
            yield from ((str(image), Labelled(image, label), split) for image in find_images([folder]))
