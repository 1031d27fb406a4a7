"""The usual names of a data set's splits."""

import re
from typing import Literal

from plato2.errors import UserError, did_you_mean

Split = Literal["train", "validation", "test"]

NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_of_field(written: object, place: str) -> Split | None:
    """What a record's `split` says, or None if it is blank."""
    name = "" if written is None else str(written).strip().casefold()
    if name and name not in NAMES:
        raise UserError(f'{place}: unknown split "{name}"; {did_you_mean(name, ("train", "val", "test"))}')
    return NAMES.get(name)


def split_of_file(name: str) -> Split | None:
    """The split that a word of a file's name gives, as in `chats_test.jsonl`, `devSet.jsonl` or `test/01.jsonl`."""
    words = [word.casefold().removesuffix("set") for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]
    if len(splits := {NAMES[word] for word in words if word in NAMES}) > 1:
        raise UserError(f"{name}: its name tells of two splits, {' and '.join(sorted(splits))}; rename it")
    return next(iter(splits), None)
