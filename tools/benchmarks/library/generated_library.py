"""A large library of made-up entries, for the benchmarks of search, listings and the page."""

import json
from pathlib import Path

import numpy as np

from plato2 import sample
from plato2.arrays import unit
from plato2.library import word_matching
from plato2.library.entry import FIELDS
from plato2.library.models import Chosen, Model, Models, choose
from plato2.library.store import Kind, Store

SIZES: dict[Kind, int] = {"meaning": 384, "picture": 384, "fingerprint": 128}
VOCABULARY = 100_000
STEP = 10_000


class Language:
    """Made-up words, as unevenly used as real ones (Zipf's law)."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        syllables = np.array([first + second for first in "bcdfghjklmnprstvwz" for second in "aeiou"])
        self._words = np.array(["".join(random.choice(syllables, 1 + len(str(n)) // 2)) for n in range(VOCABULARY)])
        self._shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))

    def sentences(self, count: int, length: int, random: np.random.Generator) -> list[str]:
        ranks = np.searchsorted(self._shares, random.uniform(0, self._shares[-1], (count, length)))
        return [" ".join(sentence) for sentence in self._words[ranks].tolist()]


def generate(path: Path, entries: int, sees: bool = False) -> None:
    """Entries of 15 words with every kind of vector, written in bulk.

    If it `sees`, it has a new library's models, and its pictures' vectors are scattered around the sample stickers'.
    """
    random, language, store = np.random.default_rng(1), Language(), Store(path, create=True)
    chosen = choose(Chosen()) if sees else Chosen(encoder=Model(source="generated", identity="generated"))
    store.set("models", chosen.model_dump())
    centres: dict[Kind, np.ndarray] = {kind: np.zeros((1, size), np.float32) for kind, size in SIZES.items()}
    if sees:
        centres["picture"] = Models(chosen).image_text.embed_images(sorted((sample.FOLDER / "meme_set").iterdir()))
    blank = dict.fromkeys((*FIELDS, "stamp", "fault"), "") | {"given": "{}", "imported": "{}"}
    zero = dict.fromkeys(("missing", "removed", "todo", "labelled"), 0)
    for start in range(1, entries + 1, STEP):
        with store.transaction():
            rows = range(start, min(start + STEP, entries + 1))
            for row, text in zip(rows, language.sentences(len(rows), 15, random), strict=True):
                found = {"text": text, "collection": f"pack{row % 10}"}
                columns = {**blank, **zero, **found, "found": json.dumps(found), "spelling": text, "shown": 1}
                columns |= {"row": row, "revision": row, "id": f"{row:016x}", "hash": f"{row:064x}", "path": f"{row}"}
                marks = ",".join("?" * len(columns))
                store.sql(f"INSERT INTO entries ({','.join(columns)}) VALUES ({marks})", *columns.values())
                store.sql("INSERT INTO terms (rowid, body) VALUES (?, ?)", row, " ".join(word_matching.terms(text)))
            for kind, choices in centres.items():
                scatter = unit(random.standard_normal((len(rows), choices.shape[1]), np.float32))
                vectors = unit(random.choice(choices, len(rows)) + scatter)
                for row, vector in zip(rows, vectors, strict=True):
                    store.put_vector(kind, row, vector)
