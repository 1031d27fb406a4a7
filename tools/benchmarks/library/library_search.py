"""A warm search of a large generated library that sees: its time against one NumPy product, its memory, and how many of
the exact first ten it finds.

    python tools/benchmarks/library/library_search.py SCRATCH.db [--entries 500000]

The first run only generates the library, so that the second shows the memory of searching alone. Half of the queries
are four words of an entry, and half describe a sticker's picture. The time leaves out encoding the query.
"""

import argparse
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from generated_library import generate
from scipy.sparse import csr_array

from plato2.library import Filter, Library, word_matching
from plato2.library.search.queries import Query
from plato2.library.search.searcher import Searcher
from plato2.library.store import pages
from plato2.storage.tables import read_table

QUERIES = 100


def query_texts(library: Library) -> list[str]:
    table = read_table(Path(__file__).with_name("sticker_queries.tsv"), ["image", "kind", "query"])
    described = [row.cells["query"] for row in table if row.cells["kind"].startswith("picture")]
    rows = np.random.default_rng(2).integers(1, len(library), QUERIES // 2)
    return [" ".join(text.split()[5:9]) for text in library._store.spellings(rows)] + described[: QUERIES // 2]


def overlaps(grams: word_matching.Grams, queries: Sequence[str], spelt: Sequence[str]) -> np.ndarray:
    """`Grams.overlaps` for many queries at once."""
    owner, gram = word_matching._grams([*queries, *spelt])
    weights = csr_array((grams._weights[grams._seen[gram]], (owner, gram)))
    (own, other), power = np.split(weights.sum(axis=1), [len(queries)]), word_matching._LENGTH_POWER
    shared = (weights[len(queries) :] @ weights[: len(queries)].sign().T).T.toarray()
    return shared / np.outer(own ** (1 - power), other**power)


def exact_first_ten(library: Library, queries: Sequence[Query]) -> np.ndarray:
    """[queries, 10]: rows, from the exact score of every entry."""
    store, rows, scores = library._store, library._rows(Filter()), []
    grams = library._current()._statistics(store.revision).grams
    for page in pages(rows, 10_000):
        signals = {"words": overlaps(grams, [query.spelt for query in queries], store.spellings(page))}
        for kind in queries[0].vectors:
            signals[kind] = np.concatenate([query.vectors[kind] for query in queries]) @ store.vectors(kind, page).T
        lines = ({name: values[index] for name, values in signals.items()} for index in range(len(queries)))
        scores.append(np.stack([query.blend.scores(line) for query, line in zip(queries, lines, strict=True)]))
    return rows[np.argpartition(np.concatenate(scores, axis=1), -10)[:, -10:]]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Of processor time, which other programs on the machine disturb less than they do the clock."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--entries", type=int, default=500_000)
    options = parser.parse_args()
    if not options.library.exists():
        generate(options.library, options.entries, sees=True)
        return
    library = Library.load(options.library)
    print(f"first search, loading the models and {len(library):,} entries: {seconds(library.search, 'hello'):.1f} s")
    library.duplicates(library.search("hello")[0].meme.id)
    print(f"peak memory, fingerprints too: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")

    texts = query_texts(library)
    queries = dict(zip(texts, library._current().text_queries(texts), strict=True))
    peer = np.random.default_rng(3).random((len(library), queries[texts[0]].vectors["picture"].size), np.float32)
    works: dict[str, Callable[[str], object]] = {
        "one NumPy product over the pictures' vectors": lambda text: peer @ queries[text].vectors["picture"][0],
        "search": library.search,
        "search in a collection": lambda text: library.search(text, where=Filter(collection="pack3")),
    }
    with patch.object(Searcher, "text_queries", lambda _, texts: map(queries.get, texts)):
        times = np.array([[seconds(work, text) for work in works.values()] for text in texts[:1] + texts])[1:]
        found = [[library._store.row(hit.meme.id) for hit in hits] for hits in library.search(list(queries))]
    for name, column in zip(works, times.T, strict=True):
        low, ratio, high = np.percentile(times[:, 0] / column, [5, 50, 95])
        median, p95 = np.percentile(column * 1000, [50, 95])
        print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms; {ratio:.2f}× the product ({low:.2f}–{high:.2f})")
    shares = np.mean(list(map(np.isin, exact_first_ten(library, list(queries.values())), found)), axis=1)
    by_words, by_picture = map(np.mean, np.split(shares, [QUERIES // 2]))
    print(f"of the exact first ten: {shares.mean():.1%}; by words {by_words:.1%}, by picture {by_picture:.1%}")


if __name__ == "__main__":
    main()
