"""Tables that change one setting at a time, and those of a user's own runs."""

from collections.abc import Iterator, Mapping

from plato2.experiments.plan import RUNS, VARIANTS
from plato2.experiments.report.comparison import comparison_table, confounds, figure_sets
from plato2.experiments.report.errors import breakdowns, wins
from plato2.experiments.report.parts import Section, Table
from plato2.experiments.report.results import Seeds
from plato2.training.case_scores import NETWORK

Results = Mapping[str, Seeds]

_CHANCE = "A difference whose interval takes in 0 may be chance."
_OF_TASK2 = {
    "interaction": (
        "How the dialogue and the meme meet",
        "With “full”, the paper's cross-encoder, each reads the other. With “shared”, only the meme reads the "
        "dialogue. With “dual”, neither does, and their two vectors are compared. “funnel” is “dual” with only the "
        "last turn in the upper half of the layers.",
    ),
    "meme_input": ("A meme as text or as a picture", "The paper gives the network a meme's title and text alone."),
}


def context_table(results: Results) -> Iterator[Table]:
    if "task1" in results and "task1-memes" in results:
        runs = {"Without": results["task1"], "With memes": results["task1-memes"]}
        note = f"The paper leaves memes out. Here a meme's title and text follow the text of its turn. {_CHANCE}"
        yield comparison_table("Memes in the context", runs, note + confounds(list(runs.values()), ["context_memes"]))


def retrieval_tables(results: Results) -> Iterator[Table]:
    """Of the network alone, as the prior and the other evidence are the same for every variant and would blur it."""
    for key, (title, note) in _OF_TASK2.items():
        main = results.get("task2")
        runs = {
            value: seeds
            for name, (changed, value) in VARIANTS.items()
            if changed == key
            if (seeds := main if main and main.first.settings.get(key, "text") == value else results.get(name))
        }
        if len(runs) > 1:
            note = f"{note} {_CHANCE}{confounds(list(runs.values()), [key])}"
            if places := [place for place in figure_sets(runs) if NETWORK in place]:
                yield comparison_table(title, runs, note, places)


def own_sections(results: Results) -> Iterator[Section]:
    """Runs and predictions that a user put beside ours, each against the main run of its task."""
    own = {name: seeds for name, seeds in results.items() if name not in RUNS}
    section = Section("own", "Your own runs", [], has_headline=False)
    for task in dict.fromkeys(seeds.first.settings["task"] for seeds in own.values()):
        runs = {task: results[task]} if task in results else {}
        runs |= {name: seeds for name, seeds in own.items() if seeds.first.settings["task"] == task}
        (first, reference), *others = runs.items()
        trained = [(name, seeds) for name, seeds in others if seeds.first.is_trained and reference.first.is_trained]
        notes = [f"{name} differs from {first} in {_changes(seeds, reference)}." for name, seeds in trained]
        if (table := comparison_table(f"Your runs of {task}", runs, " ".join(notes + [_CHANCE] * bool(others)))).groups:
            section.tables += [table, *breakdowns(runs)]
            section.wins += wins(runs)
    if section.tables:
        yield section


def _changes(seeds: Seeds, reference: Seeds) -> str:
    choices = seeds.first.choices
    changed = seeds.first.differences(reference.first)
    return ", ".join(f"{key}={choices[key]}" if key in choices else key for key in changed) or "no setting"
