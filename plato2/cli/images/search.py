import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plato2.cli._arguments import printable
from plato2.cli.images import _library as options
from plato2.errors import UserError
from plato2.storage.files import read_text

if TYPE_CHECKING:
    from plato2.library import Hit

log = logging.getLogger(__name__)

_QUERIES_AT_ONCE = 64


def search(
    library: options.LibraryFile,
    query: Annotated[str | None, Argument(help="Words or a sentence, in any language.")] = None,
    image: Annotated[Path | None, Option(help="Find images like this one.")] = None,
    queries: Annotated[Path | None, Option(help="A file with a query on each line.")] = None,
    k: Annotated[int, Option("-k", help="Results for each query.")] = 10,
    as_json: Annotated[bool, Option("--json", help="A JSON line for each query.")] = False,
    fold_duplicates: Annotated[bool, Option("--fold-duplicates", help="Show one of each set of copies.")] = False,
    collection: options.Collection = None,
    label: options.Label = None,
    tag: options.Tag = None,
    account: options.Account = None,
    since: options.Since = None,
    until: options.Until = None,
    post_text: options.PostText = None,
    act: options.Act = None,
    content_rating: options.ContentRating = None,
    removed: Annotated[bool, Option("--removed", help="The removed images.", rich_help_panel="Filters")] = False,
) -> None:
    """Find images in a library by words, by meaning or by another image."""
    from plato2.library import Filter, Library

    if sum(map(bool, (query and query.strip(), image, queries))) != 1:
        raise UserError("give one of a query, --image FILE and --queries FILE")
    texts = [line.strip() for line in read_text(queries).split("\n") if line.strip()] if queries else [query or ""]
    if not texts:
        raise UserError(f"{queries}: has no queries; write one on each line")
    where = Filter(
        collection,
        label,
        tag,
        account,
        since,
        until,
        post_text,
        removed=removed,
        act=act,
        content_rating=content_rating,
    )

    def answers(opened: Library) -> Iterator[tuple[str, list["Hit"]]]:
        if image:
            yield str(image), opened.search_image(image, k, where, fold_duplicates)
            return
        for start in range(0, len(texts), _QUERIES_AT_ONCE):
            batch = texts[start : start + _QUERIES_AT_ONCE]
            yield from zip(batch, opened.search(batch, k, where, fold_duplicates), strict=True)

    with Library.load(library) as opened:
        for asked, hits in answers(opened):
            if as_json:
                results = [vars(hit.meme) | {"score": round(hit.score, 6), "match": hit.match} for hit in hits]
                print(json.dumps({"query": asked, "results": results}, ensure_ascii=False))
            else:
                print(*([f"# {asked}"] if queries else []), *(map(_line, hits) if hits else ["no images"]), sep="\n")
                if hits and not hits[0].match:
                    log.info("Nothing matches %s; these are only the nearest images", printable(repr(asked[:100])))


def _line(hit: "Hit") -> str:
    meme = hit.meme
    said = " | ".join(dict.fromkeys(filter(None, (meme.title, meme.text, meme.description))))
    filler = "" if hit.match else "  (no match)"
    return printable(f"{hit.score:.3f}  {meme.id}  {meme.image}  {said[:100]}").rstrip() + filler
