"""The earlier release's side of speed.py, which starts it with that release's checkout on the path.

Each line on standard input is a conversation. The answer is the processor seconds of ranking and the peak memory.
"""

import importlib
import json
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from plato2 import MemeRanker, Turn


def write_models(data: Path, folder: Path) -> None:
    sys.path.insert(0, str(Path(os.environ["PYTHONPATH"], "tools/benchmarks")))
    speed = importlib.import_module("speed")  # that release's own
    speed.write_models(speed.load_corpus(data, 2).memes, folder)


def main(data: Path) -> None:
    with TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(write_models, data, Path(folder)).result()
        ranker = MemeRanker.load(Path(folder, "shared-int8"))
        memes = {meme.id: meme for meme in ranker.memes}
        for line in sys.stdin:
            turns = [
                Turn(one["speaker"], one["text"], one["meme"] and memes[one["meme"]["id"]]) for one in json.loads(line)
            ]
            started = time.process_time()
            ranker.rank(turns)
            taken = time.process_time() - started
            print(json.dumps([taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
