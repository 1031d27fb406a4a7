"""Measuring a command in a process of its own, on Linux or macOS."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command: Sequence[str | Path], quiet: bool = False) -> Usage:
    """Ends the benchmark if the command fails. `quiet` discards its standard output."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL if quiet else None) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)
