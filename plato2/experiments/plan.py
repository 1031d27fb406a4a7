"""The runs behind the papers' tables: which of them the data allows, and with what settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from plato2.config import override, setting_keys
from plato2.errors import UserError, did_you_mean
from plato2.experiments.data_summary import DataSummary
from plato2.experiments.recipes import load_experiment

PROFILES = ("cpu", "paper")
WITHHELD = 20  # memes, in the paper's ablation

# Runs that differ from `task2` in one setting. Where that has the same value already, `task2` stands for the run.
VARIANTS = {
    **{f"task2-{value}": ("interaction", value) for value in ("full", "shared", "dual", "funnel")},
    **{f"task2-{value}": ("meme_input", value) for value in ("text", "picture", "both")},
}
# Each run's task, and the settings that make it what it is, which no override changes.
RUNS: dict[str, tuple[str, list[str]]] = {
    "task1": ("task1", ["context_memes=false"]),
    "task1-memes": ("task1", ["context_memes=true"]),
    "task2": ("task2", ["withhold=0"]),
    "task2-unseen": ("task2", []),
    **{name: ("task2", ["withhold=0", f"{key}={value}"]) for name, (key, value) in VARIANTS.items()},
    "task3": ("task3", []),
    "task3-base": ("task3", ["emotion_flow=false", "description_prediction=false"]),
    "task3-ef": ("task3", ["emotion_flow=true", "description_prediction=false"]),
    "recognition": ("recognition", []),
    "search": ("search", []),
}
_TASKS = list(dict.fromkeys(task for task, _ in RUNS.values()))


@dataclass(frozen=True)
class Run:
    name: str
    task: str
    conf: str
    overrides: list[str]
    settings: Any  # the recipe's own
    summary: DataSummary
    folder: Path


@dataclass
class Plan:
    profile: str
    data: Path
    out: Path
    runs: list[Run] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # why, by name
    notes: list[str] = field(default_factory=list)


def by_reason(reasons: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each reason once, after the names that share it."""
    return [
        (", ".join(name for name in reasons if reasons[name] == reason), reason)
        for reason in dict.fromkeys(reasons.values())
    ]


def make_plan(profile: str, data: Path, out: Path, overrides: Sequence[str], only: Sequence[str], seeds: int) -> Plan:
    """Every run's settings are checked here, so that a mistake shows before hours of training."""
    if profile not in PROFILES:
        raise UserError(f"unknown profile {profile}; {did_you_mean(profile, PROFILES)}")
    if not data.is_dir():
        raise UserError(f"{data}: no such folder")
    if unknown := [name for name in only if name not in RUNS]:
        raise UserError(f"--only {unknown[0]}: no such run; {did_you_mean(unknown[0], RUNS)}")
    given, summary_in = route(overrides), cache(partial(DataSummary, data))
    plan = Plan(profile, data, out)
    main = load_experiment(f"{profile}/task2", ["backbone=none", *given["task2"]]).settings
    same_as_main = {name for name, (key, value) in VARIANTS.items() if getattr(main, key) == value}
    only = ["task2" if name in same_as_main else name for name in only]
    for name, (task, fixed) in RUNS.items():
        if name in same_as_main:
            continue
        conf, changes = f"{profile}/{task}", [*given[task], *fixed]
        values = override({}, changes)
        no_backbone = profile == "paper" and "backbone" in _settings_of(task) and not values.get("backbone")
        settings: Any = load_experiment(conf, [*changes, "backbone=none"] if no_backbone else changes).settings
        summary = summary_in(getattr(settings, "language", "auto"))
        reason = summary.lack(task) or _lack_for_ablation(name, summary)
        if not reason and only and name not in only:
            reason = "left out by --only"
        if not reason and no_backbone:
            reason = f"no backbone was given; add {task}.backbone=FOLDER, a converted PLATO-2 (see docs/plato2.md)"
        if not reason and name == "task2-unseen":
            reason = _lack_for_unseen(summary, settings.withhold)
        if reason:
            plan.skipped[name] = reason
            continue
        if name == "task2-unseen" and not settings.withhold:
            changes.append(f"withhold={(count := _to_withhold(summary))}")
            if count < WITHHELD:
                few = f"as only {summary.memes} are in use"
                plan.notes.append(f"{name} withholds {count} memes, not the paper's {WITHHELD}, {few}")
        for seed in range(settings.seed, settings.seed + seeds):
            seeded, folder = [*changes, f"seed={seed}"], out / "runs" / f"{name}-seed{seed}"
            plan.runs.append(Run(name, task, conf, seeded, load_experiment(conf, seeded).settings, summary, folder))
    plan.runs.sort(key=lambda run: run.settings.seed)  # a whole report first, and then the further seeds
    return plan


def route(overrides: Sequence[str]) -> dict[str, list[str]]:
    """Each task's overrides: all whose key it has, and after them, so that they win, those under its own name."""
    shared: dict[str, list[str]] = {task: [] for task in _TASKS}
    aimed: dict[str, list[str]] = {task: [] for task in _TASKS}
    for item in overrides:
        override({}, [item])
        key = item.partition("=")[0].strip()
        prefix, _, rest = key.partition(".")
        if prefix in aimed and rest in _settings_of(prefix):
            aimed[prefix].append(item.partition(".")[2])
        elif takers := [task for task in _TASKS if key in _settings_of(task)]:
            for task in takers:
                shared[task].append(item)
        else:
            raise UserError(f"{item}: no recipe has the setting {key}; {_correction(key)}")
    return {task: shared[task] + aimed[task] for task in _TASKS}


@cache
def _settings_of(task: str) -> set[str]:
    return set(setting_keys(import_module(f"plato2.tasks.{task}").Settings))


def _correction(key: str) -> str:
    known = {f"{task}.{name}" for task in _TASKS for name in _settings_of(task)}
    known |= {name for task in _TASKS for name in _settings_of(task)}
    guess = did_you_mean(f"train.{key}" if f"train.{key}" in known else key, known)
    return guess if guess.endswith("?") else "see the files in conf/ for the keys"


def _lack_for_ablation(name: str, summary: DataSummary) -> str | None:
    if name == "task1-memes" and not summary.memes:
        return "the dialogues have no memes"
    if name in ("task2-picture", "task2-both") and not summary.has_images:
        return "the memes have no images"
    return None


def _to_withhold(summary: DataSummary) -> int:
    """They come from the commoner half, so more than a quarter of all would leave little to train on."""
    return min(WITHHELD, summary.memes // 4)


def _lack_for_unseen(summary: DataSummary, asked: int) -> str | None:
    if not summary.has_answers(2):
        return "the data has no Task 2 file with answers, on which to compare the two runs"
    return None if asked or _to_withhold(summary) else f"only {summary.memes} memes are in use, too few to withhold one"
