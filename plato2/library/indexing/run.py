"""One run of `index`, from top to bottom."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from plato2.errors import UserError
from plato2.library.entry import Filter, tidy
from plato2.library.indexing import analysis
from plato2.library.indexing.cluster import Cluster
from plato2.library.indexing.describing import describe_all
from plato2.library.indexing.scanning import scan, stamp_of
from plato2.library.indexing.sources import UnpackedPacks
from plato2.library.indexing.vision_model import VisionModel
from plato2.library.models import Chosen, ModelOptions, Models, adopt, remembered
from plato2.library.store import Store
from plato2.library.tables import POSTS, Note, import_notes, read_notes
from plato2.packs.archives import check_encoding
from plato2.packs.unpacking import is_pack_file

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


@dataclass(frozen=True)
class IndexJob(ModelOptions):
    """What one run is asked to do. Making it refuses a wrong folder or table, before anything is written."""

    folder: Path
    table: str | Path | None = None
    collection: str | None = None
    vision: VisionModel | None = None
    force_table: bool = False  # its cells replace later corrections too
    zip_encoding: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    notes: list[Note] = field(default_factory=list, init=False, repr=False)  # the table's rows

    def __post_init__(self) -> None:
        if not self.folder.exists():
            raise UserError(f"{self.folder}: no such folder; is its drive plugged in?")
        if not (self.folder.is_dir() or is_pack_file(self.folder)):
            raise UserError(f"{self.folder}: not a folder or a pack (.zip, .wastickers); give the folder that it is in")
        self.looker()
        if self.zip_encoding:
            check_encoding(self.zip_encoding)
        self.notes.extend(read_notes(Path(self.table)) if self.table else ())

    def looker(self) -> analysis.Looker:
        in_process = self.workers is None and not self.scheduler
        return analysis.look_on_cores if in_process else Cluster(self.workers, self.scheduler).look


def update(store: Store, models: Models, job: IndexJob) -> Summary:
    folder = job.folder.resolve()
    before = remembered(store)
    if "text_encoder" in models.chosen.changes_from(before):
        models.meanings([""])  # one that does not load must fail before the old vectors go
    if (changed := adopt(store, models.chosen)) and store.revision:
        log.info("Another %s: computing again what depends on it", " and ".join(changed).replace("_", " "))
    _offer_sight(store, before, models.chosen)
    counts = scan(store, folder, job.collection and tidy("collection", job.collection), job.zip_encoding)
    if (posts := folder / POSTS).is_file():
        state = [stamp_of(posts), store.last_row]
        if store.setting(f"read {store.name(posts)}") != state or counts["moved"]:
            import_notes(store, read_notes(posts), posts, folder)
            store.set(f"read {store.name(posts)}", state)
    if job.table:
        import_notes(store, iter(job.notes), Path(job.table), folder, job.force_table)
    processed = analysis.complete(store, models, job.looker())
    if job.vision:
        describe_all(store, models, job.vision)

    broken, packs = store.faults(), UnpackedPacks(store)
    for path, fault in broken:
        log.warning("%s: %s", packs.name_of(str(store.file(path))), fault)
    return Summary(
        **{name: counts[name] for name in ("added", "changed", "moved", "gone", "unchanged")},
        processed=processed,
        broken=len(broken) + counts["unreadable"],
        textless=_report_textless(store, packs),
        total=len(store.rows_where(Filter())),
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
