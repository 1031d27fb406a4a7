from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plato2.errors import UserError


def index(
    folder: Annotated[
        Path, Argument(help="A folder of images and packs, or one pack. Sub-folders and packs become collections.")
    ],
    library: Annotated[Path, Argument(help="The library's file, made if it is missing.")],
    encoder: Annotated[
        str | None,
        Option(help="What sees the pictures: `builtin`, as in a new library; another SigLIP; a search model; `none`."),
    ] = None,
    recognizer: Annotated[str | None, Option(help="A recognition model, `builtin` or `none`: adds labels.")] = None,
    read_all: Annotated[
        bool | None, Option("--read-all/--skip-non-memes", help="Whether OCR reads sure non-memes too.")
    ] = None,
    text_encoder: Annotated[str | None, Option(help="Another sentence encoder: a folder or a hub name.")] = None,
    ocr_script: Annotated[str | None, Option(help="Read another script: korean, cyrillic, arabic, thai…")] = None,
    zip_encoding: Annotated[str | None, Option(help="Of the names in zips that do not say: gbk, big5, cp932…")] = None,
    table: Annotated[Path | None, Option(help="CSV or JSON Lines: image, and any of title, tags, label…")] = None,
    force_table: Annotated[bool, Option("--force-table", help="Let the table replace later corrections too.")] = False,
    collection: Annotated[str | None, Option(help="Put all of the folder's images in this collection.")] = None,
    vision_url: Annotated[
        str | None, Option(help="An OpenAI-compatible address to describe and rate each image.")
    ] = None,
    vision_model: Annotated[str | None, Option(help="The model to ask there.")] = None,
    workers: Annotated[int | None, Option(help="Share the images among so many processes here.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Share them among a Dask cluster's workers.")
    ] = None,
) -> None:
    """Create or update a searchable library from a folder of images. The library remembers its models."""
    from plato2.library import IndexJob, Library, VisionModel

    if bool(vision_url) != bool(vision_model):
        raise UserError("--vision-url and --vision-model go together; give both")
    job = IndexJob(
        folder,
        encoder=encoder,
        recognizer=recognizer,
        text_encoder=text_encoder,
        read_all=read_all,
        ocr_script=ocr_script,
        zip_encoding=zip_encoding,
        workers=workers,
        scheduler=scheduler,
        table=table,
        force_table=force_table,
        collection=collection,
        vision=VisionModel(vision_url, vision_model) if vision_url and vision_model else None,
    )
    with Library.load(library, create=True) as opened:
        summary = opened.update(job)
    counts = vars(summary) | {"without usable text": summary.textless}
    details = ", ".join(f"{n} {name}" for name, n in counts.items() if n and name not in ("total", "textless"))
    print(f"{library}: {summary.total} images" + (f" ({details})" if details else ""))
