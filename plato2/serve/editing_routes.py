"""The routes that correct, approve, merge, remove and restore memes, and that undo any of it."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from cachetools import LRUCache
from fastapi import APIRouter, HTTPException
from fastapi.responses import JSONResponse

from plato2.chat.learning.recording import pass_on
from plato2.library import Edit, Library
from plato2.library.entry import ChangedMeanwhile, label_warning
from plato2.serve import answers, parameters
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue

_UNDO_CHARACTERS = 20 << 20

States = Mapping[str, Mapping[str, Any]]  # by id, a meme's corrections, and `removed` and `approved`


class History:
    """The latest changes, in memory, each under a token that undoes it. One thread uses it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._changes = LRUCache[str, dict[str, dict[str, tuple[Any, Any]]]](
            _UNDO_CHARACTERS, getsizeof=lambda change: min(len(str(change)), _UNDO_CHARACTERS)
        )

    def states(self, ids: Sequence[str]) -> States:
        view, given = self._library.chat_view(), self._library.corrections(ids)
        entries = view.entries(list(view.rows(ids, removed_too=True).values()), media=False)
        return {one.id: {**given[one.id], "removed": one.removed, "approved": one.approved} for one in entries}

    def since(self, before: States) -> str | None:
        """The token for what has changed since those states, if anything has."""
        change = {}
        for id, now in self.states(list(before)).items():
            pairs = {name: (before[id].get(name), now.get(name)) for name in {*before[id], *now}}
            if differing := {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}:
                change[id] = differing
        if not change:
            return None
        self._changes[token := secrets.token_urlsafe(12)] = change
        return token

    def undo(self, token: str) -> answers.Undone:
        """A meme stays as it is if one of the changed fields has been changed again."""
        if (change := self._changes.get(token)) is None:
            raise HTTPException(404, "that change can no longer be undone; the server may have been restarted")
        with self._library.transaction():
            alike: dict[frozenset[tuple[str, Any]], list[str]] = defaultdict(list)
            for id, now in self.states(list(change)).items():
                if all(now.get(name) == after for name, (_, after) in change[id].items()):
                    alike[frozenset((name, before) for name, (before, _) in change[id].items())].append(id)
            undone = []
            for fields, ids in alike.items():
                former = dict(fields)
                removed, approved = former.pop("removed", None), former.pop("approved", None)
                undone += self._library.edit(ids, Edit(former, removed=removed, approved=approved))
        del self._changes[token]
        return answers.Undone(ids=undone, skipped=sorted(change.keys() - undone))


def editing_routes(library: Library, writes: WorkQueue) -> APIRouter:
    router, history = APIRouter(tags=["library"]), History(library)

    @router.patch("/v1/memes/{id}", response_model=answers.Corrected)
    async def correct(id: str, body: parameters.ChangesToOne, prefix: Prefix) -> object:
        """Change one meme. If a field of `expected` differs now, the answer is 409, with the meme as `current`."""

        def edit() -> object:
            before = history.states([library.get(id).id])
            try:
                library.edit([id], body.as_edit(expected=body.expected))
            except ChangedMeanwhile as error:
                [current] = answers.as_memes([library.get(id)], prefix)
                return JSONResponse({"detail": str(error), "current": current.model_dump()}, 409)
            about = {"warning": label_warning(body.label), "undo": history.since(before)}
            return answers.fields_of(library.get(id), prefix) | about

        return await writes.run(edit)

    @router.patch("/v1/memes")
    async def correct_many(body: parameters.ChangesToMany) -> answers.Changed:
        """Change, remove or restore many memes, all or none. Gives the ids of those that are now different."""

        def edit() -> answers.Changed:
            before = history.states(body.ids)
            changed = library.edit(body.ids, body.as_edit(body.removed))
            return answers.Changed(ids=changed, warning=label_warning(body.label), undo=history.since(before))

        return await writes.run(edit)

    @router.post("/v1/memes/merge")
    async def merge(body: parameters.Merges) -> answers.Changed:
        """Remove each group's `others`, and pass their details and what was learnt of them on to `keep`."""
        pairs = [(other, group.keep) for group in body.groups for other in group.others if other != group.keep]
        heirs = dict(pairs)
        if len(pairs) > parameters.MAX_EDITED:
            raise HTTPException(422, f"groups: more than the limit of {parameters.MAX_EDITED:,} copies")
        if heirs.keys() & heirs.values():
            raise HTTPException(422, "groups: a meme that one group keeps is removed by another")

        def edit() -> answers.Changed:
            view, before = library.chat_view(), history.states([*heirs, *heirs.values()])
            with library.transaction():
                for group in body.groups:
                    library.merge(group.keep, group.others)
                rows = view.rows(list(before), removed_too=True)
                pass_on(view, {rows[other]: rows[keep] for other, keep in heirs.items() if other in rows})
            removed = [id for id in heirs if id in before and not before[id]["removed"]]
            return answers.Changed(ids=removed, undo=history.since(before))

        return await writes.run(edit)

    @router.post("/v1/undo")
    async def undo(body: parameters.Undo) -> answers.Undone:
        """Put back what one change changed. After a merge, what was learnt stays with the meme that was kept."""
        return await writes.run(lambda: history.undo(body.undo))

    @router.delete("/v1/memes/{id}", status_code=204)
    async def remove(id: str) -> None:
        """Hide a meme. Its file stays, and `PATCH /v1/memes` brings the meme back."""
        await writes.run(lambda: library.remove(id))

    return router
