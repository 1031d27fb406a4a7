import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plato2.cli.images._library import LibraryFile

log = logging.getLogger(__name__)


def learn(
    library: LibraryFile,
    data: Annotated[Path, Argument(help="JSON Lines, a Telegram, WhatsApp or Discord export, or MOD.", readable=False)],
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the conversations, turns and memes.")] = False,
    chat: Annotated[
        str | None, Option(metavar="ID", help="Teach this chat alone, and keep its stickers to it.")
    ] = None,
) -> None:
    """Teach a library which memes suit which turns, from past conversations."""
    from plato2.chat.learning import from_logs
    from plato2.chat.options import checked_chat
    from plato2.dialogue.sources import ChatExport, open_source
    from plato2.library import Library

    id, source = checked_chat(chat), open_source(data)
    if isinstance(source, ChatExport) and not dry_run:
        source.export.require_stickers()
    conversations = source.conversations()
    counts = from_logs.count_messages(conversations)
    if not dry_run:
        with Library.load(library, create=isinstance(source, ChatExport)) as opened:  # an export brings its stickers
            log.info("%s: learnt %d new uses", library, from_logs.learn(opened, source, conversations, id))
    print(json.dumps(counts))
