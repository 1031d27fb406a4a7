"""Training on every visible GPU, here or on several machines, through `paddle.distributed.launch`."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plato2.errors import UserError
from plato2.experiments.recipes import load_experiment
from plato2.experiments.run import is_finished, train
from plato2.storage.files import read_json
from plato2.system.runtime import threads

_PORT = "6170"  # the first worker's; the others take the next ones


def train_on_fleet(conf: str, data: Path, out: Path, overrides: Sequence[str]) -> dict[str, Any]:
    """As `run.train`, with a worker per GPU, or `PLATO2_WORKERS` of them on a CPU, on each of `PLATO2_HOSTS`."""
    experiment = load_experiment(conf, overrides)
    hosts = os.environ.get("PLATO2_HOSTS", "").replace(",", " ").split() or ["127.0.0.1"]
    workers = _local_workers()
    if workers * len(hosts) == 1 or not experiment.runs_on_fleet or is_finished(out):
        return train(experiment, data, out)

    host = _own_address(hosts)
    logs = out / "logs" / f"workers-{hosts.index(host)}"
    environment = {**os.environ, "OMP_NUM_THREADS": str(max(1, threads() // workers))}
    if not _gpus():  # the launcher would take these for GPUs, even where Paddle cannot use any
        environment.pop("CUDA_VISIBLE_DEVICES", None)
    if hosts == ["127.0.0.1"]:
        environment.setdefault("GLOO_SOCKET_IFNAME", "lo")
    launcher = [sys.executable, "-m", "paddle.distributed.launch", "--log_level", "ERROR", "--log_dir", str(logs)]
    launcher += ["--nproc_per_node", str(workers), "--ips", ",".join(hosts), "--host", host]
    launcher += ["--start_port", os.environ.get("PLATO2_PORT", _PORT)]
    worker = [sys.executable, "-u", "-m", "plato2", "train", conf, str(data), str(out), *overrides]
    # The launcher relays the first worker's log on its standard output, which is kept for our result.
    if subprocess.run([*launcher, *worker], env=environment, stdout=sys.__stderr__).returncode:
        raise UserError(f"a worker failed, and the others were stopped; its log is in {logs}. Run again to resume")
    return read_json(out / "metrics.json")


def _gpus() -> int:
    from plato2.system.framework import paddle

    return paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0


def _local_workers() -> int:
    if gpus := _gpus():
        return gpus
    if not (workers := os.environ.get("PLATO2_WORKERS", "1")).isdecimal() or not int(workers):
        raise UserError(f"PLATO2_WORKERS={workers}: must be a number of processes, such as 2")
    return int(workers)


def _own_address(hosts: Sequence[str]) -> str:
    """Paddle takes a machine that it cannot find in the list for the first one, and the job then hangs."""
    for host in hosts:
        with socket.socket() as probe:
            try:
                probe.bind((host, 0))
            except OSError:
                continue
        return host
    raise UserError(f"PLATO2_HOSTS={','.join(hosts)}: none of these is an address of this machine")
