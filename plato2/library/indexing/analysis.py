"""Computing what entries still lack. Each batch is saved as it ends, so a run that stops loses only that one."""

import io
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

from plato2.errors import UserError
from plato2.images import media
from plato2.images.decoding import BrokenImage, ImageSource, SharedImage, read_image
from plato2.images.media import Description
from plato2.library.duplicates.fingerprint import fingerprints
from plato2.library.entry import MAX_FIELD_CHARACTERS, storable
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
    digest: str
    row: int = 0
    file: str = ""
    fault: str = ""
    found: dict[str, str] = field(default_factory=dict)
    vectors: dict[Kind, np.ndarray | None] = field(default_factory=dict)
    doubt: float | None = None
    media: Description | None = None


Looker = Callable[[Models, Iterator[Findings]], Generator[Findings, None, None]]


def look_on_cores(models: Models, images: Iterator[Findings]) -> Generator[Findings, None, None]:
    return map_on_cores(partial(look, models), images)


def complete(store: Store, models: Models, look_at: Looker = look_on_cores) -> int:
    """Finish the unfinished entries. Gives their number."""
    unfinished = len(store.unfinished_rows(Todo.ALL))
    rows = np.union1d(store.unfinished_rows(Todo.IMAGE), [] if store.is_copy else store.rows_without_media())
    looks = look_at(models, _opened(store, rows))
    with closing(looks), closing(track(looks, "Indexing", len(rows))) as counted:
        while batch := list(islice(counted, _BATCH)):
            with store.transaction():
                _check_models(store, models)
                for findings in batch:
                    if (record := store.record(findings.row)).hash == findings.digest:  # it may have changed meanwhile
                        keep(store, record, findings)
            embed(store, models, [findings.row for findings in batch])
    if len(reworded := store.unfinished_rows(Todo.MEANING)):
        for page in track(list(pages(reworded, _TEXT_BATCH)), "Encoding text"):
            embed(store, models, page)
    return unfinished


def _opened(store: Store, rows: np.ndarray) -> Iterator[Findings]:
    """A file that is out of reach or has changed again is no fault of the image, so it stays to do."""
    for record in (record for page in pages(rows, _BATCH) for record in store.records(page)):
        try:
            content = read_image(file := store.file(record.path))
        except BrokenImage as error:
            log.log(logging.WARNING if record.todo else logging.DEBUG, "%s", error)
            continue
        if key_of(content) == record.hash:
            todo = record.todo | (0 if record.media else Todo.FINGERPRINT)
            yield Findings(content, todo, record.hash, record.row or 0, file)


def examine(models: Models, image: ImageSource, todo: Todo) -> Findings:
    """Look at one image, which must be whole."""
    content = read_image(image)
    if (findings := look(models, Findings(content, todo, key_of(content)))).fault:
        raise BrokenImage(image, findings.fault)
    return findings


def warm_up(models: Models) -> None:
    """With noise, which no cache has the results of."""
    Image.fromarray(np.random.default_rng().integers(0, 256, (32, 32), np.uint8)).save(noise := io.BytesIO(), "PNG")
    examine(models, noise.getvalue(), Todo.ALL)
    models.meanings(["hello"])


def look(models: Models, findings: Findings) -> Findings:
    try:
        _look_closely(models, findings)
    except BrokenImage as error:
        findings.fault = error.reason
    return findings


def _look_closely(models: Models, findings: Findings) -> None:
    content, labelling = SharedImage(findings.content), findings.todo & Todo.LABEL and models.chosen.labels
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
