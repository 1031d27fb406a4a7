"""Giving entries that were indexed in format 1 what needs their files, and so could not be migrated."""

from contextlib import suppress

from plato2.library.fingerprint import fingerprints
from plato2.library.store import Store, pages
from plato2.memes.cache import key_of
from plato2.memes.images import BrokenImage, read_image
from plato2.memes.media import describe
from plato2.system.progress import track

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
