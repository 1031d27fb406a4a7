"""Searching a large generated library that sees.

    python tools/benchmarks/library/library_search.py generate SCRATCH [--entries 500000]
    python tools/benchmarks/library/library_search.py speed SCRATCH
    python tools/benchmarks/library/library_search.py recall SCRATCH

`speed` times a search against one NumPy product, leaving out the query's encoding, in a second pass so that the file
is in the system's cache. It also times a whole `plato2 search` against the same among 306 entries. `recall` counts how
many of the exact first ten are found. Half of the queries are four words of an entry, and half describe a picture.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
from generated_library import generate
from scipy.sparse import csr_array

from plato2.library import Filter, Library, word_matching
from plato2.library.search.queries import Query, Statistics
from plato2.library.search.searcher import Searcher, SearcherCache
from plato2.library.store import Store, pages
from plato2.storage.tables import read_table

QUERIES = 60
SMALL = 306


def queries_for(store: Store) -> dict[str, Query]:
    table = read_table(Path(__file__).with_name("sticker_queries.tsv"), ["image", "kind", "query"])
    described = [row.cells["query"] for row in table if row.cells["kind"].startswith("picture")]
    rows = np.random.default_rng(2).integers(1, store.last_row, QUERIES // 2)
    texts = [" ".join(text.split()[5:9]) for text in store.spellings(rows)] + described[::4][: QUERIES // 2]
    return dict(zip(texts, SearcherCache(store).current().text_queries(texts), strict=True))


def overlaps(grams: word_matching.Grams, queries: Sequence[str], spelt: Sequence[str]) -> np.ndarray:
    """`Grams.overlaps` for many queries at once."""
    owner, gram = word_matching._grams([*queries, *spelt])
    weights = csr_array((grams._weights[grams._seen[gram]], (owner, gram)))
    (own, other), power = np.split(weights.sum(axis=1), [len(queries)]), word_matching._LENGTH_POWER
    shared = (weights[len(queries) :] @ weights[: len(queries)].sign().T).T.toarray()
    return (shared / np.outer(own ** (1 - power), other**power)).astype(np.float32)


def exact_first_ten(store: Store, queries: Sequence[Query]) -> list[np.ndarray]:
    """Rows, from the exact score of every entry."""
    rows = np.sort(store.rows_where(Filter()))
    grams = Statistics.of(store, rows).grams
    parts: dict[str, list[np.ndarray]] = {name: [] for name in ("words", *queries[0].vectors)}
    for page in pages(rows, 10_000):
        parts["words"].append(overlaps(grams, [query.spelt for query in queries], store.spellings(page)))
        for kind in queries[0].vectors:
            parts[kind].append(np.concatenate([query.vectors[kind] for query in queries]) @ store.vectors(kind, page).T)
    firsts = []
    for index, query in enumerate(queries):
        signals = {name: np.concatenate([page[index] for page in some]) for name, some in parts.items()}
        having = store.rows_with_terms(word_matching.terms(query.spelt), -1)
        literal = np.isin(rows, having[word_matching.have_words(store.spellings(having), query.spelt)])
        scores = query.blend.scores(signals) + 2 * literal
        firsts.append(rows[np.argpartition(scores, -10)[-10:]])
    return firsts


def recall(path: Path) -> None:
    with closing(Store(path)) as store, Library.load(path) as library:
        queries = queries_for(store)
        found = [[store.row(hit.meme.id) for hit in hits] for hits in library.search(list(queries))]
        shares = np.mean(list(map(np.isin, exact_first_ten(store, list(queries.values())), found)), axis=1)
    by_words, by_picture = map(np.mean, np.split(shares, [QUERIES // 2]))
    print(f"of the exact first ten: {shares.mean():.1%}; by words {by_words:.1%}, by picture {by_picture:.1%}")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Of processor time, which other programs on the machine disturb less than they do the clock."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def start_seconds(path: Path) -> float:
    before = os.times()
    subprocess.run([Path(sys.executable).with_name("plato2"), "search", path, "hello"], check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def speed(path: Path, small: Path) -> None:
    large_start, small_start = np.median([[start_seconds(one) for one in (path, small)] for _ in range(3)], axis=0)
    print(f"plato2 search: {large_start:.1f} s; among {SMALL}, {small_start:.1f} s: {large_start / small_start:.2f}×")
    print(f"its peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.2f} GB")

    with closing(Store(path)) as store:
        queries = queries_for(store)
    library, texts = Library.load(path), list(queries)
    peer = np.random.default_rng(3).random((len(library), queries[texts[0]].vectors["picture"].size), np.float32)
    works: dict[str, Callable[[str], object]] = {
        "one NumPy product over the pictures' vectors": lambda text: peer @ queries[text].vectors["picture"][0],
        "search": library.search,
        "search in a collection": lambda text: library.search(text, where=Filter(collection="pack3")),
    }
    with patch.object(Searcher, "text_queries", lambda _, texts: map(queries.get, texts)):
        times = np.array([[seconds(work, text) for work in works.values()] for text in texts * 2])[len(texts) :]
    for name, column in zip(works, times.T, strict=True):
        low, ratio, high = np.percentile(times[:, 0] / column, [5, 50, 95])
        median, p95 = np.percentile(column * 1000, [50, 95])
        print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms; {ratio:.2f}× the product ({low:.2f}–{high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["generate", "speed", "recall"])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--entries", type=int, default=500_000)
    options = parser.parse_args()
    large, small = options.scratch / "large.db", options.scratch / "small.db"
    if options.step == "generate":
        for path, entries in {small: SMALL, large: options.entries}.items():
            generate(path, entries, sees=True)
            with closing(Store(path)) as store:
                SearcherCache(store).current().prepare()  # as `plato2 index` does at its end
    elif options.step == "speed":
        speed(large, small)
    else:
        recall(large)


if __name__ == "__main__":
    main()
