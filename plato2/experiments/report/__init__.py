"""The report of `plato2 reproduce`, as Markdown and as one HTML file. It is made from the run folders alone."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from plato2.errors import UserError
from plato2.experiments.plan import RUNS, VARIANTS, Plan, by_reason
from plato2.experiments.report.ablations import own_sections
from plato2.experiments.report.dialogue_tasks import dialogue_sections
from plato2.experiments.report.image_tasks import image_sections
from plato2.experiments.report.outside import read_outside
from plato2.experiments.report.parts import named, p_value
from plato2.experiments.report.ratings import RATINGS, ratings_section
from plato2.experiments.report.results import Finished, Seeds, read_results
from plato2.experiments.run import is_finished
from plato2.storage.files import write_text


def write_report(plan: Plan, failed: Mapping[str, str]) -> None:
    """Of every finished run in the plan's folder, be it from this command or an earlier one."""
    results, left_out = read_results(plan.data, plan.out)
    runs = [run for seeds in results.values() for run in seeds.runs]
    outside = {}
    for path in sorted(plan.out.glob("baselines/[!.]*")):
        name = f"baselines/{path.name.removesuffix('.json')}"
        try:
            outside[name] = Seeds(name, None, [read_outside(path, results.values(), plan.data)])
        except UserError as error:
            left_out[name] = str(error)
    sections = [*dialogue_sections(results), *image_sections(results), *own_sections(results | outside)]
    missing = _missing(plan, results, failed, left_out)
    if (plan.out / RATINGS).exists():
        try:
            sections.insert(int("task1" in results), ratings_section(plan.out / RATINGS))
        except UserError as error:
            missing.append(("human ratings", f"{error}; write it again with `plato2 rate score`"))
    values = {
        "profile": plan.profile,
        "data": plan.data.resolve().name,
        "sections": sections,
        "failed": failed,
        "missing": missing,
        "notes": plan.notes if "task2-unseen" in results else [],
        "runs": runs,
        "several_seeds": len(runs) > len(results),
        "submissions": [file.relative_to(plan.out).as_posix() for run in runs for file in _unscored(run)],
        "versions": sorted({f"{name} {version}" for run in runs for name, version in run.record["versions"].items()}),
    }
    for name in ("report.md", "report.html"):
        write_text(plan.out / name, render(name, **values))


def render(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader("plato2.experiments"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    as_yaml = partial(yaml.safe_dump, allow_unicode=True, sort_keys=False)
    templates.filters |= {"duration": duration, "text": markdown_text, "yaml": as_yaml, "named": named, "p": p_value}
    # JSON may carry half of a surrogate pair, which UTF-8 may not.
    return templates.get_template(template).render(values).encode(errors="replace").decode()


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(1, seconds):.0f} s"


def _missing(
    plan: Plan, results: Mapping[str, Seeds], failed: Mapping[str, str], left_out: Mapping[str, str]
) -> list[tuple[str, str]]:
    """The runs that have no figures in the report, by the reason."""
    reasons = {name: reason for name, reason in plan.skipped.items() if name not in results}
    waiting = [run.folder.name for run in plan.runs if not is_finished(run.folder) and run.folder.name not in failed]
    reasons |= dict.fromkeys(waiting, "not finished yet")
    reasons |= {name: f"finished but left out, as {reason}" for name, reason in left_out.items()}
    for name, (task, _) in RUNS.items():
        if name in results and task not in results and task != "task3" and name not in VARIANTS:
            reasons[name] = f"finished, but its table also needs {task}"
    return by_reason(reasons)


def _unscored(run: Finished) -> list[Path]:
    """Its submissions for task files that have no answers."""
    files = sorted(run.folder.glob("predictions/*.json"))
    return [file for file in files if run.metrics.get(file.stem, {}).keys() <= {"cases"}]


def markdown_text(value: object) -> str:
    """On one line, and with no sign that Markdown would act on. An underscore within a word is none."""
    return re.sub(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split()))
