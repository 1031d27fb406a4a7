import json
from pathlib import Path
from typing import Annotated

from typer import Option

from plato2.cli.images._library import LibraryFile
from plato2.errors import UserError


def feedback(
    library: LibraryFile,
    export: Annotated[Path | None, Option(metavar="FOLDER", help="Write it as conversations for `train`.")] = None,
    erase: Annotated[bool, Option("--erase", help="Delete it for good, with a chat's unapproved stickers.")] = False,
    chat: Annotated[str | None, Option(metavar="ID", help="Only this chat's, in place of everyone's.")] = None,
    adopt: Annotated[bool, Option("--adopt", help="Let what that chat has taught apply in every chat.")] = False,
    keep_days: Annotated[
        int | None, Option(min=0, max=36500, help="How long messages are kept; 0 is for good.")
    ] = None,
) -> None:
    """Count, export or erase what a library has learnt from use."""
    from plato2.chat import Chat
    from plato2.chat.learning.export import export_feedback
    from plato2.library import Library

    if adopt and chat is None:
        raise UserError("--adopt needs --chat ID")
    with Library.load(library) as opened:
        chats, tables = Chat(opened).chats, opened.chat_view().feedback
        if keep_days is not None:
            tables.set_keep_days(keep_days)
        chats.expire()
        counts = tables.counts() if chat is None else chats.get(chat).counts
        if export:
            export_feedback(opened, export, chat)
        if chat is not None and adopt:
            chats.adopt(chat)
        if chat is not None and erase:
            chats.erase(chat)
        elif erase:
            with tables.transaction():
                tables.erase()
    print(json.dumps(counts))
