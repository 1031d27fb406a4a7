from pathlib import Path
from typing import Annotated

import typer

from plato2.cli._arguments import printable


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Finished run folders. The others are compared with the first.")],
    data: Annotated[
        Path | None, typer.Option(help="Their data. Only runs with no cases/ folder need it, for their intervals.")
    ] = None,
) -> None:
    """Set runs side by side, with the settings that differ and paired intervals."""
    from plato2.experiments import compare

    print(*map(printable, compare.compare(runs, data)), sep="\n")
