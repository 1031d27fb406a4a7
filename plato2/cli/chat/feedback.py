import json
from pathlib import Path
from typing import Annotated

from typer import Option

from plato2.cli.images._library import LibraryFile


def feedback(
    library: LibraryFile,
    export: Annotated[Path | None, Option(metavar="FOLDER", help="Write it as conversations for `train`.")] = None,
    erase: Annotated[bool, Option("--erase", help="Delete all of it, for good. The memes stay.")] = False,
) -> None:
    """Count, export or erase what a library has learnt from use."""
    from plato2.chat.learning.export import export_feedback
    from plato2.library import Library

    with Library.load(library) as opened:
        view = opened.chat_view()
        counts = view.feedback.counts()
        if export:
            export_feedback(view, export)
        if erase:
            with view.transaction():
                view.feedback.erase()
    print(json.dumps(counts))
