from pathlib import Path
from typing import Annotated

import typer

from plato2.cli._arguments import Overrides


def predict(
    model: Annotated[Path, typer.Argument(help="A model folder of Task 1, 2 or 3.")],
    task_file: Annotated[Path, typer.Argument(help="The cases to answer, in MOD's layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the submission.")],
    overrides: Overrides = None,
) -> None:
    """Answer a task file, in the official submission layout."""
    from plato2.experiments import predict

    predict.predict(model, task_file, output, overrides or [])
