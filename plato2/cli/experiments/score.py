from pathlib import Path
from typing import Annotated

import typer

from plato2.cli._arguments import print_json


def score(
    predictions: Annotated[Path, typer.Argument(help="A submission, as `plato2 predict` writes it.")],
    task_file: Annotated[Path, typer.Argument(help="The same cases, with their true answers.")],
    train: Annotated[
        Path | None,
        typer.Option(help="Training dialogues, which tell popular and unseen memes; by default those near TASK_FILE."),
    ] = None,
) -> None:
    """Print a submission's official metrics."""
    from plato2.experiments import score

    print_json(score.score(predictions, task_file, train))
