import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def ocr(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    script: Annotated[str | None, typer.Option(help="Read another script: korean, cyrillic, arabic, thai…")] = None,
) -> None:
    """Read the text in images: one JSON line for each."""
    from plato2.cli.images._images import report_each
    from plato2.images.folders import printable
    from plato2.memes.meme import title_of
    from plato2.ocr.reader import Ocr
    from plato2.ocr.reading import unread_text

    reader, unread = Ocr(script=script), []

    def read(path: Path) -> dict[str, str]:
        if (reading := reader.read(path)).unread:
            unread.append(path)
        return {"title": title_of(path.name), "text": reading.text}

    report_each(paths, output, "Reading", read)
    if unread:
        log.warning("%s", unread_text(len(unread), printable(unread[0]), "--script"))
