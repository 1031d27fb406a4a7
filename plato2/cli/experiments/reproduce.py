import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from plato2.cli._arguments import Overrides


def reproduce(
    profile: Annotated[str, Argument(help="cpu, for a laptop, or paper, for the papers' own settings.")],
    data: Annotated[Path, Argument(help="A folder of dialogues, image labels or annotations.")],
    out: Annotated[Path, Argument(help="For the runs and the report. Run the same command again to resume.")],
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, Option(metavar="RUNS", help="Just these runs, such as task2,task2-unseen.")
    ] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="How many seeds to train each run with.")] = 1,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, with rough time and disk, and stop.")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Train nothing; report the finished runs.")] = False,
) -> None:
    """Make every table of the two papers that the data allows, beside the published figures.

    A setting goes to every recipe that has its key, or with a prefix to one: task2.backbone=FOLDER.
    """
    from plato2.experiments import reproduce
    from plato2.experiments.plan import make_plan

    names = [name for listed in only or [] for name in listed.casefold().replace(",", " ").split()]
    plan = make_plan(profile, data, out, overrides or [], names, seeds)
    if dry_run:
        print(*reproduce.dry_run(plan), sep="\n")
        return
    failed = reproduce.reproduce(plan, report_only)
    print(out / "report.md", out / "report.html", sep="\n")
    if failed:
        logging.getLogger(__name__).error("Failed: %s. The report has the causes, and the rest", ", ".join(failed))
        raise Exit(1)
