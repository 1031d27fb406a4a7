"""People's ratings of the replies, as `plato2 rate score` gives them."""

from pathlib import Path

from pydantic import BaseModel

from plato2.config import parse
from plato2.experiments.rating import CRITERIA
from plato2.experiments.report.parts import Estimate, Group, Row, Section, Table
from plato2.experiments.report.published import ratings_group
from plato2.storage.files import read_json

RATINGS = "ratings.json"


class _System(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, float]  # the mean of each criterion, and of all as "score"
    replies: int
    interval: tuple[float, float] | None = None


class _Ratings(BaseModel):
    raters: int
    systems: dict[str, _System]
    alpha: dict[str, float | None]


def ratings_section(path: Path) -> Section:
    ratings = parse(_Ratings, read_json(path), path)
    rows = []
    for name, system in ratings.systems.items():
        means = system.model_extra or {}
        cells = {key: Estimate(value, system.interval if key == "score" else None) for key, value in means.items()}
        rows.append(Row(f"{_label(name)} ({system.replies:,} replies)", cells))
    alpha = ratings.alpha.get("score")
    agreement = "is not known" if alpha is None else f"is {alpha:.2f}, as Krippendorff's α"
    note = f"From 1 to 5. The score is the mean of the five criteria. The raters' agreement on it {agreement}."
    ours = Group("Rated here", rows, f"{ratings.raters} rater{'s' * (ratings.raters != 1)}")
    table = Table("Replies, as people rated them", ["score", *CRITERIA], [ours, ratings_group()], note, digits=2)
    return Section("ratings", "Human ratings", [table], has_headline=False)


def _label(submission: str) -> str:
    """A run's submission goes by the name of the run."""
    path = Path(submission)
    return (path.parent.parent.name if path.parent.name == "predictions" else "") or submission
