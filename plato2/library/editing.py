"""What a person changes in entries: corrections, single tags, approval, removal and its undoing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from plato2.library.entry import FIELDS, ChangedMeanwhile, items_of, tidy, tidy_all
from plato2.library.store import Record, Store, pages

_JUDGED = ("text", "label", "acts", "content_rating")  # a model's word on one copy is no better than on another


@dataclass(frozen=True)
class Edit:
    corrections: Mapping[str, Any] = field(default_factory=dict)  # `None` restores what was computed
    add_tags: Sequence[str] | str = ()
    remove_tags: Sequence[str] | str = ()
    removed: bool | None = None
    expected: Mapping[str, Any] = field(default_factory=dict)  # fields, and `labelled`, as the editor was shown them
    approved: bool | None = None  # false gives a collected sticker back to its chat alone


def apply_edit(store: Store, rows: Sequence[int], edit: Edit) -> list[int]:
    """To all of `rows` or, on a failure, to none. Gives those that it changed."""
    given = tidy_all(edit.corrections)
    added, dropped = _tags(edit.add_tags), _tags(edit.remove_tags)
    changed = []
    with store.transaction():
        for record in (record for page in pages(rows) for record in store.records(page)):
            _check_expected(record, edit.expected)
            before = record.given, record.removed, record.approved
            record.correct(given)
            tags = _tags(record["tags"])
            if (wanted := [tag for tag in dict.fromkeys(tags + added) if tag not in dropped]) != tags:
                record.correct({"tags": tidy("tags", wanted)})
            if edit.removed is not None:
                record.removed = edit.removed
            if edit.approved is not None and record.chat:
                record.approved = edit.approved
            if (record.given, record.removed, record.approved) != before:
                changed.append(store.save(record))
    return changed


def inherited(kept: Record, copies: Sequence[Record]) -> Edit:
    """What `kept` takes over: all tags, and each field that it lacks or that a person gave only for a copy."""
    corrections: dict[str, str] = {}
    for name in set(FIELDS) - {"tags", *kept.given}:
        values = [copy.given.get(name) for copy in copies]
        if not kept[name] and name not in _JUDGED:
            values += [copy[name] for copy in copies]
        if value := next(filter(None, values), None):
            corrections[name] = value
    tags = [tag for copy in copies for tag in _tags(copy["tags"])]
    return Edit(corrections, tags, approved=any(copy.approved for copy in copies) or None)


def _tags(written: Sequence[str] | str) -> list[str]:
    return list(items_of(tidy("tags", written)))


def _check_expected(record: Record, expected: Mapping[str, Any]) -> None:
    for name, value in expected.items():
        if name == "labelled":
            name, same = "label", bool(record.given.get("label")) == value
        else:
            same = tidy(name, record[name]) == tidy(name, value)
        if not same:
            raise ChangedMeanwhile(f'someone has changed the {name} to "{record[name][:80]}"; nothing was saved')
