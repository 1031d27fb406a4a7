"""Time and peak memory of converting, loading and replying with a random checkpoint of PLATO-2 32L's size.

    python tools/benchmarks/models/full_size.py SCRATCH

It needs the development tools, 13 GB free in SCRATCH and 8 GB of memory. Each stage is a process of its own.
"""

import sys
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from processes import measure

from plato2.dialogue.mod import Reader
from plato2.sample import FOLDER

CONFIG = {
    "hidden_size": 2048,
    "num_hidden_layers": 32,
    "vocab_size": 8001,
    "max_position_embeddings": 256,
    "latent_type_size": 20,
}
REPLY = """
import sys, time
from plato2 import Responder, Turn
responder = Responder.load(sys.argv[1])
loaded = time.process_time()
turns = [Turn("A", "Do you have any pets?"), Turn("B", "Yes, two dogs and a cat.")]
reply = responder.reply(turns, latent=0, min_tokens=12, max_tokens=12)
print(f"loading {loaded:.0f} CPU s; 12 greedy tokens {time.process_time() - loaded:.0f} CPU s: {reply!r}")
"""


def write_checkpoint(folder: Path) -> int:
    """Knover's `Plato` folder, with its vocabulary beside it. Gives the size of the weights."""
    knover = run_path(str(Path(__file__).parents[3] / "tests" / "fixtures" / "knover.py"))
    texts = [turn.text for turns in Reader().dialogues(FOLDER / "e_train.json") for turn in turns]
    known = knover["write_vocabulary"](folder, texts, 1000)
    with (folder / "vocab.txt").open("a", encoding="utf-8") as vocabulary:
        vocabulary.writelines(f"▁word{id}\t{id}\n" for id in range(known, CONFIG["vocab_size"]))
    (folder / "Plato").mkdir()
    generator = np.random.default_rng(0)
    pool = 0.02 * generator.standard_normal(20_000_000, np.float32)  # each weight is a window onto it, to save time
    for name, shape in knover["variable_shapes"]("Plato", CONFIG).items():
        array = pool[generator.integers(1_000_000) :][: np.prod(shape)].reshape(shape)
        knover["write_variable"](folder / "Plato" / name, array + 1 if name.endswith("scale") else array)
    return sum(file.stat().st_size for file in (folder / "Plato").iterdir())


def run_stage(stage: str, size: int, *arguments: str | Path) -> None:
    seconds, cpu_seconds, peak = measure([sys.executable, *arguments])
    spent = f"{seconds:.0f} s, {cpu_seconds:.0f} CPU s"
    print(f"{stage}: {spent}, peak {peak / 1e9:.2f} GB, {peak / size:.2f} times the weights", flush=True)


def main(scratch: Path) -> None:
    with TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        size = write_checkpoint(folder)
        print(f"weights: {size / 1e9:.2f} GB", flush=True)
        run_stage("convert", size, "-m", "plato2", "convert", folder / "Plato", folder / "converted")
        run_stage("load and reply", size, "-c", REPLY, folder / "converted")


if __name__ == "__main__":
    typer.run(main)
