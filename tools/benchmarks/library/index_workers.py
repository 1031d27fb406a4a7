"""Indexing with two one-thread Dask workers against one, and what an image costs the writer and the scheduler.

    python tools/benchmarks/library/index_workers.py FOLDER [IMAGES_A_ROUND]

FOLDER holds still images. The two clusters take turns, warm, on the same evenly drawn images, and cache no results.
The ratio is of wall times, so it needs two idle cores. The scheduler also takes time while it idles, so its cost and
the writer's are from indexing all the images again, when the workers have their results in the cache.
"""

import logging
import os
import resource
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster

from plato2.images.decoding import find_images
from plato2.library import Library
from plato2.storage.cache import ImageCache

ROUNDS = 3
ON_LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


def cache_nothing() -> None:
    patch.object(ImageCache, "get", lambda *_: None).start()


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(folder: str, count: str = "24") -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    files, warm_up, size = sorted(find_images([Path(folder)])), 8, int(count)
    files = files[:: len(files) // (warm_up + ROUNDS * size)]
    rounds = [files[:warm_up], *(files[warm_up + size * number :][:size] for number in range(ROUNDS))]
    seconds = np.zeros((len(rounds), 2, 4))  # [round, cluster, wall and the CPU of workers, writer and scheduler]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        sides = []
        for workers in (1, 2):
            cluster = LocalCluster(n_workers=workers, threads_per_worker=1, silence_logs=logging.ERROR, **ON_LOOPBACK)
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            client.run(cache_nothing)
            sides.append((client, Library.load(Path(scratch, f"{workers}.db"), create=True)))

        def clocks(client: Client) -> np.ndarray:
            of_workers = sum(client.run(time.process_time).values())
            return np.array(
                [time.perf_counter(), of_workers, time.thread_time(), client.run_on_scheduler(time.thread_time)]
            )

        for number, images in enumerate(rounds):
            (copies := Path(scratch, "images", str(number))).mkdir(parents=True)
            for image in images:
                shutil.copy(image, copies)
            for side, (client, library) in enumerate(sides):
                before = clocks(client)
                library.index(copies, scheduler=client.scheduler.address)
                seconds[number, side] = (clocks(client) - before) / len(images)
        stored = library.path.stat().st_size / len(library)
        client.run(lambda: patch.stopall())
        before, again = clocks(client), Library.load(Path(scratch, "again.db"), create=True)
        again.index(Path(scratch, "images"), scheduler=client.scheduler.address)
        _, _, writer, scheduler = 1000 * (clocks(client) - before) / len(again)
        memory = max(client.run(peak_gigabytes).values())
    (one, two), ratios = seconds[1:].mean(axis=0), seconds[1:, 0, 0] / seconds[1:, 1, 0]
    spread = f"{min(ratios):.1f}–{max(ratios):.1f}"
    print(f"two workers: {two[0]:.3f} s against {one[0]:.3f} s, {one[0] / two[0]:.2f}× ({spread})")
    print(f"CPU for an image: workers {1000 * two[1]:.0f} ms, writer {writer:.1f} ms, scheduler {scheduler:.1f} ms")
    print(f"a worker's peak memory: {memory:.2f} GB")
    sent = np.mean([file.stat().st_size for file in files])
    print(f"an image has {sent / 1000:.0f} kB, and its entry {stored / 1000:.1f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
