"""The routes that correct, remove and restore memes."""

from fastapi import APIRouter

from plato2.library import Library
from plato2.library.entry import label_warning
from plato2.serve import answers, parameters
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue


def editing_routes(library: Library, writes: WorkQueue) -> APIRouter:
    router, store = APIRouter(tags=["library"]), library._store

    @router.patch("/v1/memes/{id}")
    async def correct(id: str, body: parameters.ChangesToOne, prefix: Prefix) -> answers.Corrected:
        """Change one meme. If a field of `expected` differs from what it holds now, the answer is 409."""

        def edit() -> answers.Corrected:
            row = store.row(id)
            library._edit([row], body.as_edit(expected=body.expected))
            fields = answers.fields_of(store.entries([row])[0], prefix)
            return answers.Corrected.model_validate(fields | {"warning": label_warning(body.label)})

        return await writes.run(edit)

    @router.patch("/v1/memes")
    async def correct_many(body: parameters.ChangesToMany) -> answers.Changed:
        """Change, remove or restore many memes, all or none. Gives the ids of those that are now different."""

        def edit() -> answers.Changed:
            rows = list(store.rows(body.ids, removed_too=True).values())
            changed = library._edit(rows, body.as_edit(body.removed))
            return answers.Changed(ids=store.ids(changed), warning=label_warning(body.label))

        return await writes.run(edit)

    @router.delete("/v1/memes/{id}", status_code=204)
    async def remove(id: str) -> None:
        """Hide a meme. Its file stays, and `PATCH /v1/memes` or uploading it brings the meme back."""
        await writes.run(lambda: library.remove(id))

    return router
