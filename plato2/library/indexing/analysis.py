"""Computing what entries still lack. Each batch is saved as it ends, so a run that stops loses only that one."""

import io
import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

from plato2.acts.stickers import Judgement, Sticker, judge_identity
from plato2.errors import UserError
from plato2.images import media
from plato2.images.decoding import BrokenImage, ImageSource, SharedImage, read_image
from plato2.images.media import Description
from plato2.library.duplicates.fingerprint import fingerprints
from plato2.library.entry import MAX_FIELD_CHARACTERS, items_of, storable
from plato2.library.indexing.sources import UnpackedPacks
from plato2.library.models import Models, remembered
from plato2.library.store import Kind, Record, Store, Todo, pages
from plato2.library.store.rows import Rows
from plato2.library.word_matching import for_encoder
from plato2.memes.labels import NON_MEME
from plato2.ocr.reading import unread_text
from plato2.storage.cache import key_of
from plato2.system.cores import map_on_cores
from plato2.system.progress import track

log = logging.getLogger(__name__)

_BATCH = 8
_TEXT_BATCH = 128


@dataclass
class WordsRead:
    """What a worker made of an entry's words, to spare the writer. It counts only if they are still the same."""

    wording: str
    meaning: np.ndarray | None
    sticker: Sticker  # less its picture, which is the one that the worker saw
    judgement: Judgement | None


@dataclass
class Findings:
    """What one look at an image gave."""

    content: bytes
    todo: int
    digest: str
    row: int = 0
    file: str = ""
    fault: str = ""
    unread: bool = False  # it shows text that OCR could not read
    found: dict[str, str] = field(default_factory=dict)
    vectors: dict[Kind, np.ndarray | None] = field(default_factory=dict)
    doubt: float | None = None
    media: Description | None = None
    record: Record | None = None  # as it was before
    words: WordsRead | None = None


Looker = Callable[[Models, Iterator[Findings]], Generator[Findings, None, None]]


def look_on_cores(models: Models, images: Iterator[Findings]) -> Generator[Findings, None, None]:
    return map_on_cores(partial(look, models), images)


def complete(store: Store, models: Models, look_at: Looker = look_on_cores) -> int:
    """Finish the unfinished entries. Gives their number."""
    unfinished = len(store.unfinished_rows(Todo.IMAGE | Todo.MEANING))
    _note_judge(store)
    rows = np.union1d(store.unfinished_rows(Todo.IMAGE), [] if store.is_copy else store.rows_without_media())
    unread: list[str] = []
    looks = look_at(models, _opened(store, rows))
    with closing(looks), closing(track(looks, "Indexing", len(rows))) as counted:
        while batch := list(islice(counted, _BATCH)):
            with store.transaction():
                _check_models(store, models)
                for findings in batch:
                    if (record := store.record(findings.row)).hash == findings.digest:  # it may have changed meanwhile
                        keep(store, record, findings)
            embed(store, models, [findings.row for findings in batch], batch)
            unread += [findings.file for findings in batch if findings.unread]
    if unread:
        log.warning("%s", unread_text(len(unread), UnpackedPacks(store).name_of(unread[0]), "--ocr-script"))
    if len(reworded := store.unfinished_rows(Todo.MEANING)):
        for page in track(list(pages(reworded, _TEXT_BATCH)), "Encoding text"):
            embed(store, models, page)
    rate_all(store, models)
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
            yield Findings(content, todo, record.hash, record.row or 0, file, record=record)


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
    models.judge.judge([Sticker("hello")])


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
        reading = models.ocr.read(content)
        findings.found["text"], findings.unread = storable(reading.text)[:MAX_FIELD_CHARACTERS], reading.unread
    if labelling:
        recognition = models.recognizer.recognize(content)
        findings.found["label"], findings.doubt = recognition.label, recognition.doubt


def read_words(models: Models, findings: Findings) -> None:
    """What `embed` will need for this image, as far as the findings tell."""
    if findings.fault or not findings.record:
        return
    record = replace(findings.record, found=findings.record.found | findings.found)
    meaning = models.meanings([for_encoder(record.wording)])[0] if record.wording else None
    sticker, picture, judgement = _sticker(record), findings.vectors.get("picture"), None
    if picture is not None or not models.chosen.encoder:
        as_stored = None if picture is None else picture.astype(np.float16).astype(np.float32)
        [judgement] = models.judge.judge([sticker._replace(picture=as_stored)])
    findings.words = WordsRead(record.wording, meaning, sticker, judgement)


