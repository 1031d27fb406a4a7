"""The routes that take images in, and those that give them out: as they are, converted, or many in a zip."""

import errno
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, TypeVar
from zipfile import BadZipFile, ZipFile

from fastapi import APIRouter, Form, HTTPException, Query, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

from plato2.chat import Chat
from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, read_image
from plato2.images.media import SUFFIXES, Converted, convert, describe
from plato2.library import Filter, Library, Original, UnknownEntry, Upload
from plato2.library.entry import label_warning, storable
from plato2.packs.unpacking import PACK_SUFFIXES, is_pack, read_pack, unknown_encoding
from plato2.serve import answers, parameters
from plato2.serve.guard import IsBot, not_for_bots
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue

if TYPE_CHECKING:
    from plato2.recognizer import Recognizer

T = TypeVar("T")

MAX_UPLOAD_PIXELS = 50_000_000
MAX_COLLECTED = 1000  # unapproved stickers of one chat, so that no group can fill the disk
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)  # which are not the pack's
_MAX_WAITING = 400  # a page of thumbnails may be asked for at once


def upload_routes(chat: Chat, recognizer: "Recognizer | None", uploads: WorkQueue) -> APIRouter:
    """A file is read only when its turn comes, so that a waiting upload stays on the disk."""
    router, library, images = APIRouter(tags=["library"]), chat.library, WorkQueue("images")

    async def examine(request: Request, file: UploadFile, work: Callable[[bytes], T]) -> T:
        if len((await request.form()).getlist("file")) > 1:
            raise HTTPException(422, "file: this route takes one image; send each in a request of its own")
        return await images.run(lambda: work(_within_limit(file.file.read())))

    @router.post("/v1/memes", status_code=201)
    async def add(
        form: Annotated[parameters.Upload, Form(media_type="multipart/form-data")],
        request: Request,
        prefix: Prefix,
        bot: IsBot,
    ) -> answers.Uploaded:
        """Keep images, or the stickers of packs. An image that the library already has gives that meme."""
        if not form.chat and "chat" in await request.form():  # an empty field reads as none, which means the owner
            raise HTTPException(422, "chat: must not be blank")
        if bot and not form.chat:
            raise not_for_bots("upload without a `chat`")
        if bot and (form.corrections or form.restore):
            raise not_for_bots(f"give `{next(iter(form.corrections), 'restore')}`")
        return await uploads.run(lambda: _keep_all(chat, form, prefix))

    @router.post("/v1/search/image")
    async def search_by_image(
        request: Request, file: UploadFile, asked: Annotated[parameters.Search, Query()], prefix: Prefix
    ) -> answers.Results:
        """The memes that look and read most like an image."""
        hits = await examine(
            request, file, lambda image: library.search_image(image, asked.k, asked.where, asked.fold_duplicates)
        )
        return answers.Results(results=answers.as_results(hits, prefix))

    @router.post("/v1/recognize")
    async def recognize(request: Request, file: UploadFile) -> answers.Recognized:
        """Whether an image is a meme, a sticker or neither."""
        if not recognizer:
            detail = "this route needs a model: start the server with --recognizer MODEL, or --recognizer builtin"
            raise HTTPException(409, detail)
        found = await examine(request, file, lambda image: recognizer.recognize(image))
        return answers.Recognized(label=found.label, scores=found.scores)

    return router


def _keep_all(chat: Chat, form: parameters.Upload, prefix: str) -> answers.Uploaded:
    library, kept, skipped = chat.library, list[dict[str, object]](), list[answers.Skipped]()
    warnings = [label_warning(form.label)]
    if form.chat:
        chat.chats.change(form.chat)
    for image in _images_in(form, skipped, warnings):
        try:
            if form.chat and library.count(Filter(chat=form.chat)) >= MAX_COLLECTED:
                raise BrokenImage(image.name, f"its chat has the limit of {MAX_COLLECTED:,} stickers to be approved")
            entry, outcome = library.upload(replace(image, image=_within_limit(read_image(image.image))))
            kept.append(answers.fields_of(entry, prefix) | {"outcome": outcome})
        except BrokenImage as error:
            skipped.append(answers.Skipped(file_name=storable(image.name), detail=error.reason))
    if not kept:
        raise HTTPException(422, f"file: {skipped[0].detail}")
    warning = "; ".join(dict.fromkeys(filter(None, warnings))) or None
    return answers.Uploaded.model_validate(kept[0] | {"results": kept, "skipped": skipped, "warning": warning})


