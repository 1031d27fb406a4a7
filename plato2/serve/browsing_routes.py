"""The routes that find and list memes. Whatever may be slow goes through a queue, out of the way of the rest."""

import threading
from dataclasses import replace
from typing import Annotated

from cachetools import TTLCache
from fastapi import APIRouter, Query

from plato2.library import Library
from plato2.library.duplicates.listing import DuplicateListing
from plato2.serve import answers, parameters
from plato2.serve.answers import as_memes, as_results
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue

_LABELLERS, _HELD_SECONDS = 32, 120


def browsing_routes(library: Library) -> APIRouter:
    router = APIRouter(tags=["library"])
    searches, groupings, duplicate_listing = WorkQueue("searches"), WorkQueue("groupings"), DuplicateListing(library)
    held: TTLCache[str, list[str]] = TTLCache(_LABELLERS, _HELD_SECONDS)
    holding = threading.Lock()

    @router.get("/v1/search")
    async def search(asked: Annotated[parameters.TextSearch, Query()], prefix: Prefix) -> answers.Results:
        """The best memes for some words or a sentence."""
        hits = await searches.run(lambda: library.search(asked.q, asked.k, asked.where, asked.fold_duplicates))
        return answers.Results(results=as_results(hits, prefix))

    @router.get("/v1/memes")
    def browse(asked: Annotated[parameters.OrderedPage, Query()], prefix: Prefix) -> answers.Listing:
        """`k` memes from `offset` on. To page while others make changes, take `/v1/memes/ids` once and ask by `id`."""
        if asked.id:
            passing = set(library.ids(asked.where))
            entries = [library.get(id, removed_too=True) for id in asked.id if id in passing]
        else:
            entries = library.entries(asked.where, asked.offset, asked.k, newest_first=asked.order == "newest")
        return answers.Listing(total=library.count(asked.where), results=as_memes(entries, prefix))

    @router.get("/v1/memes/ids")
    def ids(asked: Annotated[parameters.Ordered, Query()]) -> answers.Ids:
        """The id of every meme that `/v1/memes` would list."""
        return answers.Ids(ids=library.ids(asked.where, newest_first=asked.order == "newest"))

    @router.get("/v1/memes/{id}")
    def read(id: str, asked: Annotated[parameters.Lookup, Query()], prefix: Prefix) -> answers.ServedMeme:
        """With `removed`, also a meme that was removed."""
        return as_memes([library.get(id, asked.removed)], prefix)[0]

    @router.get("/v1/memes/{id}/similar")
    async def similar(id: str, asked: Annotated[parameters.Selection, Query()], prefix: Prefix) -> answers.Results:
        """The other memes that look and read most like this one."""
        hits = await searches.run(lambda: library.similar(id, asked.k, asked.where))
        return answers.Results(results=as_results(hits, prefix))

    @router.get("/v1/duplicates")
    async def duplicates(asked: Annotated[parameters.Page, Query()], prefix: Prefix) -> answers.Groups:
        """`k` groups of near-duplicates from `offset` on, each with its best copy first."""

        def page() -> answers.Groups:
            groups = duplicate_listing.groups(asked.where)
            shown = [as_memes(duplicate_listing.best_first(rows), prefix) for rows in groups[asked.offset :][: asked.k]]
            return answers.Groups(total=len(groups), groups=shown)

        return await groupings.run(page)

    @router.get("/v1/doubtful")
    def doubtful(asked: Annotated[parameters.Doubtful, Query()], prefix: Prefix) -> answers.Listing:
        """Images that no person has labelled, those that the recognizer doubts most first. `total` counts them all."""
        total = library.count(asked.model_copy(update={"labelled": False}).where)
        with holding:
            others = [id for labeller, ids in held.items() if asked.labeller not in ("", labeller) for id in ids]
            entries = library.doubtful(asked.k, replace(asked.where, exclude=others))
            if asked.labeller:
                held[asked.labeller] = [entry.id for entry in entries]
        return answers.Listing(total=total, results=as_memes(entries, prefix))

    return router
