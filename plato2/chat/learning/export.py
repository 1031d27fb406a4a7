"""Writing what a library has learnt as a folder that `plato2 train` takes."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from plato2.chat.learning.recording import Rated
from plato2.dialogue.messages import SENDER
from plato2.errors import UserError
from plato2.library import Entry, Filter, Library
from plato2.library.chat_view import ChatView
from plato2.storage.files import atomic
from plato2.storage.tables import write_rows

log = logging.getLogger(__name__)


def export_feedback(library: Library, folder: Path, chat: str | None = None) -> None:
    """Writes conversations.jsonl, the rated memes in images/, and their words in memes.csv.

    For one chat, the stickers that it collected are among the images too.
    """
    if folder.exists():
        raise UserError(f"{folder}: already exists; name a new folder")
    view, exported = library.chat_view(), dict[int, Entry | None]()
    with atomic(folder) as scratch:
        (scratch / "images").mkdir(parents=True)
        with (scratch / "conversations.jsonl").open("w", encoding="utf-8") as file:
            for stored, events in view.feedback.conversations(chat):
                turns, ratings, _ = Rated.restored(stored, events)
                # Memes that nobody rated are left out, or a ranker would learn the bot's own guesses.
                messages: list[dict[str, Any]] = [
                    {"role": SENDER if turn.speaker == SENDER else "user", "name": turn.speaker, "content": turn.text}
                    for turn in turns
                ]
                for position, row, rating, _ in ratings:
                    if row not in exported:
                        exported[row] = _copy(view, row, scratch / "images")
                    if entry := exported[row]:
                        messages[position]["meme" if rating > 0 else "unsuited_meme"] = _file_name(entry)
                file.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")
        for row in set(view.rows(library.ids(Filter(chat=chat))).values() if chat else ()) - exported.keys():
            exported[row] = _copy(view, row, scratch / "images")
        with (scratch / "memes.csv").open("w", encoding="utf-8", newline="") as file:
            lines = (
                [_file_name(entry), entry.title, entry.text, entry.description, ", ".join(entry.tags)]
                for entry in filter(None, exported.values())
            )
            write_rows(file, ["id", "title", "text", "description", "tags"], lines)


def _copy(view: ChatView, row: int, folder: Path) -> Entry | None:
    [entry] = view.entries([row], media=False)
    if entry.removed:
        return None
    if not Path(str(entry.image)).is_file():
        log.warning("%s: is gone, so its uses are left out", entry.image)
        return None
    shutil.copyfile(str(entry.image), folder / _file_name(entry))
    return entry


def _file_name(entry: Entry) -> str:
    return entry.id + Path(str(entry.image)).suffix.lower()