def _images_in(form: parameters.Upload, skipped: list[answers.Skipped], warnings: list[str | None]) -> Iterator[Upload]:
    """A pack that cannot be read goes into `skipped`, and so does a pack within a pack."""
    each = Upload(b"", "", form.corrections, {"tags": form.emoji}, form.chat or "", form.restore)
    for file in form.file:
        name, content = storable(file.filename or ""), file.file.read()
        if not is_pack(content):
            yield replace(each, image=content, name=name)
            continue
        try:
            for sticker in read_pack(content, name or "pack"):
                found = {"collection": sticker.collection, "tags": sticker.tags}
                warnings.append(unknown_encoding(name) if sticker.unnamed else None)
                yield replace(each, image=sticker.file.read_bytes(), name=sticker.file.name, found=found)
        except UserError as error:
            if getattr(error.__context__, "errno", None) in _DISK_FAULTS:
                raise
            skipped.append(answers.Skipped(file_name=name, detail=str(error)))
        for pack in _packs_within(content):
            detail = f"is a pack within {name or 'a pack'}; unpack that, and upload this by itself"
            skipped.append(answers.Skipped(file_name=storable(pack.name), detail=detail))


def _packs_within(pack: bytes) -> list[PurePosixPath]:
    with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(io.BytesIO(pack)) as archive:
        files = map(PurePosixPath, archive.namelist())
        return [file for file in files if file.suffix.lower() in PACK_SUFFIXES and not file.name.startswith(".")]
    return []


def _within_limit(content: bytes) -> bytes:
    media = describe(content)
    if media.width * media.height > MAX_UPLOAD_PIXELS:
        raise BrokenImage(content, f"has more pixels than the limit of {MAX_UPLOAD_PIXELS:,}")
    return content


def media_routes(library: Library) -> APIRouter:
    router = APIRouter(tags=["library"])
    stills, animations = WorkQueue("stills", _MAX_WAITING), WorkQueue("animations", _MAX_WAITING)

    def original_of(id: str, removed_too: bool) -> Original:
        try:
            return library.original(id, removed_too)
        except UnknownEntry:
            library.get(id, removed_too)
            raise HTTPException(404, "the meme's file is gone or no longer holds its image; index again") from None

    async def converted(original: Original, asked: parameters.MediaOptions) -> Converted:
        """An animation takes seconds the first time, which thumbnails must not wait for."""
        queue = animations if original.media.animated and not asked.still else stills
        try:
            return await queue.run(lambda: convert(original.file, asked.format, asked.side, asked.still))
        except BrokenImage as error:
            raise HTTPException(404, f"the meme's file is {error.reason}; index again") from None

    @router.get("/media/{id}", response_class=FileResponse)
    @router.head("/media/{id}", include_in_schema=False)
    async def media(id: str, asked: Annotated[parameters.MediaOptions, Query()], bot: IsBot) -> FileResponse:
        """The original bytes or, with `format`, `side` or `still`, a cached copy in that form."""
        if bot and asked.removed:
            raise not_for_bots("fetch a removed meme")
        original = await run_in_threadpool(original_of, id, asked.removed)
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

    @router.post(parameters.ZIP_PATH, response_class=StreamingResponse)
    def zip_file(ids: Annotated[str, Form(description="Parted by commas.")]) -> StreamingResponse:
        """The original files. It takes a form, so that a browser can save the answer as it comes."""
        if len(wanted := ids.replace(",", " ").split()) > parameters.MAX_ZIPPED:
            raise HTTPException(422, f"ids: more than the limit of {parameters.MAX_ZIPPED:,}")
        headers = {"Content-Disposition": 'attachment; filename="memes.zip"'}
        return StreamingResponse(library.zipped(wanted), media_type="application/zip", headers=headers)

    return router
