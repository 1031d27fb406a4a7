"""The one gradient loop."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from plato2.errors import UserError
from plato2.models.backbone import Backbone
from plato2.models.heads import LanguageModelHead
from plato2.models.lora import merge_adapters
from plato2.storage.files import write_json
from plato2.system.framework import Tensor, nn, paddle
from plato2.system.progress import track
from plato2.training import workers
from plato2.training.curves import curves
from plato2.training.optimizer import Optimizer
from plato2.training.resuming import Checkpoints, Progress
from plato2.training.settings import Training

log = logging.getLogger(__name__)
Example = TypeVar("Example")

_BATCHES_PER_BUCKET = 32
_MOST_SKIPPED = 25  # in a row; each halves the loss scale, which by then is far below 1


class Objective(ABC, Generic[Example]):
    """What a recipe tells the loop."""

    @abstractmethod
    def examples(self, generator: np.random.Generator) -> Sequence[Example]:
        """One epoch's examples, as many each time. Whatever is random is drawn from `generator`, and here."""

    @abstractmethod
    def loss(self, examples: Sequence[Example]) -> Tensor:
        """The sum of the examples' losses. The loop divides it by the weight of the whole batch."""

    def weight(self, example: Example) -> float:
        return 1

    def length(self, example: Example) -> int:
        """Examples of like length share a batch."""
        return 0

    def validate(self) -> float | None:
        """A score on a slice of the training split, higher being better. With none, the last weights are kept."""
        return None


def fit(network: nn.Layer, objective: Objective, settings: Training, out: Path, seed: int) -> Progress:
    """Train, going on from a checkpoint in `out` if there is one, and leave `network` with its best weights."""
    _prepare_backbones(network, settings, seed)
    per_epoch = math.ceil(len(objective.examples(np.random.default_rng(seed))) / settings.batch_size)
    if not per_epoch:
        raise UserError("the training split gives no examples for this task")
    steps = min(per_epoch * settings.epochs, math.inf if settings.max_steps is None else settings.max_steps)
    steps = int(steps)
    checks = {
        round(n * per_epoch / settings.checks_per_epoch) for n in range(settings.epochs * settings.checks_per_epoch)
    }

    if all(parameter.stop_gradient for parameter in network.parameters()):
        raise UserError("every weight is frozen, so nothing can learn; lower train.freeze_layers")
    optimizer = Optimizer(network, settings)
    checkpoints = Checkpoints(out / "checkpoints", optimizer)
    state = checkpoints.resume()
    if state.step:
        log.info("Resuming at step %d of %d", state.step, steps)
    batches = islice(_batches(objective, settings, seed, *divmod(state.step, per_epoch)), steps - state.step)
    saved = time.monotonic()

    with curves(out / "logs") as plot:
        for batch in track(batches, "Training", steps - state.step):
            paddle.seed(int(np.random.default_rng([seed, state.step, workers.rank()]).integers(2**31)))
            network.train()
            loss = _accumulate(objective, batch, optimizer, settings.micro_batch)
            # One exchange, so that all workers see the same loss and agree on when to save.
            losses, due = zip(
                *workers.gather((loss, time.monotonic() - saved >= settings.checkpoint_seconds)), strict=True
            )
            if not math.isfinite(sum(losses)) and not optimizer.float16:
                raise UserError(f"the loss became {sum(losses)} at step {state.step + 1}; lower train.learning_rate")
            rate = settings.learning_rate * settings.rate_factor(state.step, steps)
            state.step += 1
            if not optimizer.step(rate):
                state.skipped.append(state.step)
                _refuse_endless_skipping(state, steps)
            state.losses.append(sum(losses))
            plot("train/loss", state.step, sum(losses))
            plot("train/learning_rate", state.step, rate)

            if state.step in checks or state.step == steps:
                network.eval()
                with paddle.no_grad():
                    score = objective.validate()
                if score is not None and math.isfinite(score):
                    if all(score > earlier for earlier in state.checks.values()):
                        state.best_step = state.step
                    state.checks[state.step] = score
                    plot("validation/score", state.step, score)
                    log.info("Step %d: loss %.4f, validation %.4f", state.step, np.mean(state.losses[-50:]), score)
            if due[0] or state.step in (state.best_step, steps):
                checkpoints.save(state)
                saved = time.monotonic()

    if state.best_step not in (None, state.step):
        checkpoints.load_weights(state.best_step)
    if not all(paddle.isfinite(parameter).all() for parameter in optimizer.parameters.values()):
        raise UserError("the last step left weights that are not finite; lower train.learning_rate")
    if state.skipped:
        log.info("float16 skipped %d of %d steps, whose gradients were not finite", len(state.skipped), steps)
    if workers.leads():
        write_json(out / "curves.json", state.model_dump())
    network.clear_gradients(set_to_zero=False)
    for layer in network.sublayers(include_self=True):
        if isinstance(layer, Backbone):
            layer.low_rank = merge_adapters(layer)
    network.eval()
    return state


def _refuse_endless_skipping(state: Progress, steps: int) -> None:
    """Skipping a few steps is how the loss scale is found. Skipping them all is a run that learns nothing."""
    in_a_row = min(_MOST_SKIPPED, steps)
    if state.skipped[-in_a_row:] == list(range(state.step - in_a_row + 1, state.step + 1)):
        raise UserError(
            f"in float16, the gradient was not finite for {in_a_row} steps in a row, up to step {state.step}, "
            "so they taught nothing; set train.float16=false, or lower train.learning_rate"
        )


def _prepare_backbones(network: nn.Layer, settings: Training, seed: int) -> None:
    generator = np.random.default_rng(seed)
    for layer in network.sublayers(include_self=True):
        if isinstance(layer, Backbone):
            settings.check_layers(len(layer.layers))
            layer.dropout, layer.recompute = settings.dropout, settings.recompute
            layer.freeze(settings.freeze_words, settings.freeze_layers)
            if settings.lora:
                layer.adapt(settings.lora, settings.lora_alpha, settings.freeze_layers, generator)
        elif isinstance(layer, LanguageModelHead) and layer.words is not None:
            layer.words.stop_gradient = bool(settings.freeze_words or settings.freeze_layers or settings.lora)


def _batches(objective: Objective, settings: Training, seed: int, first_epoch: int, skipped: int) -> Iterator[list]:
    size = settings.batch_size
    for epoch in range(first_epoch, settings.epochs):
        generator = np.random.default_rng([seed, epoch])
        examples = objective.examples(generator)
        shuffled = [examples[index] for index in generator.permutation(len(examples))]
        batches = []
        for start in range(0, len(shuffled), size * _BATCHES_PER_BUCKET):
            bucket = sorted(shuffled[start : start + size * _BATCHES_PER_BUCKET], key=objective.length)
            batches += [bucket[first : first + size] for first in range(0, len(bucket), size)]
        yield from (batches[index] for index in generator.permutation(len(batches))[skipped:])
        skipped = 0


def _accumulate(objective: Objective, batch: list, optimizer: Optimizer, micro_batch: int | None) -> float:
    """Add up the gradient of this worker's share of the batch, which may be empty, and give its part of the loss."""
    weight = sum(map(objective.weight, batch))
    mine = batch[workers.rank() :: workers.count()]
    size = micro_batch or len(batch)
    total = 0.0
    for start in range(0, len(mine), size):
        with optimizer.precision():
            loss = objective.loss(mine[start : start + size]) / weight
        optimizer.accumulate(loss)
        total += loss.item()
    return total
