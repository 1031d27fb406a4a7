"""Teaching a library from past conversations."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plato2.chat.gist import GistReader, said_lately
from plato2.chat.learning.recording import Rated, Rating, Recorder, history
from plato2.dialogue.exports import learnt_under_dated_keys
from plato2.dialogue.sources import ChatExport, Mod, Source
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.images.decoding import BrokenImage
from plato2.library import Entry, Library, Upload
from plato2.library.store.feedback_queries import OWNER
from plato2.memes.catalogue import with_digest
from plato2.memes.meme import Meme
from plato2.system.progress import track

log = logging.getLogger(__name__)

_BATCH = 200  # uses in one transaction, which is all that a kill can lose

Found = dict[str, tuple[int, Entry]]  # by a meme's id in the data, its row and entry in the library


def count_messages(conversations: Sequence[Sequence[Turn]]) -> dict[str, int]:
    turns = [turn for conversation in conversations for turn in conversation if turn.text or turn.meme]
    return {"conversations": len(conversations), "turns": len(turns), "memes": sum(bool(turn.meme) for turn in turns)}


def learn(library: Library, source: Source, conversations: Sequence[Sequence[Turn]], chat: str = OWNER) -> int:
    """Record each use of a meme that the library has not learnt before, and give their number."""
    memes = {turn.meme.id: turn.meme for turns in conversations for turn in turns if turn.meme}
    if not memes:
        raise UserError(f"{source.data}: no message has a meme, so there is nothing to learn; see docs/chat.md")
    if isinstance(source, ChatExport):
        _add_stickers(library, list(memes.values()), chat)
    found = _find(library, list(memes.values()), chat)
    if lacking := [id for id in memes if id not in found]:
        fault = f'{len(lacking)} of its {len(memes)} memes are not in {library.path.name}, such as "{lacking[0][:40]}"'
        if not found:
            raise UserError(f"{source.data}: {fault}; index their images first")
        log.warning("%s: %s; their uses are left out", source.data, fault)

    # A bot chose among the whole library. Others chose among their own memes, and never passed over the rest.
    offered = None
    if isinstance(source, ChatExport | Mod):
        catalogue = source.memes(3) if isinstance(source, Mod) else None
        offered = np.unique([row for row, _ in (found | _find(library, list(catalogue or []), chat)).values()])

    view = library.chat_view()
    recorder = Recorder(view, GistReader(view.encode))
    known = view.feedback.keys(chat)
    known |= learnt_under_dated_keys(conversations, known)
    unlearnt = [
        Rated(turns, new)
        for turns, ratings, _ in _rated(conversations, found)
        if (new := [rating for rating in ratings if rating.key not in known])
    ]
    for batch in track(list(_batches(unlearnt)), "Learning"):
        recorder.record(batch, offered, chat)
    return sum(len(one.ratings) for one in unlearnt)


def _add_stickers(library: Library, memes: Sequence[Meme], chat: str) -> None:
    """What the owner has removed stays so."""
    known = _find(library, memes, chat)
    for meme in track([meme for meme in memes if meme.image and meme.id not in known], "Adding stickers"):
        try:
            library.upload(Upload(Path(str(meme.image)), found={"title": meme.title, "tags": meme.tags}, chat=chat))
        except BrokenImage as error:
            log.warning("%s", error)


def _find(library: Library, memes: Sequence[Meme], chat: str) -> Found:
    """By their ids in the library, or else by their content. What another chat collected is not there."""
    view, found = library.chat_view(), Found()
    by_id = view.rows([meme.id for meme in memes])
    for meme in memes:
        rows = [by_id[meme.id]] if meme.id in by_id else sorted(view.rows_with_content([with_digest(meme).digest]))
        for row, entry in zip(rows, view.entries(rows, media=False), strict=True):
            if entry.approved or entry.chat == chat:
                found.setdefault(meme.id, (int(row), entry))
    return found


def _rated(conversations: Sequence[Sequence[Turn]], found: Found) -> Iterator[Rated]:
    """A use is known by all that led up to it, so a log that has grown since it was learnt adds only what is new."""
    seen: Counter[str] = Counter()
    for logged in conversations:
        turns = [
            replace(turn, meme=found[turn.meme.id][1]) if turn.meme and turn.meme.id in found else turn
            for turn in logged
        ]
        so_far, ratings = hashlib.sha256(), []
        for position, turn in enumerate(logged):
            so_far.update(json.dumps([turn.text, turn.meme and turn.meme.id]).encode())
            if turn.meme and turn.meme.id in found and said_lately(history(turns, position)):
                seen[digest := so_far.hexdigest()[:32]] += 1
                key = getattr(turn, "key", "") or f"{digest}-{seen[digest]}"
                ratings.append(Rating(position, found[turn.meme.id][0], 1, key))
        yield Rated(turns, ratings)


def _batches(conversations: Sequence[Rated]) -> Iterator[list[Rated]]:
    batch, uses = [], 0
    for one in conversations:
        batch.append(one)
        if (uses := uses + len(one.ratings)) >= _BATCH:
            yield batch
            batch, uses = [], 0
    if batch:
        yield batch
