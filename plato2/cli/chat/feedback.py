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
    from plato2.chat.feedback_export import export_feedback
    from plato2.library import Library
    from plato2.library.store.feedback_queries import FeedbackTables

    with Library.load(library) as opened:
        tables = FeedbackTables(opened._store)
        counts = tables.counts()
        if export:
            export_feedback(opened._store, export)
        if erase:
            with opened._store.transaction():
                tables.erase()
    print(json.dumps(counts))
