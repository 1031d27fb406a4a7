import json
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest

from plato2 import UserError
from plato2.training.settings import Training
from tests.training import steps

# Runs steps.py, and dies by SIGKILL in the middle of the given call to write a checkpoint's arrays.
KILLED_WHILE_SAVING = """
import os, runpy, signal, sys
import plato2.training.resuming as checkpoint
write, calls = checkpoint.write_arrays, []
def dying(path, arrays):
    write(path, arrays)
    calls.append(path)
    if len(calls) == 14:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)
checkpoint.write_arrays = dying
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def distance(first, second):
    return max(np.abs(first[name] - second[name]).max() for name in first)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [0.5, 1, 0.75, 0.5, 0.25]),
        ("constant", [0.5, 1, 1, 1, 1]),
        ("noam", [0.5, 1, 0.8165, 0.7071, 0.6325]),
    ],
)
@pytest.mark.parametrize("warmup", [2, 0.4])
def test_the_rate_warms_up_and_then_follows_its_schedule(schedule, warmup, expected):
    settings = Training(warmup=warmup, schedule=schedule)
    assert [settings.rate_factor(step, 5) for step in range(5)] == pytest.approx(expected, abs=1e-4)


def test_accumulation_and_recomputation_change_nothing(tmp_path):
    whole, _ = steps.train(tmp_path / "whole")
    assert distance(whole, steps.train(tmp_path / "parts", micro_batch=3, recompute=True)[0]) < 1e-5
    assert distance(whole, steps.train(tmp_path / "dropout", dropout=0.1)[0]) > 1e-3
    assert list((tmp_path / "whole/logs").glob("vdlrecords*"))


def test_frozen_layers_stay_and_the_others_learn(tmp_path):
    start, _ = steps.train(tmp_path / "start", max_steps=0)
    trained, _ = steps.train(tmp_path / "frozen", max_steps=2, freeze_layers=1)
    moved = {name for name in start if not np.array_equal(start[name], trained[name])}
    assert "layers.1.linear1.weight" in moved
    assert all(name.startswith(("layers.1.", "norm.")) for name in moved)


def test_the_best_checkpoint_is_kept_and_not_the_last(tmp_path, monkeypatch):
    after_two_epochs, _ = steps.train(tmp_path / "two", epochs=2, schedule="constant")
    scores = iter([0.1, 0.9, 0.5, 0.9, 0.2])
    monkeypatch.setattr(steps.NextToken, "validate", lambda self: next(scores))
    best, progress = steps.train(tmp_path / "five", schedule="constant")
    assert (progress.best_step, progress.step, distance(best, after_two_epochs)) == (8, 20, 0)


def test_a_run_killed_while_saving_resumes_to_the_unbroken_result(tmp_path):
    settings = {"dropout": 0.1, "checkpoint_seconds": 0}
    command = [sys.executable, "-c", KILLED_WHILE_SAVING, steps.__file__, tmp_path, json.dumps({"run": settings})]
    assert subprocess.run(command, capture_output=True).returncode == -9
    assert json.loads((tmp_path / "run/checkpoints/progress.json").read_text())["step"] == 6
    (resumed, story), (unbroken, whole) = (steps.train(tmp_path / name, **settings) for name in ("run", "unbroken"))
    assert distance(resumed, unbroken) < 1e-6
    assert story.losses == pytest.approx(whole.losses, abs=1e-6)


def test_a_loss_that_explodes_stops_the_run(tmp_path):
    with pytest.raises(UserError, match=r"lower train\.learning_rate"):
        steps.train(tmp_path, optimizer="sgd", learning_rate=1e30)


def poison(monkeypatch, bad_steps):
    """Makes the loss and the gradient of those steps NaN."""
    loss = steps.NextToken.loss

    def poisoned(self, examples):
        return loss(self, examples) * (np.nan if self.calls in bad_steps else 1)

    monkeypatch.setattr(steps.NextToken, "loss", poisoned)


@pytest.fixture
def loss_scaling(monkeypatch):
    """Paddle's own scaler, told that it is on a GPU. The arithmetic stays in float32."""
    monkeypatch.setattr(steps.paddle, "get_device", lambda: "gpu:0")
    monkeypatch.setattr("paddle.amp.grad_scaler._dygraph_tracer", Mock())
    monkeypatch.setattr("plato2.training.optimizer.Optimizer.precision", lambda self: nullcontext())


@pytest.mark.parametrize(("epochs", "first_bad", "message"), [(1, 1, "4 steps in a row"), (9, 3, "up to step 27")])
def test_float16_that_skips_every_step_fails(loss_scaling, monkeypatch, tmp_path, epochs, first_bad, message):
    poison(monkeypatch, range(first_bad, 100))
    with pytest.raises(UserError, match=f"{message}.*train.float16=false"):
        steps.train(tmp_path, float16=True, epochs=epochs)


def test_float16_may_skip_a_few_steps_and_prints_nothing(loss_scaling, monkeypatch, tmp_path, capsys):
    poison(monkeypatch, [1, 2, 5])
    weights, progress = steps.train(tmp_path, float16=True, epochs=2)
    assert progress.skipped == [1, 2, 5]
    assert all(np.isfinite(array).all() for array in weights.values())
    assert capsys.readouterr().out == ""


def test_without_a_gpu_float16_does_not_excuse_a_loss_of_nan(monkeypatch, tmp_path):
    poison(monkeypatch, [2])
    with pytest.raises(UserError, match="the loss became nan at step 2"):
        steps.train(tmp_path, float16=True)
