"""Carrying out a plan, or saying what that would take."""

import gc
import logging
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from plato2.errors import UserError
from plato2.experiments.cost import estimate
from plato2.experiments.launch import train_on_fleet
from plato2.experiments.plan import Plan, by_reason
from plato2.experiments.report import duration, write_report
from plato2.experiments.run import is_finished
from plato2.storage.files import write_text

log = logging.getLogger(__name__)


def reproduce(plan: Plan, report_only: bool = False) -> dict[str, str]:
    """Train what is not finished, and report what is. Gives the cause of each failure, by the run's folder name."""
    if not plan.runs and not any(map(is_finished, plan.out.glob("runs/*"))):
        reasons = ". ".join(f"{names}: {reason}" for names, reason in by_reason(plan.skipped))
        raise UserError(f"{plan.data}: nothing can be run. {reasons}")
    for line in _remarks(plan):
        log.info("%s", line)
    failed = {}
    for number, run in enumerate([] if report_only else plan.runs, 1):
        log.info("Run %d of %d: %s", number, len(plan.runs), run.folder.name)
        try:
            (run.folder / "error.log").unlink(missing_ok=True)
            train_on_fleet(run.conf, plan.data, run.folder, run.overrides)
        except Exception as error:  # whatever stops one run, the others may still succeed
            failed[run.folder.name] = _cause(error, run.folder)
            log.error("%s failed: %s", run.folder.name, failed[run.folder.name])
        gc.collect()  # Paddle's layers hold cycles, and the next run needs their memory
    write_report(plan, failed)
    return failed


def _cause(error: Exception, folder: Path) -> str:
    """On one line. An error that is not the user's to mend also leaves its traceback."""
    if isinstance(error, UserError | OSError):
        return " ".join(str(error).split())
    with suppress(OSError):
        write_text(folder / "error.log", "".join(traceback.format_exception(error)))
    return f"{textwrap.shorten(repr(error), 300)}; see {folder / 'error.log'}"


def dry_run(plan: Plan) -> Iterator[str]:
    costs = {run.folder: estimate(run) for run in plan.runs if not is_finished(run.folder)}
    if plan.runs:
        yield f"{'run':<22}{'time':>9}{'disk':>11}  settings"
    for run in plan.runs:
        cost = costs.get(run.folder)
        time, disk = (duration(cost.seconds), decimal(int(cost.kept))) if cost else ("finished", "")
        yield f"{run.folder.name:<22}{time:>9}{disk:>11}  {' '.join([run.conf, *run.overrides])}"
    if costs:
        seconds, kept, passing = zip(*costs.values(), strict=True)
        total = f"{'in all':<22}{duration(sum(seconds)):>9}{decimal(int(sum(kept))):>11}"
        yield total + (f"  and up to {decimal(int(max(passing)))} of checkpoints meanwhile" if any(passing) else "")
        yield "\nThese are rough figures for recent processors; an old one takes several times as long."
        yield "They leave out downloads and the OCR of the dialogues' memes."
    yield from _remarks(plan)


def _remarks(plan: Plan) -> list[str]:
    return [*plan.notes, *(f"Not running {names}: {reason}" for names, reason in by_reason(plan.skipped))]
