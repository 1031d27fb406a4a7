"""Agreement between people who labelled the same images."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from plato2.errors import UserError, did_you_mean
from plato2.experiments.rating import refuse_repeats
from plato2.memes.labels import LABELS, label_of
from plato2.memes.records import read_records, text_of
from plato2.metrics.agreement import krippendorff_alpha, percent_agreement


def label_agreement(tables: Sequence[Path]) -> dict[str, Any]:
    """A table is one person's, unless a `rater` column says whose each row is. Doubtful labels count as none."""
    refuse_repeats(tables)
    raters: dict[str, dict[str, str]] = defaultdict(dict)
    for table in tables:
        _read_into(raters, table)
    by_image: dict[str, dict[str, str]] = defaultdict(dict)
    for rater, labels in raters.items():
        for image, label in labels.items():
            by_image[image][rater] = label
    shared = {image: labels for image, labels in sorted(by_image.items()) if len(labels) > 1}
    if not shared:
        raise UserError(
            f"{', '.join(map(str, tables))}: no image has labels from two people; "
            "give a table for each, with the same paths under `image`, or add a `rater` column"
        )
    return {
        "raters": len(raters),
        "images": len(by_image),
        "labelled_twice": len(shared),
        "alpha": krippendorff_alpha(raters, "nominal"),
        "percent_agreement": percent_agreement(raters),
        "disagreements": {image: labels for image, labels in shared.items() if len(set(labels.values())) > 1},
    }


def _read_into(raters: dict[str, dict[str, str]], table: Path) -> None:
    for place, record in read_records(table, ["label"]):
        if not (written := text_of(record, "label", place)):
            continue
        if (label := label_of(written)) is None:
            raise UserError(f'{place}: unknown label "{written}"; {did_you_mean(written, LABELS)}')
        if not (name := text_of(record, "image", place)):
            raise UserError(f'{place}: names no image; give its path under "image"')
        rater = text_of(record, "rater", place).casefold() if "rater" in record else str(table)
        if not rater:
            raise UserError(f'{place}: names no rater; fill in "rater" on every row')
        image = str(PurePosixPath(name.replace("\\", "/")))
        if label in LABELS and (first := raters[rater].setdefault(image, label)) != label:
            raise UserError(f"{place}: {image} is {label} here and {first} above; keep one, or add a `rater` column")
