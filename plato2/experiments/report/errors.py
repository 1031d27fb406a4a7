"""Where systems go wrong: scores by kind of case, and the cases that one wins and another loses."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from plato2.errors import UserError
from plato2.experiments.report.cases import case_cells, case_scores, same_cases
from plato2.experiments.report.comparison import COLUMNS
from plato2.experiments.report.figures import thumbnail
from plato2.experiments.report.parts import Answer, Estimate, Group, Row, Table, Win, Wins, named
from plato2.experiments.report.results import Seeds
from plato2.memes.catalogue import id_key
from plato2.training.case_scores import CaseDetails

_USES = {"Never": 0, "1 to 9 times": 9, "10 to 99 times": 99, "100 times or more": np.inf}  # each kind's most
_TURNS = {"Up to 2 turns": 2, "3 to 5 turns": 5, "6 to 10 turns": 10, "11 turns or more": np.inf}
_MEMES = 15  # rows; the run's cases/ folder has them all
_FEWEST_FOR_INTERVAL = 20  # cases; fewer are often all right or all wrong, which resampling takes for certainty
_WINS, _LINES, _SIDE = 100, 4, 128  # these keep the page to a few megabytes


def breakdowns(runs: Mapping[str, Seeds]) -> Iterator[Table]:
    """For each set of the first system's cases, a column for every system that answered it."""
    (first_label, first), *_ = runs.items()
    for stem, metric, details in _detailed_sets(first):
        pairs = {label: same_cases(first, seeds, stem) for label, seeds in runs.items() if seeds.has(stem)}
        scores = {label: pair[1].scores[metric] for label, pair in pairs.items() if pair}
        with_memes = [case for case in details if case.meme]
        kinds = {
            "Seen in training or not": _sort(with_memes, {"Unseen": 0, "Seen": np.inf}, lambda case: case.uses),
            "By the meme's use in training": _sort(with_memes, _USES, lambda case: case.uses),
            "By the length of the context": _sort(details, _TURNS, lambda case: case.turns),
            f"By meme, where {first_label} loses most": _costliest(with_memes, scores[first_label].mean(axis=0)),
        }
        groups = [
            Group(title, [_row(kind, places, scores) for kind, places in found.items() if places])
            for title, found in kinds.items()
            if any(found.values())
        ]
        title = f"{named(metric, first.among(stem))} on {stem}, by kind of case"
        yield Table(title, list(scores), groups, "The number of cases is in brackets.")


def wins(runs: Mapping[str, Seeds]) -> Iterator[Wins]:
    """Each further system against the first, both ways."""
    (first_label, first), *others = runs.items()

    @cache
    def meme_answer(id: str) -> tuple[str, str | None]:
        try:
            meme = first.memes.find(id, "") if first.memes else None
        except UserError:
            meme = None
        return (meme.title or id, thumbnail(meme, _SIDE)) if meme else (id, None)

    for stem, metric, details in _detailed_sets(first):
        for label, other in others:
            if not (other.has(stem) and other.submissions(stem) and (pair := same_cases(first, other, stem))):
                continue
            scores = {first_label: pair[0].scores[metric], label: pair[1].scores[metric]}
            said = {name: _first_choices(runs[name], first, stem, details) for name in scores}
            show = meme_answer if first.first.settings["task"] == "task2" else lambda text: (text, None)
            for winner, loser in ((label, first_label), (first_label, label)):
                places = np.flatnonzero(scores[winner].mean(axis=0) > scores[loser].mean(axis=0) + 1e-9)
                cases = []
                for at in places[np.linspace(0, len(places) - 1, min(_WINS, len(places))).round().astype(int)]:
                    case, seeds = details[at], {winner: scores[winner][:, at].argmax()}
                    seeds[loser] = scores[loser][:, at].argmin()
                    answers = [Answer("true", *show(case.answer))]
                    answers += [Answer(name, *show(said[name][seed][at])) for name, seed in seeds.items()]
                    if case.meme and show is not meme_answer:
                        answers.insert(0, Answer("meme", *meme_answer(case.meme)))
                    cases.append(Win(case.case, case.context.splitlines()[-_LINES:], answers))
                yield Wins(f"{winner} wins and {loser} loses, on {stem}", len(places), cases)


def _detailed_sets(seeds: Seeds) -> Iterator[tuple[str, str, Sequence[CaseDetails]]]:
    """Each set whose cases the run describes, with the task's first metric."""
    for metric in COLUMNS.get(seeds.first.settings["task"], ())[:1]:
        for stem in seeds.scored(metric):
            if (scored := case_scores(seeds, stem)) and scored.details:
                yield stem, metric, scored.details


def _sort(
    cases: Sequence[CaseDetails], most: Mapping[str, float], count: Callable[[CaseDetails], int]
) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {kind: [] for kind in most}
    for case in cases:
        places[next(kind for kind in most if count(case) <= most[kind])].append(case.case - 1)
    return places


def _costliest(cases: Sequence[CaseDetails], scores: np.ndarray) -> dict[str, list[int]]:
    places = defaultdict(list)
    for case in cases:
        places[f"{case.title}, {case.meme}" if case.title else case.meme].append(case.case - 1)
    return dict(sorted(places.items(), key=lambda item: (scores[item[1]] - 100).sum())[:_MEMES])


def _row(kind: str, places: list[int], scores: Mapping[str, np.ndarray]) -> Row:
    if len(places) >= _FEWEST_FOR_INTERVAL:
        cells = case_cells({label: values[:, places] for label, values in scores.items()})
    else:
        cells = {label: Estimate(float(values[:, places].mean())) for label, values in scores.items()}
    return Row(f"{kind} ({len(places):,})", cells, "part")


def _first_choices(seeds: Seeds, first: Seeds, stem: str, details: Sequence[CaseDetails]) -> list[list[str]]:
    """[seeds, cases]: a reply, a meme's id or an emotion's name."""
    submissions = seeds.submissions(stem)
    if submissions[0].task == 1:
        return [one.predicted for one in submissions]
    ours = first.submissions(stem)[0]  # its details name the emotions that a submission only numbers
    names = {id_key(id): case.answer for id, case in zip(ours.answers, details, strict=True)}
    names |= {id_key(ids[0]): case.predicted for ids, case in zip(ours.predicted, details, strict=True) if ids}
    return [[names.get(id_key(ids[0]), str(ids[0])) if ids else "" for ids in one.predicted] for one in submissions]
