"""Computing what entries still lack. Each batch is saved as it ends, so a run that stops loses only that one."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from plato2.errors import UserError
from plato2.images import media
from plato2.images.decoding import BrokenImage, ImageSource, picture, read_image
from plato2.images.media import Description
from plato2.library.duplicates.fingerprint import fingerprints
from plato2.library.entry import MAX_FIELD_CHARACTERS, storable
from plato2.library.indexing.vision_model import Undescribed, VisionModel
from plato2.library.models import Models, remembered
from plato2.library.store import Kind, Record, Store, Todo, pages
from plato2.library.word_matching import for_encoder
from plato2.memes.labels import NON_MEME
from plato2.storage.cache import key_of
from plato2.system.cores import map_on_cores
from plato2.system.progress import track

log = logging.getLogger(__name__)

_BATCH = 8
_TEXT_BATCH = 128


@dataclass
class Findings:
    """What one look at an image gave."""

    content: bytes
    todo: int
    fault: str = ""
    found: dict[str, str] = field(default_factory=dict)
    vectors: dict[Kind, np.ndarray | None] = field(default_factory=dict)
    doubt: float | None = None
    media: Description | None = None


def complete(store: Store, models: Models, worker: tuple[int, int] = (0, 1)) -> int:
    """Finish this worker's share, given as (rank, workers), of the unfinished entries. Gives their number."""
    rows = store.unfinished_rows(worker, text_only=False)
    with closing(_looks(store, models, rows)) as looks, closing(track(looks, "Indexing", len(rows))) as counted:
        while batch := list(islice(counted, _BATCH)):
            with store.transaction():
                _check_models(store, models)
                for record, findings in batch:
                    current = store.record(record.row)  # it may have been corrected meanwhile
                    if findings and current.hash == record.hash:
                        keep(store, current, findings)
            embed(store, models, np.array([record.row for record, _ in batch]))
    reworded = store.unfinished_rows(worker, text_only=True)
    if len(reworded):
        for page in track(list(pages(reworded, _TEXT_BATCH)), "Encoding text"):
            embed(store, models, page)
    return len(rows) + len(reworded)


def _looks(store: Store, models: Models, rows: np.ndarray) -> Generator[tuple[Record, Findings | None], None, None]:
    """Each row's record and findings, in order."""

    def open_and_look(record: Record) -> tuple[Record, Findings | None]:
        if findings := _open(store, record):
            look(models, findings)
        return record, findings

    records = (record for page in pages(rows, _BATCH) for record in store.records(page))
    yield from map_on_cores(open_and_look, records)


def _open(store: Store, record: Record) -> Findings | None:
    """Nothing if the file is out of reach or has changed again: that is no fault of the image, so it stays to do."""
    try:
        content = read_image(store.file(record.path))
    except BrokenImage as error:
        log.warning("%s", error)
        return None
    return Findings(content, record.todo) if key_of(content) == record.hash else None


def examine(models: Models, image: ImageSource, todo: Todo) -> Findings:
    """Look at one image, which must be whole."""
    findings = Findings(read_image(image), todo)
    look(models, findings)
    if findings.fault:
        raise BrokenImage(image, findings.fault)
    return findings


def look(models: Models, findings: Findings) -> None:
    try:
        _look_closely(models, findings)
    except BrokenImage as error:
        findings.fault = error.reason


def _look_closely(models: Models, findings: Findings) -> None:
    content, labelling = findings.content, findings.todo & Todo.LABEL and models.chosen.recognizer
    if findings.todo & Todo.FINGERPRINT:
        findings.vectors |= fingerprints(content)
        findings.media = media.describe(content)
    if findings.todo & Todo.PICTURE and models.chosen.encoder:  # a recognizer then finds this vector in the cache
        [findings.vectors["picture"]] = models.image_text.embed_images([content])
    if labelling and not models.chosen.read_all and models.recognizer.sure_non_meme(content):
        findings.found["label"], findings.doubt = NON_MEME, 0.0
        return
    if findings.todo & Todo.TEXT:
        findings.found["text"] = storable(models.ocr.read(content).text)[:MAX_FIELD_CHARACTERS]
    if labelling:
        recognition = models.recognizer.recognize(content)
        findings.found["label"], findings.doubt = recognition.label, recognition.doubt


def keep(store: Store, record: Record, findings: Findings) -> int:
    """Save findings with their record, inside a transaction. Gives its row."""
    if findings.todo & Todo.LABEL:
        record.found.pop("label", None)
        record.doubt = findings.doubt
    record.found |= findings.found
    record.fault, record.media = findings.fault, findings.media or record.media
    record.todo &= ~findings.todo | Todo.MEANING
    row = store.save(record)
    for kind, vector in findings.vectors.items():
        store.put_vector(kind, row, vector)
    return row


def embed(store: Store, models: Models, rows: Sequence[int] | np.ndarray) -> None:
    """Bring the meaning of these entries up to date with their wording."""
    wordings = {record.row: record.wording for record in store.records_to_encode(rows)}
    if not wordings:
        return
    texts = list(set(wordings.values()) - {""})
    vectors = dict(zip(texts, models.meanings(list(map(for_encoder, texts))), strict=True)) if texts else {}
    with store.transaction():
        _check_models(store, models)
        for record in store.records_to_encode(rows):
            if record.wording == wordings.get(record.row):  # or else whoever reworded it will encode it
                record.todo &= ~Todo.MEANING
                store.put_vector("meaning", store.save(record), vectors.get(record.wording))


def _check_models(store: Store, models: Models) -> None:
    if (now := remembered(store)).changes_from(models.chosen) or now.read_all != models.chosen.read_all:
        raise UserError(f"{store.path}: another `plato2 index` has changed its models meanwhile; run this again")


def describe(store: Store, models: Models, vision: VisionModel, worker: tuple[int, int] = (0, 1)) -> None:
    """Ask for a description of each image that has none. Answers may cost money, so each is saved at once."""
    for row in track(store.undescribed_rows().tolist(), "Describing"):
        record = store.record(row)
        if record["description"] or "description" in record.given or record.missing or record.removed:
            continue  # a person has cleared it, or it has changed meanwhile
        if int(record.hash[:8], 16) % worker[1] != worker[0]:  # by content, so that copies meet in one worker
            continue
        copies = (copy.found.get("description") for copy in store.records_with_content(record.hash))
        try:
            text = next(filter(None, copies), None) or vision.describe(picture(store.file(record.path)))
        except (BrokenImage, Undescribed) as error:
            log.warning("%s: not described (%s)", store.file(record.path), getattr(error, "reason", error))
            continue
        with store.transaction():
            current = store.record(row)
            current.found["description"] = text
            store.save(current)
        embed(store, models, [row])
