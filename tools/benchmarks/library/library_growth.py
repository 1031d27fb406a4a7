"""The memory of `plato2 index` as the number of images grows, and the time that grouping them takes.

    python tools/benchmarks/library/library_growth.py COUNT

It indexes COUNT captions of one picture, with stand-ins for the models, whose memory does not depend on the count.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from PIL import Image

from plato2.library import Library
from plato2.library.models import Models
from plato2.ocr.reader import Ocr


def main(count: int) -> None:
    random = np.random.default_rng(0)
    picture = random.integers(0, 256, (8, 8, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(Ocr, "read", lambda *_: SimpleNamespace(text=random.bytes(20).hex(" ", 3), unread=False)),
        patch.object(Models, "meanings", lambda _, texts: random.random((len(texts), 384))),
        patch.object(Models, "encode_layers", lambda _, texts: random.random((len(texts), 1, 384))),
        Library.load(Path(scratch, "library"), create=True) as library,
    ):
        (folder := Path(scratch, "images")).mkdir()
        for number in range(count):
            picture[0, :2] = random.integers(0, 256, (2, 3))
            Image.fromarray(picture).save(folder / f"{number}.bmp")
        works: dict[str, Callable[[], object]] = {
            "indexing": lambda: library.index(folder, encoder="none"),
            "indexing again": lambda: library.index(folder),
            "grouping": lambda: list(library.groups()),
        }
        for name, work in works.items():
            started = time.process_time()
            work()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{name}, {len(library):,} images: {time.process_time() - started:.3f} s, peak {peak:.0f} MiB")


if __name__ == "__main__":
    main(int(sys.argv[1]))
