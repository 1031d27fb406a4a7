"""Ranking and training against PyTorch: warm, taking turns, with equal threads and the same size of model.

usage: python tools/benchmarks/models/speed.py MOD_FOLDER PEER_PYTHON [PART…] [--rounds N]

PEER_PYTHON is that of an environment of its own, with `pip install torch sentence-transformers onnx onnxruntime`.
The parts are cross, bi, dual, shared, pairs and train.
"""

import argparse
import json
import resource
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np

from plato2 import Meme, MemeRanker, Turn
from plato2.checkpoints import open_checkpoint
from plato2.dialogue.candidates import histories
from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.tokens import Layout, Lengths
from plato2.embeddings.sentences import DEFAULT
from plato2.memes.catalogue import Catalogue
from plato2.ranker import RankerSettings
from plato2.ranker.features import SIGNALS, Affinities, Features
from plato2.ranker.pairs import Interaction
from plato2.ranker.scorer import Scorer
from plato2.system.runtime import threads

LENGTHS = Lengths(dialogue=128, meme=32)
BATCH, CANDIDATES = 4, 6
Example = tuple[list[Turn], list[Meme]]
# The report's parts and their rows: what is timed, and what it is set against.
PARTS = {
    "cross": {"rank, int8, against the cross-encoder": ("funnel-int8", "peer cross")},
    "bi": {
        "rank, int8, against the bi-encoder": ("funnel-int8", "peer bi"),
        "rank, Paddle, against the bi-encoder": ("funnel", "peer bi"),
        "rank, int8, against the bi-encoder in int8": ("funnel-int8", "peer bi-int8"),
    },
    "dual": {"rank, dual in int8, against the bi-encoder in int8": ("dual-int8", "peer bi-int8")},
    "shared": {"rank, shared in int8, against the cross-encoder": ("shared-int8", "peer cross")},
    "pairs": {"rank, the paper's method in int8, against the cross-encoder": ("full-int8", "peer cross")},
    "train": {"train, funnel": ("train funnel", "peer train"), "train, full": ("train full", "peer train")},
}


def untrained(interaction: Interaction) -> tuple[Any, Scorer, RankerSettings]:
    from plato2.backends.paddle_network import PaddleNetwork
    from plato2.storage.own_code import BUILT_IN
    from plato2.training.start import start_network

    checkpoint = open_checkpoint(DEFAULT)
    weights = dict.fromkeys(SIGNALS, 1.0)
    settings = RankerSettings(
        architecture=checkpoint.architecture, lengths=LENGTHS, interaction=interaction, weights=weights
    )
    network = start_network(checkpoint, settings.network, BUILT_IN, 0, inherited={})
    layout = Layout(checkpoint.tokenizer, checkpoint.architecture)
    return network, Scorer(PaddleNetwork(network), layout, LENGTHS, interaction), settings


def write_models(memes: Catalogue, folder: Path, jobs: Collection[str]) -> None:
    from plato2.export import export

    for interaction in get_args(Interaction):
        if own := [job for job in jobs if job.startswith(interaction)]:
            _, scorer, settings = untrained(interaction)
            # Every signal is computed, as in a trained ranker.
            from_states = np.zeros((len(memes), 2 * settings.architecture.hidden + 1), np.float32)
            affinities = Affinities(from_states, np.zeros((1, len(memes)), np.float32), {})
            MemeRanker(scorer, Features(memes, Counter(), {}, affinities), settings).save(folder / interaction)
            for job in set(own) - {interaction}:
                export(folder / interaction, folder / job, int8=job.endswith("int8"))


@cache
def trainer(interaction: Interaction) -> tuple[Any, Any]:
    from plato2.dialogue.candidates import Pool
    from plato2.tasks.task2 import Retrieval, Settings
    from plato2.training.optimizer import Optimizer

    network, scorer, _ = untrained(interaction)
    network.backbone.freeze(words=True, layers=0)
    settings = Settings(backbone=DEFAULT, interaction=interaction, usage_head=False)
    return Retrieval(settings, network, scorer, Pool([], []), [], []), Optimizer(network, settings.train)


