"""What a report is made of. The templates lay these out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from plato2.metrics.intervals import Interval


class Estimate(NamedTuple):
    value: float
    interval: Interval | None = None  # over cases
    spread: float | None = None  # the standard deviation over seeds

    @classmethod
    def over_seeds(cls, values: Sequence[float], interval: Interval | None = None) -> "Estimate":
        return cls(fmean(values), interval, stdev(values) if len(values) > 1 else None)


class Row(NamedTuple):
    label: str
    cells: dict[str, Estimate]  # by column; one that is missing is left blank
    kind: Literal["ours", "part", "baseline", "derived", "published"] = "ours"


class Group(NamedTuple):
    title: str
    rows: list[Row]
    note: str = ""
    differences: Sequence[str] = ()  # why its figures cannot be compared with ours


class Table(NamedTuple):
    title: str
    columns: Sequence[str]  # the first is the headline, and is also drawn
    groups: list[Group]
    note: str = ""
    digits: int = 1

    @property
    def scale(self) -> float:
        """The length of the longest bar."""
        rows = [row for group in self.groups if not group.differences for row in group.rows if row.kind != "derived"]
        cells = [cell for row in rows if (cell := row.cells.get(self.columns[0]))]
        return max((cell.interval[1] if cell.interval else cell.value for cell in cells), default=0) or 1


class Confusion(NamedTuple):
    title: str
    labels: Sequence[str]
    counts: list[list[int]]  # [true, predicted]


class Shown(NamedTuple):
    title: str
    image: str | None  # a data URL
    rank: int
    sent: bool


class ExampleRetrieval(NamedTuple):
    case: int
    turns: list[tuple[str, str]]  # speaker and text
    memes: list[Shown]


@dataclass
class Section:
    id: str
    title: str
    tables: list[Table]
    curves: str | None = None  # a data URL
    confusion: Confusion | None = None
    retrievals: dict[str, list[ExampleRetrieval]] = field(default_factory=dict)  # by heading
    has_headline: bool = True  # whether its first figure also stands at the top of the page
