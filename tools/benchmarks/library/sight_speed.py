"""Embedding and indexing images against `transformers` in float32 and stock PaddleOCR, and indexing on two cores.

    python tools/benchmarks/library/sight_speed.py FOLDER OCR_MODELS PEER_PYTHON

FOLDER holds still images. The sides take turns, warm, on evenly drawn images, and ours never has one in its cache.
The peers only read and embed each image. Ours also fingerprints it, encodes its text and stores it.
The first two figures are the processor's time. The last is the clock's, and needs two idle cores.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from ocr import stock_reader
from transformers_process import TransformersProcess

from plato2.embeddings.siglip import Siglip
from plato2.images.decoding import find_images
from plato2.library import Library
from plato2.storage.cache import ImageCache, key_of

ROUNDS, IMAGES = 4, 8


def index_seconds(library: Library, images: Sequence[Path], cores: int) -> tuple[float, float]:
    """Of the processor, and of the clock."""
    os.environ["OMP_NUM_THREADS"] = str(cores)
    folder = Path(tempfile.mkdtemp(dir=library.path.parent))
    for image in images:
        shutil.copy(image, folder)
    used, started = time.process_time(), time.perf_counter()
    library.index(folder)
    return time.process_time() - used, time.perf_counter() - started


def main(folder: str, ocr_models: str, peer_python: str) -> None:
    os.environ |= {"PLATO2_OCR_MODELS": ocr_models, "OMP_NUM_THREADS": "1"}
    files = sorted(find_images([Path(folder)]))
    files = files[:: len(files) // ((1 + ROUNDS) * IMAGES)]
    stock_ocr, sight, rounds = stock_reader(Path(ocr_models)), Siglip.load(), []
    get, contents = ImageCache.get, {key_of(file.read_bytes()) for file in files}
    with (
        tempfile.TemporaryDirectory() as scratch,
        TransformersProcess(peer_python) as peer,
        patch.object(ImageCache, "get", lambda cache, key: None if key in contents else get(cache, key)),
    ):
        libraries = {cores: Library.load(Path(scratch, str(cores)), create=True) for cores in (1, 2)}
        for start in range(0, (1 + ROUNDS) * IMAGES, IMAGES):
            images = files[start : start + IMAGES]
            seconds = {cores: index_seconds(library, images, cores) for cores, library in libraries.items()}
            ours = theirs = reading = 0.0
            for image in images:
                started = time.process_time()
                sight.embed_images([image])
                embedded = time.process_time()
                stock_ocr(image)
                ours, reading = ours + embedded - started, reading + time.process_time() - embedded
                theirs += peer.embed("image", str(image))[0]
            rounds.append([(ours, theirs), (seconds[1][0], theirs + reading), (seconds[2][1], seconds[1][1])])
    works = "embedding an image", "indexing, on one core", "indexing on two cores, against one"
    for work, (ours, theirs) in zip(works, np.transpose(rounds[1:], (1, 2, 0)) / IMAGES, strict=True):
        ratios = f"{theirs.sum() / ours.sum():.2f}× ({min(theirs / ours):.1f}–{max(theirs / ours):.1f})"
        print(f"{work}: {ours.mean():.3f} s against {theirs.mean():.3f} s, {ratios}")


if __name__ == "__main__":
    main(*sys.argv[1:])