load = cache(MemeRanker.load)


def time_ours(job: str, folder: Path, examples: list[Example]) -> tuple[float, int]:
    """Processor seconds, and the peak memory in kilobytes of this process, which does no other job."""
    if job.startswith("train"):
        objective, optimizer = trainer(job.split()[1])
        started = time.process_time()
        optimizer.accumulate(objective.loss([objective.scorer.question(*example) for example in examples]))
        optimizer.step(1e-5)
    else:
        ranker = load(folder / job)
        started = time.process_time()
        ranker.rank(*examples[0], top_k=10)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def as_texts(examples: list[Example], layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """The very words that our side reads, after its cuts."""
    for turns, memes in examples:
        ids = layout.dialogue(turns, LENGTHS, lambda turn: layout.text_and_meme(turn, LENGTHS)).tokens.ids
        yield layout.tokenizer.decode(ids), [layout.tokenizer.decode(layout.meme(meme, LENGTHS)) for meme in memes]


def start(job: str, peer_python: str) -> Any:
    """Each job has a process of its own."""
    if not job.startswith("peer"):
        return ProcessPoolExecutor(1, get_context("spawn"))
    command = [peer_python, str(Path(__file__).with_name("peer.py")), job.split()[1], DEFAULT, str(threads())]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)


def main(data: Path, peer_python: str, parts: list[str], rounds: int) -> None:
    rows = {name: row for part in parts for name, row in PARTS[part].items()}
    jobs = dict.fromkeys(job for row in rows.values() for job in row)
    corpus, checkpoint = load_corpus(data, 2), open_checkpoint(DEFAULT)
    assert corpus.memes is not None
    memes, layout = list(corpus.memes), Layout(checkpoint.tokenizer, checkpoint.architecture)
    asked = [turns for turns in histories(corpus.validation) if turns[-1].meme]
    generator, spawn = np.random.default_rng(0), get_context("spawn")
    seconds, peaks = defaultdict(list), {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        with ProcessPoolExecutor(1, spawn) as process:
            process.submit(write_models, corpus.memes, folder, list(jobs)).result()
        processes = {job: stack.enter_context(start(job, peer_python)) for job in jobs}

        def run(job: str, examples: list[Example]) -> float:
            process = processes[job]
            if isinstance(process, ProcessPoolExecutor):
                taken, peaks[job] = process.submit(time_ours, job, folder, examples).result()
                return taken
            print(json.dumps(list(as_texts(examples, layout))), file=process.stdin)
            taken, peaks[job] = json.loads(process.stdout.readline())
            return taken

        longest = max(asked, key=len)  # so that no side has to grow its memory while it is timed
        for job in jobs:
            run(job, [(longest, memes[:CANDIDATES])] * BATCH if "train" in job else [(longest, memes)])
        for index in np.linspace(0, len(asked) - 1, rounds).astype(int):
            # A length-bucketed batch: one dialogue's length, with other memes each time.
            batch = [
                (asked[index], [memes[n] for n in generator.permutation(len(memes))[:CANDIDATES]]) for _ in range(BATCH)
            ]
            for job in jobs:
                seconds[job].append(run(job, batch if "train" in job else [(asked[index], memes)]))
        print(f"{len(memes)} memes, {rounds} dialogues, {threads()} thread(s)")
        for row, (ours, peer) in rows.items():
            ratios = np.divide(seconds[peer], seconds[ours])
            print(
                f"{row}: {1000 * np.mean(seconds[ours]):.1f} ms against {1000 * np.mean(seconds[peer]):.1f} ms, "
                f"{sum(seconds[peer]) / sum(seconds[ours]):.2f}× ({ratios.min():.2f} to {ratios.max():.2f}); "
                f"{peaks[ours] / 1e6:.1f} GB against {peaks[peer] / 1e6:.1f} GB"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=7)
    main(**vars(parser.parse_args()))
