"""The first paper's tables: responses, retrieval and emotion, with their ablations."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from plato2.experiments.plan import WITHHELD
from plato2.experiments.report import published
from plato2.experiments.report.ablations import Results, context_table, retrieval_tables
from plato2.experiments.report.cases import by_case, case_cells, chance_cells, corrected, gain, recorded_cells
from plato2.experiments.report.comparison import baseline_rows, confounds
from plato2.experiments.report.errors import breakdowns
from plato2.experiments.report.figures import draw_curves, retrievals
from plato2.experiments.report.parts import Confusion, Estimate, Group, Row, Section, Table
from plato2.experiments.report.published import EMOTION, GENERATION, RETRIEVAL
from plato2.experiments.report.results import Seeds
from plato2.memes.catalogue import id_key
from plato2.metrics.classification import confusion
from plato2.metrics.ranking import retrieval_scores
from plato2.training.case_scores import CATALOGUE, NETWORK, UNSEEN


def dialogue_sections(results: Results) -> Iterator[Section]:
    if runs := [results[name] for name in ("task1", "task1-memes") if name in results and "task1" in results]:
        tables = [_responses(runs[0]), *context_table(results), *breakdowns({"Ours": runs[0]})]
        yield Section("task1", "Task 1: writing the response", tables, draw_curves(runs))
    runs, variants = (
        [results[name] for name in ("task2", "task2-unseen") if name in results],
        [*retrieval_tables(results)],
    )
    if runs or variants:
        section = Section("task2", "Task 2: retrieving the meme", variants, draw_curves(runs), has_headline=False)
        if main := results.get("task2"):
            section.tables = [_retrieval(main), *_unseen(main, results.get("task2-unseen")), *variants, *_usage(main)]
            section.tables += breakdowns({"Ours": main})
            section.retrievals, section.has_headline = retrievals(main), True
        yield section
    if runs := [results[name] for name in ("task3-base", "task3-ef", "task3") if name in results]:
        section = Section("task3", "Task 3: naming the emotion", [], draw_curves(runs))
        if main := results.get("task3"):
            section.tables, section.confusion = [_emotions(main)], _confusion(main)
        if [seeds.name for seeds in runs] != ["task3"]:
            section.tables.append(_emotion_ablation(runs))
        section.tables += breakdowns({"Ours": main}) if main else []
        yield section


def _group(seeds: Seeds, rows: list[Row], *place: str) -> Group:
    return Group(", ".join(place), rows, f"{seeds.case_count(*place):,} cases", among=seeds.among(*place))


def _responses(seeds: Seeds) -> Table:
    groups = [
        _group(seeds, [Row("Ours", recorded_cells(seeds, stem)), *baseline_rows(seeds, stem)], stem)
        for stem in seeds.scored("BLEU-2")
    ]
    groups.append(published.dialogue_group(published.TASK1, GENERATION, seeds, on_test=True))
    note = (
        "DIST falls as cases are added, so it compares only within one file. People's ratings decided this task. "
        "To add yours, collect them with “plato2 rate”, and keep their scores as ratings.json beside this report."
    )
    return Table("Responses", GENERATION, groups, note, digits=2)


def _on_unseen_memes(seeds: Seeds, stem: str) -> Iterator[Row]:
    """Of the cases whose meme training never saw, if there are any."""
    if cases := min(scores.get(UNSEEN, {}).get("cases", 0) for scores in seeds.scores(stem)):
        yield Row(f"Ours on new memes ({cases:,})", recorded_cells(seeds, stem, UNSEEN), "part")


def _retrieval(seeds: Seeds) -> Table:
    groups = []
    for stem in seeds.scored("R@1"):
        rows = [
            Row("Ours", recorded_cells(seeds, stem)),
            Row("Network alone", recorded_cells(seeds, stem, NETWORK), "part"),
            *baseline_rows(seeds, stem),
        ]
        if submissions := seeds.submissions(stem):
            rows.append(Row("Chance", chance_cells(submissions[0].candidates), "baseline"))
        groups.append(_group(seeds, [*rows, *_on_unseen_memes(seeds, stem)], stem))
        if seeds.has(stem, CATALOGUE):
            rows = [Row("Ours", recorded_cells(seeds, stem, CATALOGUE)), *baseline_rows(seeds, stem, CATALOGUE)]
            groups.append(_group(seeds, rows, stem, CATALOGUE))
    groups.append(published.dialogue_group(published.TASK2, RETRIEVAL, seeds, on_test=True))
    note = (
        "Popularity ranks the candidates by how often training used them. In a set named “popular” the wrong "
        "candidates are drawn by that frequency too, so that only their fit can tell. The network alone goes without "
        "the prior and the other evidence. A new meme is an answer that training never saw. MAP is uncut, as in the "
        "paper; MAP@5 is the official scorer's default."
    )
    return Table("Retrieval", RETRIEVAL, groups, note)


def _unseen(seen: Seeds, unseen: Seeds | None) -> Iterator[Table]:
    if unseen is None:
        return
    withheld, groups = set(map(id_key, unseen.first.metrics.get("withheld", []))), []
    for stem in seen.scored("R@1"):
        for within, part in (("", "whole model"), ("network", "network alone")):
            pair = [seeds.submissions(stem, within) for seeds in (seen, unseen)]
            if not all(pair) or pair[0][0].questions != pair[1][0].questions:
                continue
            if not any(asked := [id_key(answer) in withheld for answer in pair[0][0].answers]):
                continue
            before, after = (by_case([one.ranks()[asked] for one in each], retrieval_scores) for each in pair)
            kept = {name: Estimate(100 * after[name].mean() / had.mean()) for name, had in before.items() if had.any()}
            rows = [
                Row("Trained with them", case_cells(before), "part"),
                Row("Trained without", case_cells(after)),
                Row("Chance", chance_cells(list(compress(pair[0][0].candidates, asked))), "baseline"),
                Row("Share kept", kept, "derived"),
            ]
            groups.append(Group(f"{stem}, {part}", rows, f"{sum(asked):,} cases", among=seen.among(stem)))
    note = f"{len(withheld)} memes were kept out of training, as answers, wrong candidates and context. "
    if len(withheld) != WITHHELD:
        note += f"The paper kept out {WITHHELD}. "
    note += "Both models are scored on the cases whose answer is one of them"
    note += "." if groups else ", and no task file has such a case."
    groups.append(published.dialogue_group(published.UNSEEN, RETRIEVAL, unseen))
    yield Table("Memes unseen in training", RETRIEVAL, groups, note + confounds([seen, unseen], ["withhold"]))


def _usage(seeds: Seeds) -> Iterator[Table]:
    if usage := seeds.first.metrics.get("usage"):
        rows = [
            Row("Ours", seeds.cells("usage")),
            Row("Network alone", seeds.cells("usage", "network alone"), "part"),
            Row("The turn's length and position", seeds.cells("usage", "length and position"), "baseline"),
        ]
        group = Group("validation", rows, f"{usage['turns']:,} turns")
        yield Table("Whether to send a meme at all", ["AUC"], [group], "Chance is 50. The paper has no such measure.")


def _emotions(seeds: Seeds) -> Table:
    groups = []
    for stem in seeds.scored("accuracy@1"):
        rows = [Row("Ours", recorded_cells(seeds, stem)), *baseline_rows(seeds, stem), *_on_unseen_memes(seeds, stem)]
        groups.append(_group(seeds, rows, stem))
    groups.append(published.dialogue_group(published.TASK3, EMOTION, seeds, on_test=True))
    return Table("Emotions", EMOTION, groups)


def _emotion_ablation(runs: Sequence[Seeds]) -> Table:
    switches = {"emotion_flow": "+ EF", "description_prediction": "+ EDP"}
    labels = [" ".join(sign for key, sign in switches.items() if one.first.settings[key]) or "Base" for one in runs]
    groups = []
    for stem in runs[0].scored("accuracy@1"):
        if not all(stem in seeds.scored("accuracy@1") for seeds in runs):
            continue
        rows = [
            Row(label, recorded_cells(seeds, stem), "ours" if seeds is runs[-1] else "part")
            for label, seeds in zip(labels, runs, strict=True)
        ]
        for label, after, earlier, before in zip(labels[1:], runs[1:], labels, runs, strict=False):
            if cells := gain(after, before, [stem], EMOTION):
                rows.append(Row(f"Gain from {label.removeprefix(earlier).strip(' +')}", cells, "derived"))
        groups.append(_group(runs[0], corrected(rows), stem))
    groups.append(published.dialogue_group(published.EMOTION_ABLATION, EMOTION, runs[-1]))
    note = (
        "Emotion flow (EF) gives the model the earlier turns' emotions. Emotion description prediction (EDP) has it "
        "spell out the last one. A gain whose interval takes in 0 may be chance."
    )
    return Table("What EF and EDP add", EMOTION, groups, note + confounds(runs, list(switches)))


def _confusion(seeds: Seeds) -> Confusion | None:
    """On the first task file with answers, and with the commonest emotion first."""
    for stem in seeds.scored("accuracy@1"):
        if (submissions := seeds.submissions(stem)) and seeds.summary.mod and (names := seeds.summary.mod.emotions):
            number = {id_key(id): place for place, id in enumerate(names)}
            truth = np.array([number[id_key(id)] for one in submissions for id in one.answers])
            named = np.array([number[id_key(ids[0])] for one in submissions for ids in one.predicted])
            counts = confusion(truth, named, len(names))
            order = [n for n in np.argsort(-counts.sum(axis=1), kind="stable") if counts[n].any() or counts[:, n].any()]
            labels = [list(names.values())[n] for n in order]
            return Confusion(f"Confusion on {stem}", labels, counts[np.ix_(order, order)].tolist())
    return None
