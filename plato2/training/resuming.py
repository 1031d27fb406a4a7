"""What a killed run continues from.

Arrays are written first, under names that hold their step; `progress.json` then names the step. So a kill at any moment
leaves a whole checkpoint. Data order and dropout are seeded from the step, and need no state of their own.
"""

from collections import ChainMap
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from plato2.config import parse
from plato2.storage.files import atomic, read_json, write_json
from plato2.storage.model_folder import Arrays, check_format, write_arrays
from plato2.training import workers
from plato2.training.optimizer import Optimizer

_FORMAT = 1


class Progress(BaseModel):
    format: int = _FORMAT
    step: int = 0
    best_step: int | None = None
    losses: list[float] = []  # one per step
    skipped: list[int] = []  # the steps, from 1, that float16 left out for a gradient that was not finite
    checks: dict[int, float] = {}  # the validation score, by step


class Checkpoints:
    def __init__(self, folder: Path, optimizer: Optimizer) -> None:
        self._folder, self._optimizer = folder, optimizer
        self._progress = folder / "progress.json"

    def resume(self) -> Progress:
        if not self._progress.exists():
            return Progress()
        stored = read_json(self._progress)
        check_format(stored, _FORMAT, self._progress)
        progress = parse(Progress, stored, self._progress)
        self.load_weights(progress.step)
        shards = [Arrays(file) for file in self._folder.glob(f"{progress.step}.optimizer-*")]
        self._optimizer.restore(ChainMap(*cast(Any, shards)))
        return progress

    def load_weights(self, step: int) -> None:
        weights = Arrays(self._folder / f"{step}.weights.safetensors")
        for name, parameter in self._optimizer.parameters.items():
            parameter.set_value(weights[name])

    def save(self, progress: Progress) -> None:
        if workers.leads() or self._optimizer.sharded:
            with atomic(self._folder / f"{progress.step}.optimizer-{workers.rank()}.safetensors") as file:
                write_arrays(file, self._optimizer.state())
        if workers.leads():
            with atomic(self._folder / f"{progress.step}.weights.safetensors") as file:
                write_arrays(file, {name: value.numpy() for name, value in self._optimizer.parameters.items()})
        workers.wait()
        if workers.leads():
            write_json(self._progress, progress.model_dump())
            kept = ("progress.", f"{progress.step}.", f"{progress.best_step}.weights.")
            for file in self._folder.iterdir():
                if not file.name.startswith(kept):
                    file.unlink()
        workers.wait()
