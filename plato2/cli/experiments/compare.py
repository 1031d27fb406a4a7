from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from plato2.cli._arguments import printable


def compare(
    systems: Annotated[
        list[Path], Argument(help="Run folders and files of predictions. The others are compared with the first.")
    ],
    data: Annotated[
        Path | None, Option(help="The data, for its pictures, or a task file with the answers that no run has kept.")
    ] = None,
    format: Annotated[
        Literal["text", "markdown", "latex", "csv", "html"], Option(help="html adds breakdowns and the cases.")
    ] = "text",
    sets: Annotated[list[str] | None, Option("--set", help="Only this set of cases. May be repeated.")] = None,
    metrics: Annotated[list[str] | None, Option("--metric", help="Only this metric. May be repeated.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A file to write in place of printing.")] = None,
) -> None:
    """Set systems side by side, each with its seeds, and test their differences."""
    from plato2.errors import UserError
    from plato2.experiments import compare
    from plato2.experiments.compare.formats import FORMATS
    from plato2.storage.files import write_text

    if output and output.suffix.lower() == ".json":
        raise UserError(f"{output}: a comparison is no JSON, and could replace predictions; choose another name")
    text = FORMATS[format](compare.compare(systems, data, sets or [], metrics or []))
    if output:
        write_text(output, text.encode(errors="replace").decode())
    else:
        print(*map(printable, text.splitlines()), sep="\n")
