"""The memes that a user's logs name: by an image's path, or by its id in a library, as a bot logs it."""

import re
from contextlib import suppress
from pathlib import Path

from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue, list_folder_memes, with_digest
from plato2.memes.meme import Meme, title_of
from plato2.memes.records import image_of
from plato2.storage.tables import read_table

_LIBRARY_ID = re.compile("[0-9a-f]{16}")  # the start of the SHA-256 of the image, as the library first saw it


class LoggedMemes(Catalogue):
    """Every image under a folder. A library's export, given as `table`, adds the ids that content cannot tell: those
    of an image's second copy, of one that was saved again, and of uploads, which lie elsewhere."""

    def __init__(self, folder: Path, table: Path | None) -> None:
        memes = list(list_folder_memes(folder))
        self._exported: dict[str, Meme] = {}
        if images := _exported_images(table) if table else {}:
            by_file = {Path(str(meme.image)).resolve(): meme for meme in memes}
            for id, image in images.items():
                if image.resolve() not in by_file:
                    memes.append(with_digest(Meme(id, title_of(image.name), image=str(image))))
                    by_file[image.resolve()] = memes[-1]
                self._exported[id] = by_file[image.resolve()]
        super().__init__(memes, str(folder))
        self._by_digest = {meme.digest[:16]: meme for meme in reversed(memes)}

    def find(self, id: object, place: str) -> Meme:
        try:
            return super().find(id, place)
        except UserError as error:
            if not _LIBRARY_ID.fullmatch(key := str(id).strip().lower()):
                raise
            if meme := self._exported.get(key) or self._by_digest.get(key):
                return meme
            cure = "if that is its id in a library, export the library to memes.csv beside the conversations"
            raise UserError(f"{error}; {cure}") from None


class UncheckedMemes(Catalogue):
    """Takes every id on trust. One that is the path of a file within `folder` gets that image."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__([], "")
        self._folder = folder

    def find(self, id: object, place: str) -> Meme:
        name = str(id).strip()
        if self._folder and not Path(name).is_absolute() and ".." not in Path(name).parts:
            with suppress(UserError, ValueError):
                return Meme(name, title_of(name), image=str(image_of({"image": name}, self._folder, place)))
        return Meme(name)


def _exported_images(table: Path) -> dict[str, Path]:
    rows = ((place, cells) for place, cells in read_table(table, ["id"]) if cells.get("image"))
    return {
        cells["id"]: image_of(cells, table.parent, place) for place, cells in rows if _LIBRARY_ID.fullmatch(cells["id"])
    }
