"""Peak memory and CPU time of loading a stand-in of StickerChat's size, beside keeping its parsed lines.

    python -m tools.benchmarks.models.stickerchat [SHARE]

The stand-in has the published numbers of lines, 3,500 packs of 50 stickers, and eight messages of eight words a line.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory

from plato2.dialogue.cases import case_sets
from plato2.dialogue.corpus import load_corpus
from tests.fixtures.stickerchat import write_stickerchat


def plato2(folder: Path) -> object:
    return case_sets(load_corpus(folder, 2), 2)


def parsed_lines(folder: Path) -> object:
    return [json.loads(line) for path in folder.glob("release_*.json") for line in path.open()]


def measure(load: Callable[[Path], object], folder: Path) -> None:
    load(folder)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{load.__name__}: {gigabytes:.2f} GB at the peak, {time.process_time():.0f} s")


if __name__ == "__main__":
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    with TemporaryDirectory() as scratch:
        lines = [round(share * count) for count in (320_168, 10_000, 10_000)]
        data = write_stickerchat(Path(scratch), lines, round(share * 3500), stickers=50, turns=8, pictures=False)
        for load in (plato2, parsed_lines):
            (process := Process(target=measure, args=(load, data))).start()
            process.join()
