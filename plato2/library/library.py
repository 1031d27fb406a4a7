"""A searchable collection of image files."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, overload

import numpy as np

from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.library import upkeep
from plato2.library.chat_view import ChatView
from plato2.library.duplicates import groups
from plato2.library.editing import Edit, apply_edit, inherited
from plato2.library.entry import Entry, Filter, Hit, UnknownEntry, label_warning, storable, tidy_all
from plato2.library.indexing import analysis, describing
from plato2.library.indexing.adding import Added, Upload, add_image
from plato2.library.indexing.run import IndexJob, Summary, update
from plato2.library.indexing.vision_model import VisionModel
from plato2.library.models import Models, adopt, choose, remembered
from plato2.library.originals import Original, original_of, zipped
from plato2.library.search.queries import Query
from plato2.library.search.searcher import Ranking, Searcher, SearcherCache
from plato2.library.served_folders import store_for
from plato2.library.store import Store, pages
from plato2.library.tables import LABELLING_COLUMNS, export_table
from plato2.storage.cache import forget

log = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 10_000
EVERYTHING = Filter()
_TEXT_BATCH = 128
_FACETS = {name: name for name in ("collection", "label", "account", "content_rating", "chat")}
_FACETS |= {"tag": "tags", "act": "acts"}


class Library:
    """Threads may share one, and other programs may use its file meanwhile."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._searchers = SearcherCache(store)
        self._value_counts = lru_cache(len(_FACETS))(lambda field, revision: store.value_counts(field))
        self._chat_view: ChatView | None = None
        self._rated: tuple[ChatView, int] | None = None  # and the revision at which nothing was left to rate
        self.path = store.path

    @classmethod
    def load(cls, path: str | Path, create: bool = False) -> "Library":
        """Loads no model: each is loaded when it is first needed."""
        store = Store(Path(path).expanduser(), create)
        upkeep.delete_unfinished_uploads(store)
        return cls(store)

    @classmethod
    def for_folder(cls, folder: str | Path) -> "Library":
        """The library that is kept for a served folder or pack, also after that has moved. `index` it next."""
        return cls(store_for(Path(folder).expanduser().resolve()))

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> "Library":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.count()

    @property
    def revision(self) -> int:
        """Grows with every change, whoever makes it."""
        return self._searchers.revision

    def _current(self) -> Searcher:
        return self._searchers.current()

    def suspecting_damage(self) -> AbstractContextManager[None]:
        """Within it, an unexpected failure has the file examined, and becomes a `UserError` if that is damaged."""
        return self._store.suspecting_damage()

    def transaction(self) -> AbstractContextManager[None]:
        """The changes within it are kept together or not at all. It may be nested."""
        return self._store.transaction()

    def chat_view(self) -> ChatView:
        """Whatever it shows has been rated."""
        searcher, view = self._current(), self._chat_view
        if not view or view.searcher is not searcher:
            view = self._chat_view = ChatView(self._store, searcher)
        if self._rated != (state := (view, self._store.revision)):
            self.rate()
            self._rated = state
        return view

    def rate(self) -> None:
        """Give acts and a content rating to the entries that lack them, from what is stored. It opens no image."""
        with self._store.suspecting_damage():
            analysis.rate_all(self._store, self._current().models)

    def index(self, folder: str | Path, **options: Any) -> Summary:
        """Bring the library up to date with a folder or a pack. The options are the fields of `IndexJob`."""
        return self.update(IndexJob(Path(folder), **options))

    def update(self, job: IndexJob) -> Summary:
        chosen, models = choose(remembered(self._store), job), self._current().models
        if models.chosen != chosen:
            models = Models(chosen)
        with self._store.suspecting_damage():
            summary = update(self._store, models, job)
        searcher = self._searchers.current(models)
        if summary.processed:
            searcher.prepare()
        return summary

    def describing(self, vision: VisionModel) -> AbstractContextManager[None]:
        """Within it, a background thread has `vision` describe and rate the entries, the newest first."""
        return describing.in_background(self._store, lambda: self._current().models, vision)

    @overload
    def search(  # type: ignore[overload-overlap]
        self, query: str, top_k: int = ..., where: Filter = ..., fold_duplicates: bool = ...
    ) -> list[Hit]: ...

    @overload
    def search(
        self, query: Sequence[str], top_k: int = ..., where: Filter = ..., fold_duplicates: bool = ...
    ) -> list[list[Hit]]: ...

    def search(
        self, query: str | Sequence[str], top_k: int = 10, where: Filter = EVERYTHING, fold_duplicates: bool = False
    ) -> list[Hit] | list[list[Hit]]:
        """The best entries for a sentence, or for each of several."""
        texts = [_checked(text) for text in ([query] if isinstance(query, str) else query)]
        hits = self._find(lambda searcher: searcher.text_queries(texts), top_k, where, fold_duplicates)
        return hits[0] if isinstance(query, str) else hits

    def search_image(
        self, image: ImageSource, top_k: int = 10, where: Filter = EVERYTHING, fold_duplicates: bool = False
    ) -> list[Hit]:
        """The entries that look and read most like an image, given as a path or as its bytes."""
        return self._find(lambda searcher: [searcher.image_query(image)], top_k, where, fold_duplicates)[0]

    def similar(self, id: str, top_k: int = 10, where: Filter = EVERYTHING) -> list[Hit]:
        """The other entries that look and read most like this one."""
        row, others = self._store.row(id, removed_too=True), replace(where, exclude=[id, *where.exclude])
        return self._find(lambda searcher: [searcher.similar(row)], top_k, others, False)[0]

    def _find(
        self, queries: Callable[[Searcher], Iterable[Query]], top_k: int, where: Filter, fold_duplicates: bool
    ) -> list[list[Hit]]:
        searcher, wanted = self._current(), _wanted(top_k, fold_duplicates)
        with self._store.suspecting_damage():
            hidden = searcher.hidden(where)
            rankings = (searcher.rank(query, wanted, hidden) for query in queries(searcher))
            return [self._hits(ranking, top_k, fold_duplicates) for ranking in rankings]

    def scores(self, query: str, ids: Sequence[str]) -> np.ndarray:
        """What `search` would score each of these entries."""
        searcher = self._current()
        rows = np.array([self._store.row(id) for id in ids], np.int64)
        return searcher.scores(next(searcher.text_queries([_checked(query)])), rows)

    def _hits(self, ranking: Ranking, top_k: int, fold_duplicates: bool) -> list[Hit]:
        if fold_duplicates:
            firsts = [places[0] for places in islice(groups.group(self._store, ranking.rows), top_k)]
            ranking = Ranking(*(column[firsts] for column in ranking))
        rows, *columns = ranking
        return list(map(Hit, self._store.entries(rows), *(column.tolist() for column in columns)))

    def get(self, id: str, removed_too: bool = False) -> Entry:
        return self._store.entries([self._store.row(id, removed_too)])[0]

    def ids(self, where: Filter = EVERYTHING, newest_first: bool = False) -> list[str]:
        """Those of `entries`."""
        return self._store.ids(self._rows(where, newest_first))

    def count(self, where: Filter = EVERYTHING) -> int:
        return len(self._rows(where))

    def entries(
        self, where: Filter = EVERYTHING, offset: int = 0, limit: int | None = None, newest_first: bool = False
    ) -> list[Entry]:
        """In the order in which they were added, or its reverse."""
        return list(self._each(self._rows(where, newest_first)[offset:][:limit]))

    def _rows(self, where: Filter, newest_first: bool = False) -> np.ndarray:
        return np.flatnonzero(self._current().hidden(where) == 0)[:: -1 if newest_first else 1]

    def _each(self, rows: np.ndarray) -> Iterator[Entry]:
        return (entry for page in pages(rows) for entry in self._store.entries(page))

    def facets(self) -> dict[str, dict[str, int]]:
        """By the name of a filter, each value in use with its number of entries, the largest first."""
        return {name: dict(self._value_counts(field, self.revision)) for name, field in _FACETS.items()}

    def doubtful(self, limit: int = 50, where: Filter = EVERYTHING) -> list[Entry]:
        """The images most worth labelling: those that the recognizer is least sure of, less their duplicates."""
        rows = self._store.doubtful_rows(where, _wanted(limit, True))
        with self._store.suspecting_damage():
            return self._store.entries([rows[places[0]] for places in islice(groups.group(self._store, rows), limit)])

    def duplicates(self, id: str) -> list[Entry]:
        """The other entries that show and say the same as this one."""
        with self._store.suspecting_damage():
            [others] = self._current().duplicates_of([self._store.row(id)])
        return list(self._each(others))

    def groups(self, templates: bool = False, where: Filter = EVERYTHING) -> Iterator[list[Entry]]:
        """Groups of two or more near-duplicates or, with `templates`, of variants of one picture."""
        rows = self._rows(where)
        with self._store.suspecting_damage():
            for places in groups.group(self._store, rows, templates, label="Grouping"):
                if len(places) > 1:
                    yield list(self._each(rows[places]))

    def export(self, table: str | Path, where: Filter = EVERYTHING) -> int:
        """Write CSV, or JSON Lines if the name ends in .jsonl. Gives the number of entries."""
        return export_table(self._store, self._rows(where), Path(table))

    def backup(self, file: str | Path) -> None:
        """Copy the library to `file`, and its uploads to `file.uploads`. Others may go on using it."""
        upkeep.back_up(self._store, Path(file).expanduser())

    def check(self) -> list[upkeep.Problem]:
        """Look for damaged vectors and missing files, and mend what can be computed again."""
        return upkeep.check(self._store, self._current().models)

    def export_doubtful(self, table: str | Path, limit: int = 50, where: Filter = EVERYTHING) -> int:
        """Write `doubtful` as a table to be labelled. Gives the number of entries."""
        if Path(table).exists():
            raise UserError(f"{table}: already exists, and may hold labels; name another file")
        rows = self._store.rows([entry.id for entry in self.doubtful(limit, where)], removed_too=True)
        return export_table(self._store, list(rows.values()), Path(table), LABELLING_COLUMNS)

    def original(self, id: str, removed_too: bool = False) -> Original:
        """An entry's file, if it still holds that picture."""
        return original_of(self._store, self._store.row(id, removed_too))

    def zipped(self, ids: Sequence[str]) -> Iterator[bytes]:
        """A zip of these entries' files, piece by piece. Unknown ids are passed over, unless all are."""
        if not (rows := self._store.rows(ids, removed_too=True)):
            raise UnknownEntry("ids: none of them is the id of a meme")
        return zipped(self._store, list(rows.values()))

    def add(
        self, image: ImageSource, name: str = "", *, chat: str = "", restore: bool = False, **corrections: Any
    ) -> Entry:
        """Keep an image in a folder beside the library. `name` only suggests a title and a file name.

        Content that the library already has gives that entry. If it was removed, it stays so unless you `restore` it.
        What a `chat` collects is unapproved.
        """
        return self.upload(Upload(image, name, corrections, chat=chat, restore=restore)).entry

    def upload(self, upload: Upload) -> Added:
        """Like `add`, and also says whether the image was new."""
        _warn_of_label(upload.corrections)
        return add_image(self._store, self._upload_models(), upload)

    def prepare_uploads(self) -> None:
        """Load the models now, so that the first upload does not wait for them."""
        analysis.warm_up(self._upload_models())

    def _upload_models(self) -> Models:
        if remembered(self._store).is_new:
            adopt(self._store, choose(remembered(self._store)))
        return self._current().models

    def correct(self, id: str, /, **corrections: Any) -> Entry:
        """Set fields, such as `title`, `tags`, `acts` or `content_rating`. `None` restores what was computed."""
        return self._edit_one(id, Edit(corrections))

    def corrections(self, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        """By id, the fields that a person gave, also of removed entries. Unknown ids are passed over."""
        rows = list(self._store.rows(ids, removed_too=True).values())
        return {record.id: record.given for record in self._store.records(rows)}

    def merge(self, keep: str, others: Sequence[str]) -> Entry:
        """Remove other copies of a picture, and pass on to the one that stays what it lacks of their details."""
        with self._store.transaction():
            row = self._store.row(keep)
            copies = [other for other in self._store.rows(others, removed_too=True).values() if other != row]
            apply_edit(self._store, [row], inherited(self._store.record(row), self._store.records(copies)))
            apply_edit(self._store, copies, Edit(removed=True))
        analysis.embed(self._store, self._current().models, [row])
        return self.get(keep)

    def remove(self, id: str) -> None:
        """Hide an entry, even from indexing and uploads, until `restore` brings it back. Its file stays."""
        self._edit_one(id, Edit(removed=True))

    def restore(self, id: str) -> Entry:
        """Undo `remove`."""
        return self._edit_one(id, Edit(removed=False))

    def approve(self, id: str) -> Entry:
        """Let a sticker that one chat collected go to all."""
        return self._edit_one(id, Edit(approved=True))

    def erase_collected(self, chat: str) -> int:
        """Delete a chat's unapproved stickers for good, with their files and cached copies. Gives their number."""
        with self._store.transaction():
            erased = self._store.erase_collected(storable(chat))
            for record in erased:  # before the commit, so that a kill leaves no file that nothing names
                Path(self._store.file(record.path)).unlink(missing_ok=True)
        forget([record.hash for record in erased])
        return len(erased)

    def edit(self, ids: Sequence[str], edit: Edit) -> list[str]:
        """Change many entries, all or none. Unknown ids are passed over. Gives the ids of those that changed."""
        changed = apply_edit(self._store, list(self._store.rows(ids, removed_too=True).values()), edit)
        _warn_of_label(edit.corrections)
        for page in pages(changed, _TEXT_BATCH):
            analysis.embed(self._store, self._current().models, page)
        return self._store.ids(changed)

    def _edit_one(self, id: str, edit: Edit) -> Entry:
        row = self._store.row(id, removed_too=edit.removed is False)
        self.edit([id], edit)
        return self._store.entries([row])[0]


def _warn_of_label(corrections: Mapping[str, Any]) -> None:
    if warning := label_warning(tidy_all(corrections).get("label")):
        log.warning("%s", warning)


def _checked(query: str) -> str:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UserError(f"the query is longer than the limit of {MAX_QUERY_CHARACTERS:,} characters")
    return storable(query)


def _wanted(top_k: int, fold_duplicates: bool) -> int:
    if top_k < 1:
        raise UserError(f"asked for {top_k} results; ask for one or more")
    return min(10 * top_k + 100 if fold_duplicates else top_k, 2**31)
