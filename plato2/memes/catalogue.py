"""The memes of a data set, by id."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, find_images, read_image
from plato2.memes.meme import Meme, title_of
from plato2.ocr.reader import Ocr
from plato2.storage.cache import key_of
from plato2.storage.files import read_json
from plato2.storage.tables import read_table
from plato2.system.progress import track

log = logging.getLogger(__name__)


def id_key(id: object) -> tuple[int, str]:
    """What ids are compared and ordered by: 9, 9.0, "9" and "009" are one meme, and come before "10"."""
    text = unicodedata.normalize("NFC", str(id).strip())
    digits = text.removesuffix(".0")
    return (len(digits.lstrip("0")), digits.lstrip("0")) if digits.isdecimal() else (1 << 30, text)


class Catalogue:
    def __init__(self, memes: Iterable[Meme], origin: str, vacant: Iterable[str] = ()) -> None:
        """`vacant` ids stand for no meme, as MOD's 037 is `.DS_Store`. Files may name them; they are never offered."""
        self.origin = origin
        self.vacant = list(vacant)
        self._memes = sorted(memes, key=lambda meme: id_key(meme.id))
        self._by_key = {id_key(meme.id): meme for meme in [*map(Meme, self.vacant), *self._memes]}

    def __iter__(self) -> Iterator[Meme]:
        return iter(self._memes)

    def __len__(self) -> int:
        return len(self._memes)

    def find(self, id: object, place: str) -> Meme:
        if (meme := self._by_key.get(id_key(id))) is None:
            raise UserError(f'{place}: meme "{id}" is not in {self.origin}')
        return meme


class StoredCatalogue(BaseModel):
    """A catalogue in a model folder. It keeps its images' names, and not where they were on the training machine."""

    memes: list[Meme]
    vacant: list[str]

    @classmethod
    def of(cls, catalogue: Catalogue) -> "StoredCatalogue":
        memes = [replace(meme, image=meme.image and Path(meme.image).name) for meme in catalogue]
        return cls(memes=memes, vacant=catalogue.vacant)

    def open(self) -> Catalogue:
        return Catalogue(self.memes, "the model's catalogue", self.vacant)


def with_digest(meme: Meme) -> Meme:
    """The meme with the digest of its file, unless it has one already or the file cannot be read."""
    if meme.image and not meme.digest:
        with suppress(BrokenImage):
            return replace(meme, digest=key_of(read_image(meme.image)))
    return meme


def list_mod_memes(data: Path) -> Catalogue:
    """`img2id.json` and `meme_set/`, with titles and no texts yet."""
    path = data / "img2id.json"
    ids = read_json(path)
    if not isinstance(ids, dict) or not all(type(id) in (str, int, float) and id != "" for id in ids.values()):
        raise UserError(f'{path}: expected file names and their ids, as in {{"hello.gif": "000"}}')
    owners: dict[object, str] = {}
    for name, id in ids.items():
        if (owner := owners.setdefault(id_key(id), name)) != name:
            raise UserError(f'{path}: "{owner}" and "{name}" share the id {id}; give each its own')
    images = _images_by_name(data / "meme_set")
    memes, vacant = [], []
    for written, id in ids.items():
        name = unicodedata.normalize("NFC", written.strip())
        padded = str(id).strip().removesuffix(".0").zfill(3) if str(id).strip()[:1].isdecimal() else str(id).strip()
        if name.startswith("."):
            vacant.append(padded)
        else:
            memes.append(with_digest(Meme(padded, title_of(name), image=images.get(name))))
    return Catalogue(memes, path.name, vacant)


def list_folder_memes(folder: Path) -> Catalogue:
    """Every image under a folder, known by its path within it."""
    memes = [with_digest(Meme(name, title_of(name), image=path)) for name, path in _images_by_name(folder).items()]
    return Catalogue(memes, str(folder))


def _images_by_name(folder: Path) -> dict[str, str]:
    paths = find_images([folder]) if folder.is_dir() else []
    return {unicodedata.normalize("NFC", path.relative_to(folder).as_posix()): str(path) for path in paths}


def with_texts(catalogue: Catalogue, table: Path | None, with_ocr: bool = True) -> Catalogue:
    """Titles, texts, descriptions and tags from `table`, and from OCR the texts that it does not give."""
    given: dict[str, dict[str, str]] = {}
    for place, cells in read_table(table, ["id"]) if table else []:
        if not cells.keys() & {"title", "text", "description", "tags"}:
            raise UserError(f"{table}: needs a title or a text column beside id, or one of description and tags")
        id = catalogue.find(cells["id"], place).id
        if given.setdefault(id, cells) != cells:
            raise UserError(f'{place}: meme "{id}" already has another row; keep one')
    ocr = Ocr()
    memes, unread = [], []
    for meme in track(list(catalogue), "Reading memes"):
        cells = given.get(meme.id, {})
        text = cells.get("text", None if with_ocr else meme.text)
        if text is None and meme.image:
            try:
                text = ocr.read(meme.image).text
            except BrokenImage as error:
                log.warning("%s", error)
        if text is None:
            unread.append(meme.id)
        title, description = cells.get("title") or meme.title, cells.get("description", "")
        tags = tuple(filter(None, map(str.strip, cells.get("tags", "").split(","))))
        memes.append(replace(meme, title=title, text=text or "", description=description, tags=tags))
    if unread:
        log.warning(
            "Known by title alone, for want of an image: %d of %d memes (%s%s)",
            len(unread),
            len(memes),
            ", ".join(unread[:5]),
            ", …" * (len(unread) > 5),
        )
    return Catalogue(memes, catalogue.origin, catalogue.vacant)
