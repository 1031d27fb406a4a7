"""One run of `index`, from top to bottom."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, read_image
from plato2.images.media import describe
from plato2.library.duplicates.fingerprint import fingerprints
from plato2.library.entry import Filter, tidy
from plato2.library.indexing import analysis
from plato2.library.indexing.scanning import scan, stamp_of
from plato2.library.indexing.sources import UnpackedPacks
from plato2.library.indexing.vision_model import VisionModel
from plato2.library.models import Chosen, Models, adopt, remembered
from plato2.library.store import Store, pages
from plato2.library.tables import POSTS, import_notes, read_notes
from plato2.packs.unpacking import is_pack_file
from plato2.storage.cache import key_of
from plato2.system.progress import track

log = logging.getLogger(__name__)

_NAMED = 20


@dataclass(frozen=True)
class Summary:
    """What a run found in its folder and gave to the models, then how the whole library stands."""

    added: int
    changed: int
    moved: int
    gone: int
    unchanged: int
    processed: int
    broken: int
    textless: int
    total: int
    skipped: int = 0


def check_sources(folder: Path, table: Path | None) -> None:
    """Refuse before anything is written."""
    if not folder.exists():
        raise UserError(f"{folder}: no such folder; is its drive plugged in?")
    if not (folder.is_dir() or is_pack_file(folder)):
        raise UserError(f"{folder}: not a folder or a pack (.zip, .wastickers); give the folder that it is in")
    if table:
        deque(read_notes(table), maxlen=0)


def update(
    store: Store,
    folder: Path,
    models: Models,
    table: Path | None,
    collection: str | None,
    vision: VisionModel | None,
    worker: tuple[int, int],
) -> Summary:
    check_sources(folder, table)
    folder = folder.resolve()
    before = remembered(store)
    if "text_encoder" in models.chosen.changes_from(before):
        models.meanings([""])  # one that does not load must fail before the old vectors go
    if (changed := adopt(store, models.chosen)) and store.revision:
        log.info("Another %s: computing again what depends on it", " and ".join(changed).replace("_", " "))
    _offer_sight(store, before, models.chosen)
    counts = scan(store, folder, tidy("collection", collection) if collection else None)
    if (posts := folder / POSTS).is_file():
        state = [stamp_of(posts), store.last_row]
        if store.setting(f"read {store.name(posts)}") != state or counts["moved"]:
            import_notes(store, posts, folder)
            store.set(f"read {store.name(posts)}", state)
    if table:
        import_notes(store, table, folder)
    processed = analysis.complete(store, models, worker)
    if vision:
        analysis.describe(store, models, vision, worker)

    broken, packs = store.faults(worker), UnpackedPacks(store)
    for path, fault in broken:
        log.warning("%s: %s", packs.name_of(str(store.file(path))), fault)
    return Summary(
        **{name: counts[name] for name in ("added", "changed", "moved", "gone", "unchanged")},
        processed=processed,
        broken=len(broken) + counts["unreadable"],
        textless=_report_textless(store, packs),
        total=store.count(Filter()),
        skipped=counts["skipped"],
    )


def _offer_sight(store: Store, before: Chosen, chosen: Chosen) -> None:
    """Tell a library from before sight of it, once."""
    if chosen.encoder or store.setting("sight offered"):
        return
    if not (before.is_new or before.encoder):
        log.info("To search by what the pictures show as well, add `--encoder builtin` (a download of 1.5 GB)")
    store.set("sight offered", True)


def _report_textless(store: Store, packs: UnpackedPacks) -> int:
    rows = sorted(store.rows_where(Filter(textless=True)))
    for entry in store.entries(rows[:_NAMED]):
        log.info("%s: no usable text", packs.name_of(str(entry.image)))
    if len(rows) > _NAMED:
        log.info("… and %d more; `plato2 library LIBRARY export FILE --textless` lists them all", len(rows) - _NAMED)
    return len(rows)


_BATCH = 64


def complete_older_entries(store: Store, worker: tuple[int, int]) -> None:
    """It needs no model, and hides no entry meanwhile. A file that is out of reach waits for a later run."""
    if store.is_copy or not len(rows := store.rows_without_media(worker)):
        return
    for page in track(list(pages(rows, _BATCH)), "Completing older entries"):
        looked = []
        for record in store.records(page):
            with suppress(BrokenImage):
                if key_of(content := read_image(store.file(record.path))) == record.hash:
                    looked.append((record, describe(content), fingerprints(content)))
        with store.transaction():
            for record, media, vectors in looked:
                if (current := store.record(record.row)).hash == record.hash:  # it may have changed meanwhile
                    current.media = media
                    row = store.save(current)
                    for kind, vector in vectors.items():
                        store.put_vector(kind, row, vector)
