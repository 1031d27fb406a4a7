import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def export(
    model: Annotated[str, typer.Argument(help="A ranker, an emotion classifier, or a sentence encoder's name.")],
    out: Annotated[Path, typer.Argument(help="The new model folder.")],
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise the matrices: quicker, and slightly less exact.")
    ] = False,
    recipe: Annotated[Path | None, typer.Option(help="The recipe file to run, if the model needs its code.")] = None,
) -> None:
    """Make a model folder that runs on ONNX Runtime, without Paddle."""
    from plato2.export import export

    export(model, out, int8, recipe)
    log.info("Exported to %s, and checked against the original", out)
