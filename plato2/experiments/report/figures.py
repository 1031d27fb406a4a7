"""The report's pictures, as data URLs, so that it is one file."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from plato2.dialogue.mod import Case, Reader
from plato2.experiments.report.parts import ExampleRetrieval, Shown
from plato2.experiments.report.results import Seeds
from plato2.images.decoding import BrokenImage, picture
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme

_COLOURS = ("#5b4be0", "#d9822b", "#1f9d8b")
_CHECKS = {"task1": "log-likelihood", "task2": "MAP", "task3": "mean reciprocal rank", "search": "mAP"}
_POINTS = 60  # on a loss curve, each the mean of its steps
_EXAMPLES, _TURNS, _MEMES, _SIDE = 4, 3, 3, 200
_STYLE: Any = {"svg.hashsalt": "plato2", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


def draw_curves(named: Sequence[Seeds]) -> str | None:
    """A colour for each name, and a line for each of its seeds."""
    if not (named := [seeds for seeds in named if seeds.first.curves.get("losses")]):
        return None
    with rc_context(_STYLE):
        figure = Figure((9, 2.7), layout="constrained")
        training, tuning = figure.subplots(1, 2, sharex=True)
        for seeds, colour in zip(sorted(named, key=lambda seeds: seeds.name), _COLOURS, strict=False):
            for run in seeds.runs:
                losses, checks = np.array(run.curves["losses"]), run.curves["checks"]
                spans = np.array_split(np.arange(len(losses)), min(_POINTS, len(losses)))
                steps, means = zip(*((span.mean() + 1, losses[span].mean()) for span in spans), strict=True)
                training.plot(steps, means, color=colour, label=seeds.name if run is seeds.first else None)
                tuning.plot(
                    list(map(int, checks)), list(checks.values()), "o-", color=colour, markevery=1 + len(checks) // 30
                )
        training.set(title="Training loss", xlabel="step")
        tuning.set(title=f"On the tuning slice: {_CHECKS[named[0].first.settings['task']]}", xlabel="step")
        training.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        training.legend(frameon=False)
        figure.savefig(drawn := io.BytesIO(), format="svg", metadata={"Date": None})
    return _data_url("image/svg+xml", drawn)


def retrievals(seeds: Seeds) -> dict[str, list[ExampleRetrieval]]:
    """The first seed's right and wrong answers to the first task file: evenly spaced, not picked for their looks."""
    for stem in seeds.scored("R@1"):
        if (submissions := seeds.submissions(stem)) and (memes := seeds.memes):
            submission = submissions[0]
            cases, right = Reader(memes).cases(seeds.task_files[stem], 2), submission.ranks() == 1
            kinds = {f"Right on {stem}": np.flatnonzero(right), f"Wrong on {stem}": np.flatnonzero(~right)}
            return {
                heading: [
                    _retrieval(int(span[0]) + 1, cases[span[0]], submission.predicted[span[0]], memes)
                    for span in np.array_split(places, min(_EXAMPLES, len(places)))
                ]
                for heading, places in kinds.items()
                if len(places)
            }
    return {}


def _retrieval(number: int, case: Case, order: Sequence[str], memes: Catalogue) -> ExampleRetrieval:
    ranked = enumerate((memes.find(id, f"case {number}") for id in order), 1)
    shown = [
        Shown(meme.title or meme.id, thumbnail(meme, _SIDE), rank, meme.id == case.answer)
        for rank, meme in ranked
        if rank <= _MEMES or meme.id == case.answer
    ]
    *earlier, last = case.history[-_TURNS:]
    texts = [f"{turn.text} [{turn.meme.title}]" if turn.meme else turn.text for turn in earlier] + [last.text]
    speakers = ["B" if turn.speaker == last.speaker else "A" for turn in (*earlier, last)]
    return ExampleRetrieval(number, list(zip(speakers, texts, strict=True)), shown)


def thumbnail(meme: Meme, side: int) -> str | None:
    if meme.image is None:
        return None
    try:
        image = picture(meme.image, side)
    except BrokenImage:
        return None
    image.thumbnail((side, side))
    image.save(saved := io.BytesIO(), "JPEG", quality=80)
    return _data_url("image/jpeg", saved)


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
