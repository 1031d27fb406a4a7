"""What a report is made of. The templates lay these out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from plato2.metrics.intervals import Interval


class Estimate(NamedTuple):
    value: float
    interval: Interval | None = None  # over seeds and cases
    spread: float | None = None  # the standard deviation over seeds
    p: float | None = None  # of a difference
    holm: float | None = None  # the same, corrected for the other differences in its group

    @classmethod
    def over_seeds(cls, values: Sequence[float], interval: Interval | None = None) -> "Estimate":
        return cls(fmean(values), interval, stdev(values) if len(values) > 1 else None)


class Row(NamedTuple):
    label: str
    cells: dict[str, Estimate]  # by column; one that is missing is left blank
    kind: Literal["ours", "part", "baseline", "derived", "published"] = "ours"
    seeds: int | None = None


class Group(NamedTuple):
    title: str
    rows: list[Row]
    note: str = ""
    differences: Sequence[str] = ()  # why its figures cannot be compared with ours
    among: str = ""  # how many candidates its cases have, such as 10 or 8-11


class Table(NamedTuple):
    title: str
    columns: Sequence[str]  # the first is the headline, and is also drawn
    groups: list[Group]
    note: str = ""
    digits: int = 1

    @property
    def among(self) -> str:
        """The number of candidates, if every group has the same."""
        return numbers.pop() if len(numbers := {group.among for group in self.groups}) == 1 else ""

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


class Answer(NamedTuple):
    whose: str
    text: str
    image: str | None  # a data URL


class Win(NamedTuple):
    case: int
    context: list[str]
    answers: list[Answer]


class Wins(NamedTuple):
    title: str
    total: int  # of which `cases` may be a part
    cases: list[Win]


@dataclass
class Section:
    id: str
    title: str
    tables: list[Table]
    curves: str | None = None  # a data URL
    confusion: Confusion | None = None
    retrievals: dict[str, list[ExampleRetrieval]] = field(default_factory=dict)  # by heading
    wins: list[Wins] = field(default_factory=list)
    has_headline: bool = True  # whether its first figure also stands at the top of the page


def named(column: str, among: str) -> str:
    """A column's heading: R@1 among ten candidates is R10@1."""
    return f"R{among}{column[1:]}" if column.startswith("R@") else column


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
