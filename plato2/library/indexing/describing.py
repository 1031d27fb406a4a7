"""Asking a vision model about each entry once. Answers may cost money, so each is saved as it comes."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, picture
from plato2.library.indexing import analysis
from plato2.library.indexing.scanning import content_of
from plato2.library.indexing.vision_model import VISION_FIELDS, Undescribed, VisionModel
from plato2.library.models import Models
from plato2.library.store import Store, Todo
from plato2.system.progress import track

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300


def describe_all(store: Store, models: Models, vision: VisionModel) -> None:
    """An image that the model refuses is passed over. A failure of the service ends the run."""
    for row in track(store.undescribed_rows(), "Describing"):
        _describe(store, models, vision, row)


def _describe(store: Store, models: Models, vision: VisionModel, row: int) -> None:
    record = store.record(row)
    if record.described or record.missing or record.removed or record.given.keys() >= set(VISION_FIELDS):
        return
    file = store.file(record.path)
    try:
        if not (fields := next(filter(None, (copy.described for copy in store.records_with_content(record.hash))), {})):
            if not (content := content_of(file, record)):
                raise Undescribed("the file is gone, or has changed since it was indexed")
            fields = vision.describe(picture(content))
    except (BrokenImage, Undescribed) as error:
        log.warning("%s: not described (%s)", file, getattr(error, "reason", error))
        return
    with store.transaction():
        if (current := store.record(row)).hash == record.hash:  # it may have been erased meanwhile
            current.described, current.todo = fields, current.todo | Todo.ACTS
            store.save(current)
    analysis.embed(store, models, [row])


@contextmanager
def in_background(store: Store, models: Callable[[], Models], vision: VisionModel) -> Iterator[None]:
    """While the service fails, the pauses between requests double. Leaving does not wait for an answer."""
    stop = threading.Event()

    def work() -> None:
        waiting: deque[int] = deque()
        revision, pause = 0, 0.0
        queued: set[int] = set()
        while not stop.wait(pause or (0 if waiting else POLL_SECONDS)):
            try:
                if (now := store.revision) != revision:
                    new = [
                        row for row in store.undescribed_rows(revision if now > revision else 0) if row not in queued
                    ]
                    waiting.extendleft(new)
                    queued.update(new)
                    revision = now
                if waiting:
                    _describe(store, models(), vision, waiting[0])
                    waiting.popleft()
                pause = 0
            except Exception as error:  # whatever it is, later uploads still want describing
                waiting.rotate(-1)  # in case that image is the cause
                pause = min(2 * pause or POLL_SECONDS, _LONGEST_PAUSE_SECONDS)
                if not stop.is_set():
                    log.warning(
                        "Describing goes on in %.0f s: %s", pause, error, exc_info=not isinstance(error, UserError)
                    )

    threading.Thread(target=work, name="describing", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
