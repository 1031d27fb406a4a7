"""Two real worker processes, against one process at the same global batch."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from plato2.sample import FOLDER
from tests.fixtures.runs import QUICK, train_tiny
from tests.training import steps

# One step of SGD at rate 1 moves each weight by exactly its gradient.
GRADIENT = {"optimizer": "sgd", "learning_rate": 1, "max_steps": 1}
THRIFTY = {"sharding": True, "recompute": True, "micro_batch": 3}
MODES = {
    "plain": {"gradient": GRADIENT, "weights": {}, "clipped": {"clip": 0.1}},
    "thrifty": {"gradient": GRADIENT | THRIFTY, "weights": THRIFTY, "clipped": THRIFTY | {"clip": 0.1}},
}


def launch(offline, out, runs):
    launcher = [sys.executable, "-m", "paddle.distributed.launch", "--nproc_per_node", "2", "--log_dir", out / "log"]
    launcher += ["--ips", "127.0.0.1", "--host", "127.0.0.1", "--start_port", "6170"]
    command = [*offline, *launcher, steps.__file__, out, json.dumps(runs)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def distance(weights, file):
    with np.load(file) as others:
        return max(np.abs(weights[name] - others[name]).max() for name in weights)


@pytest.mark.parametrize("mode", MODES)
def test_two_workers_match_one(offline, tmp_path, mode):
    steps.train(tmp_path / "resumed", max_steps=8, schedule="constant")
    resumed = MODES[mode]["weights"] | {"schedule": "constant"}
    finished = launch(offline, tmp_path, MODES[mode] | {"resumed": resumed})
    assert finished.returncode == 0, finished.stdout[-3000:]
    start, _ = steps.train(tmp_path / "start", max_steps=0)
    for name, tolerance in {"gradient": 1e-5, "weights": 1e-4, "clipped": 1e-4}.items():
        alone, progress = steps.train(tmp_path / f"alone-{name}", **MODES["plain"][name])
        assert progress.step == (1 if name == "gradient" else 20)
        assert distance(start, tmp_path / f"{name}-0.npz") > 50 * tolerance
        for rank in (0, 1):
            assert distance(alone, tmp_path / f"{name}-{rank}.npz") < tolerance
    assert json.loads((tmp_path / "shared-1.json").read_text()) == [0, 2, 4, 6, 8]

    unbroken, _ = steps.train(tmp_path / "unbroken", schedule="constant")
    assert distance(unbroken, tmp_path / "resumed-1.npz") < 1e-4
    read = [json.loads((tmp_path / f"read-{rank}.json").read_text()) for rank in (0, 1)]
    first, second = ({name.partition(":")[0] for name in names if ":" in name} for names in read)
    assert first | second == set(unbroken)
    assert first.isdisjoint(second) if mode == "thrifty" else first == second  # the moments that each worker read


def test_a_dead_worker_ends_the_job_and_one_process_can_finish_it(offline, tmp_path):
    failed = launch(offline, tmp_path, {"run": THRIFTY | {"dies_at": 15, "checkpoint_seconds": 0}})
    assert failed.returncode != 0
    assert 0 < json.loads((tmp_path / "run/checkpoints/progress.json").read_text())["step"] < 20
    resumed, _ = steps.train(tmp_path / "run")
    unbroken, _ = steps.train(tmp_path / "unbroken")
    assert max(np.abs(resumed[name] - unbroken[name]).max() for name in unbroken) < 1e-4


def test_the_fleet_option_gives_the_metrics_of_one_process(offline, tiny_bert, tmp_path):
    settings = ["language=zh", "train.max_steps=3", "train.sharding=true", "train.epsilon=1e-4"]
    command = [sys.executable, "-m", "plato2", "train", "cpu/task2", FOLDER, tmp_path / "two", "--fleet"]
    finished = subprocess.run(
        [*offline, *command, f"backbone={tiny_bert}", *QUICK, *settings],
        env=os.environ | {"PLATO2_WORKERS": "2", "CUDA_VISIBLE_DEVICES": "0"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert json.loads((tmp_path / "two/run.json").read_text())["workers"] == 2
    assert (
        json.loads(finished.stdout)["c_val_task2"]
        == train_tiny("task2", tiny_bert, tmp_path / "one", *settings)["c_val_task2"]
    )


def test_a_worker_ends_with_its_own_status_before_the_cpp_destructors():
    """`abort` stands in for Paddle's store, which aborts if a worker hangs up while they run."""
    program = "import ctypes, sys; c = ctypes.CDLL(None); c.on_exit(c.abort, None); {}print('done'); sys.exit(3)"
    cure = "from plato2.training import workers; workers.skip_cpp_destructors(); "
    plain, cured = (
        subprocess.run([sys.executable, "-c", program.format(one)], capture_output=True) for one in ("", cure)
    )
    assert (plain.returncode, cured.returncode, cured.stdout) == (-6, 3, b"done\n")
