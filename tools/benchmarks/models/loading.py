"""Reading generated dialogues of MOD's full size, and of ten times that.

usage: python tools/benchmarks/models/loading.py     (Linux; about 5 GB)
"""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from plato2.dialogue.corpus import load_corpus

MOD_TURNS, TURNS_PER_DIALOGUE, MEMES = 558_000, 13, 307


def generate(folder: Path, turns: int) -> None:
    (folder / "img2id.json").write_text(json.dumps({f"表情{id}.gif": f"{id:03}" for id in range(MEMES)}))
    with (folder / "c_train.json").open("w", encoding="utf-8") as file:
        for first in range(0, turns, TURNS_PER_DIALOGUE):
            dialogue = [
                {
                    "speaker_id": f"[speaker{n % 2}]",
                    "txt": f"今天的第{n}句话",
                    "img_id": "" if n % 3 else f"{n % MEMES:03}",
                }
                for n in range(first, first + TURNS_PER_DIALOGUE)
            ]
            file.write(f'{"," if first else "{"}"dialogue {first}": {json.dumps(dialogue, ensure_ascii=False)}')
        file.write("}")


def measure(folder: Path) -> str:
    started = time.process_time()
    load_corpus(folder, 2)
    return f"{time.process_time() - started:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    for size in (MOD_TURNS, 10 * MOD_TURNS):
        with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as process:
            generate(Path(scratch), size)
            print(f"{size:,} turns: {process.submit(measure, Path(scratch)).result()}")
