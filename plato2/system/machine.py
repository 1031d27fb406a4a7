"""What this machine has and lacks: NVIDIA cards and system libraries.

Only the standard library is used, as the set-up asks before anything is installed.
"""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

PADDLE_VERSION = "3.3.1"
GPU_INDEX = "https://www.paddlepaddle.org.cn/packages/stable/{build}/"

# Paddle links to OpenMP, and PaddleOCR's OpenCV to the other two.
_LIBRARIES = ("libgomp.so.1", "libGL.so.1", "libglib-2.0.so.0")
_PACKAGES = {
    "apt-get install -y --no-install-recommends": ("libgomp1", "libgl1", "libglib2.0-0"),
    "dnf install -y": ("libgomp", "mesa-libGL", "glib2"),
    "zypper install -y": ("libgomp1", "Mesa-libGL1", "libglib-2_0-0"),
    "pacman -S --noconfirm": ("gcc-libs", "libglvnd", "glib2"),
}


class Card(NamedTuple):
    name: str
    driver: int  # its major version
    capability: float | None = None  # drivers before 510 don't tell


def nvidia_cards() -> list[Card]:
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        try:
            listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
            rows = (line.split(", ") for line in listing.splitlines())
            return [Card(name, int(driver.split(".")[0]), *map(float, rest)) for name, driver, *rest in rows]
        except (OSError, ValueError, subprocess.SubprocessError):
            continue
    return []


def paddle_build(cards: Sequence[Card]) -> str:
    """`cpu`, or the CUDA build of Paddle that suits `cards`, by its name in Paddle's index."""
    if not cards or platform.machine().lower() not in ("x86_64", "amd64"):
        return "cpu"
    driver = cards[0].driver
    capabilities = [card.capability or 7.0 for card in cards]
    if max(capabilities) >= 10:  # Blackwell
        return "cu129"
    if max(capabilities) >= 9 or (min(capabilities) >= 7.5 and driver >= 550):
        return "cu126"
    return "cu118" if min(capabilities) >= 6 and driver >= 450 else "cpu"


def missing_libraries() -> list[str]:
    return [name for name in _LIBRARIES if not _loads(name)] if sys.platform == "linux" else []


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install_command(libraries: Sequence[str]) -> str | None:
    """The shell command that installs `libraries`, if this machine's package manager is one that we know."""
    sudo = "sudo " if os.geteuid() else ""
    for install, packages in _PACKAGES.items():
        if shutil.which(manager := install.split()[0]):
            update = f"{sudo}apt-get update && " if manager == "apt-get" else ""
            return f"{update}{sudo}{install} {' '.join(packages[_LIBRARIES.index(name)] for name in libraries)}"
    return None


def library_advice(libraries: Sequence[str]) -> str:
    command = install_command(libraries)
    return f"{', '.join(libraries)} missing; " + (f"run: {command}" if command else "use your package manager")
