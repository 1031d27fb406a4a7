"""The routes that take images. A file is read only when its turn comes, so that a waiting upload stays on the disk."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import APIRouter, Form, HTTPException, Query, Request, UploadFile

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage
from plato2.images.media import describe
from plato2.library import Library
from plato2.library.entry import label_warning, storable
from plato2.packs.unpacking import is_pack, read_pack
from plato2.serve import answers, parameters
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue

if TYPE_CHECKING:
    from plato2.recognizer import Recognizer

T = TypeVar("T")

MAX_UPLOAD_PIXELS = 50_000_000


def upload_routes(library: Library, recognizer: "Recognizer | None") -> APIRouter:
    router, uploads, images = APIRouter(tags=["library"]), WorkQueue("uploads"), WorkQueue("images")

    async def examine(request: Request, file: UploadFile, work: Callable[[bytes], T]) -> T:
        if len((await request.form()).getlist("file")) > 1:
            raise HTTPException(422, "file: this route takes one image; send each in a request of its own")
        return await images.run(lambda: work(_within_limit(file.file.read())))

    @router.post("/v1/memes", status_code=201)
    async def add(
        form: Annotated[parameters.Upload, Form(media_type="multipart/form-data")], prefix: Prefix
    ) -> answers.Uploaded:
        """Keep images, or the stickers of packs. An image that the library already has gives that meme."""
        return await uploads.run(lambda: _keep_all(library, form, prefix))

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


def _keep_all(library: Library, form: parameters.Upload, prefix: str) -> answers.Uploaded:
    given = form.model_dump(include=set(parameters.Corrections.model_fields), exclude_none=True)
    kept: list[dict[str, object]] = []
    skipped: list[answers.Skipped] = []
    for name, content, found in _images_in(form.file, skipped):
        try:
            entry, outcome = library._add(_within_limit(content), name, given, form.restore, found)
            kept.append(answers.fields_of(entry, prefix) | {"outcome": outcome})
        except BrokenImage as error:
            skipped.append(answers.Skipped(file_name=storable(name), detail=error.reason))
    if not kept:
        raise HTTPException(422, f"file: {skipped[0].detail}")
    about_all = {"results": kept, "skipped": skipped, "warning": label_warning(form.label)}
    return answers.Uploaded.model_validate(kept[0] | about_all)


def _images_in(files: list[UploadFile], skipped: list[answers.Skipped]) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    """Each image's name and content, and what its pack says of it. A pack that cannot be read goes into `skipped`."""
    for file in files:
        name, content = storable(file.filename or ""), file.file.read()
        if not is_pack(content):
            yield name, content, {}
            continue
        try:
            for sticker in read_pack(content, name or "pack"):
                found = {"collection": sticker.collection, "tags": sticker.tags}
                yield sticker.file.name, sticker.file.read_bytes(), found
        except UserError as error:
            skipped.append(answers.Skipped(file_name=name, detail=str(error)))


def _within_limit(content: bytes) -> bytes:
    media = describe(content)
    if media.width * media.height > MAX_UPLOAD_PIXELS:
        raise BrokenImage(content, f"has more pixels than the limit of {MAX_UPLOAD_PIXELS:,}")
    return content
