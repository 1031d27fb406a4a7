"""The routes that give images out: as they are, converted, or many in a zip."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

from plato2.images.decoding import BrokenImage
from plato2.images.media import SUFFIXES, Converted, convert
from plato2.library import Library
from plato2.library.originals import Original, original_of, zipped
from plato2.serve import parameters
from plato2.serve.work_queue import WorkQueue

ZIP_PATH = "/v1/memes/zip"
_MAX_WAITING = 400  # a page of thumbnails may be asked for at once


def media_routes(library: Library) -> APIRouter:
    router, store = APIRouter(tags=["library"]), library._store
    stills, animations = WorkQueue("stills", _MAX_WAITING), WorkQueue("animations", _MAX_WAITING)

    async def converted(original: Original, asked: parameters.MediaOptions) -> Converted:
        """An animation takes seconds the first time, which thumbnails must not wait for."""
        queue = animations if original.media.animated and not asked.still else stills
        try:
            return await queue.run(lambda: convert(original.file, asked.format, asked.side, asked.still))
        except BrokenImage as error:
            raise HTTPException(404, f"the meme's file is {error.reason}; index again") from None

    @router.get("/media/{id}", response_class=FileResponse)
    @router.head("/media/{id}", include_in_schema=False)
    async def media(id: str, asked: Annotated[parameters.MediaOptions, Query()]) -> FileResponse:
        """The original bytes or, with `format`, `side` or `still`, a cached copy in that form."""
        original = await run_in_threadpool(lambda: original_of(store, store.row(id, asked.removed)))
        file, kind, seconds = original.file, original.media.content_type, 300
        name = original.name if asked.download else id + SUFFIXES[kind]
        if asked.format or asked.side or asked.still:
            (file, kind), seconds = await converted(original, asked), 86_400
            name = Path(name).stem + SUFFIXES[kind]
        return FileResponse(
            file,
            media_type=kind,
            filename=name,
            content_disposition_type="attachment" if asked.download else "inline",
            headers={"Cache-Control": f"private, max-age={seconds}"},
        )

    @router.post(ZIP_PATH, response_class=StreamingResponse)
    def zip_file(ids: Annotated[str, Form(description="Parted by commas.")]) -> StreamingResponse:
        """The original files. It takes a form, so that a browser can save the answer as it comes."""
        if len(wanted := ids.replace(",", " ").split()) > parameters.MAX_ZIPPED:
            raise HTTPException(422, f"ids: more than the limit of {parameters.MAX_ZIPPED:,}")
        if not (rows := store.rows(wanted, removed_too=True)):
            raise HTTPException(404, "ids: none of them is the id of a meme")
        headers = {"Content-Disposition": 'attachment; filename="memes.zip"'}
        return StreamingResponse(zipped(store, list(rows.values())), media_type="application/zip", headers=headers)

    return router