def keep(store: Store, record: Record, findings: Findings) -> int:
    """Save findings with their record, inside a transaction. Gives its row."""
    if findings.todo & Todo.LABEL:
        record.found.pop("label", None)
        record.doubt = findings.doubt
    record.found |= findings.found
    record.fault, record.media = findings.fault, findings.media or record.media
    record.todo &= ~(findings.todo & Todo.IMAGE)
    if "picture" in findings.vectors:
        record.todo |= Todo.ACTS
    row = store.save(record)
    for kind, vector in findings.vectors.items():
        store.put_vector(kind, row, vector)
    return row


def embed(store: Store, models: Models, rows: Rows, looks: Sequence[Findings] = ()) -> None:
    """Bring the meaning, the acts and the content rating of these entries up to date with their wording."""
    read = [(findings.digest, findings.words) for findings in looks if findings.words]
    _encode(store, models, rows, {words.wording: words.meaning for _, words in read})
    judged = {(digest, words.sticker): words.judgement for digest, words in read if words.judgement}
    _rate(store, models, rows, store.transaction, judged)


def _encode(store: Store, models: Models, rows: Rows, vectors: dict[str, np.ndarray | None]) -> None:
    """`vectors` are those of the wordings that are encoded already."""
    wordings = {record.row: record.wording for record in store.records_to_encode(rows)}
    if not wordings:
        return
    if texts := list(set(wordings.values()) - {"", *vectors}):
        vectors = vectors | dict(zip(texts, models.meanings(list(map(for_encoder, texts))), strict=True))
    with store.transaction():
        _check_models(store, models)
        for record in store.records_to_encode(rows):
            if record.wording == wordings.get(record.row):  # or else whoever reworded it will encode it
                record.todo &= ~Todo.MEANING
                store.put_vector("meaning", store.save(record), vectors.get(record.wording))


def rate_all(store: Store, models: Models) -> None:
    """Rate whatever is unrated, or was rated by another judge. It opens no image."""
    _note_judge(store)
    batches = list(pages(store.unrated_rows(), _TEXT_BATCH))
    for page in track(batches, "Rating") if len(batches) > 1 else batches:
        _rate(store, models, page, store.transaction_or_copy, {})


def _note_judge(store: Store) -> None:
    if store.setting("judge") != judge_identity():
        with store.transaction_or_copy():
            store.redo(Todo.ACTS)
            store.delete_vectors("acts")  # a removed entry's would stay, and may have another length
            store.set("judge", judge_identity())


def _rate(
    store: Store,
    models: Models,
    rows: Rows,
    transaction: Callable[[], AbstractContextManager[None]],
    known: Mapping[tuple[str, Sticker], Judgement],
) -> None:
    """`known` are judgements that are made already, by the image's hash and the words."""
    if not (records := store.records(store.unrated_rows(rows))):
        return
    judgements = {record.row: found for record in records if (found := known.get((record.hash, _sticker(record))))}
    unknown = [record for record in records if record.row not in judgements]
    pictures = store.vectors("picture", [record.row or 0 for record in unknown])
    stickers = [
        _sticker(record)._replace(picture=picture if picture.any() else None)
        for record, picture in zip(unknown, pictures, strict=True)
    ]
    judgements |= zip((record.row for record in unknown), models.judge.judge(stickers), strict=True)
    with transaction():
        _check_models(store, models)
        for judged in records:
            record, judgement = store.record(judged.row), judgements[judged.row]
            if (record.hash, record.todo, _sticker(record)) == (judged.hash, judged.todo, _sticker(judged)):
                record.found |= {"acts": ",".join(judgement.acts), "content_rating": judgement.content_rating}
                record.todo &= ~Todo.ACTS
                store.put_vector("acts", store.save(record), judgement.vector)


def _sticker(record: Record) -> Sticker:
    told = record.given.get("acts", record.described.get("acts", ""))
    if "acts" in record.given and not told:  # a person says that it does none of them
        told = "other"
    return Sticker(
        record["title"], record["text"], record["description"], items_of(record["tags"]), acts=items_of(told)
    )


def _check_models(store: Store, models: Models) -> None:
    if (now := remembered(store)).changes_from(models.chosen) or now.read_all != models.chosen.read_all:
        raise UserError(f"{store.path}: another `plato2 index` has changed its models meanwhile; run this again")
