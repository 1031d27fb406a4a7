from pathlib import Path
from typing import Annotated

import typer


def recognize(
    model: Annotated[str, typer.Argument(help="A folder from `plato2 train cpu/recognition`, or `builtin`.")],
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    ratio: Annotated[float | None, typer.Option(help="How many non-memes you expect for each meme.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The least score for a meme or a sticker.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help='With `builtin`, a label of your own, such as "a screenshot of a tweet". Repeat it.'),
    ] = None,
) -> None:
    """Say whether images are memes, stickers or neither: one JSON line for each."""
    from plato2.cli.images._images import report_each
    from plato2.recognizer import Recognizer

    recognizer = Recognizer.load(model, ratio=ratio, threshold=threshold, labels=label or None)

    def examine(path: Path) -> dict[str, object]:
        found = recognizer.recognize(path)
        return {"label": found.label, "scores": {name: round(score, 4) for name, score in found.scores.items()}}

    report_each(paths, output, "Recognising", examine)
