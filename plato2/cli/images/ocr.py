from pathlib import Path
from typing import Annotated

import typer


def ocr(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    script: Annotated[str | None, typer.Option(help="Read another script: korean, cyrillic, arabic, thai…")] = None,
) -> None:
    """Read the text in images: one JSON line for each."""
    from plato2.cli.images._images import report_each
    from plato2.memes.meme import title_of
    from plato2.ocr.reader import Ocr

    reader = Ocr(script=script)
    report_each(paths, output, "Reading", lambda path: {"title": title_of(path.name), "text": reader.read(path).text})
