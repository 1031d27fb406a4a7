"""The model folder: a versioned manifest, safetensors, and whatever else the model's kind needs. Never a pickle."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plato2.config import S, parse
from plato2.errors import UserError
from plato2.storage.files import SCRATCH, atomic, read_json, write_json
from plato2.storage.lazy_arrays import LazyArrays
from plato2.storage.model_card import write_card

FORMAT = 3
# Format 3 changed only these kinds. The others are still written as 2, which releases that share a cache can all read.
_KINDS_OF_FORMAT_3 = ("backbone", "emotion", "evaluator", "ranker", "responder")
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
ONNX = "network.onnx"  # in place of the weights, in an exported folder
BASE = "base.json"  # beside weights that are only the changes to another model's
_WRITING = ".writing"  # locked, in a folder that is being filled


def find_model(path: str | Path) -> Path:
    """The model folder at `path`, which may also be the run folder that holds it."""
    folder = Path(path).expanduser()
    if not is_model(folder):
        raise UserError(f"{path}: no {MANIFEST} here; give a folder made by `plato2 train`, `convert` or `export`")
    return folder if (folder / MANIFEST).is_file() else folder / "model"


def is_model(path: Path) -> bool:
    return any((folder / MANIFEST).is_file() for folder in (path, path / "model"))


def check_format(stored: Any, newest: int, path: Path) -> None:
    """Refuse a JSON file of ours that is damaged, or whose `format` this release does not know."""
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UserError(f"{path}: not written by plato2, or damaged: it names no format")
    if stored["format"] > newest:
        raise UserError(f"{path}: has format {stored['format']} and this plato2 reads up to {newest}; upgrade plato2")


def model_kind(folder: Path) -> str:
    return str(_manifest(folder).get("kind"))


def read_settings(folder: Path, kind: str, settings: type[S]) -> S:
    """The settings of a model that must be of `kind`."""
    manifest = _manifest(folder)
    if manifest.get("kind") != kind:
        raise UserError(f'{folder}: holds a model of kind "{manifest.get("kind")}", and "{kind}" is needed here')
    return parse(settings, manifest.get("settings"), folder / MANIFEST)


def _manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    check_format(manifest, FORMAT, folder / MANIFEST)
    return manifest


def refuse_occupied(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise UserError(f"{path}: already exists and is not empty; choose another folder or remove this one")


@contextmanager
def new_model(path: str | Path, kind: str, settings: BaseModel) -> Iterator[Path]:
    """A folder to fill, which appears at `path` whole or not at all. It never replaces another."""
    path = Path(path).expanduser()
    refuse_occupied(path)
    manifest = {
        "format": FORMAT if kind in _KINDS_OF_FORMAT_3 else 2,
        "kind": kind,
        "settings": settings.model_dump(mode="json"),
    }
    with atomic(path) as folder:
        _remove_abandoned(folder.parent)
        folder.mkdir()
        with FileLock(folder / _WRITING):
            yield folder
            write_json(folder / MANIFEST, manifest)
            write_card(folder)
        (folder / _WRITING).unlink(missing_ok=True)
        refuse_occupied(path)  # by another writer, meanwhile


def _remove_abandoned(parent: Path) -> None:
    """A killed writer's scratch folder is hidden, and may hold gigabytes."""
    for lock in parent.glob(f"{SCRATCH}*/{_WRITING}"):
        with suppress(OSError):  # such as the lock's timeout, while its writer lives
            with FileLock(lock, timeout=0):
                pass
            shutil.rmtree(lock.parent)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    path.touch()
    mode = path.stat().st_mode  # as the umask has it; safetensors makes a file that only its owner can read
    try:
        save_file({name: np.require(array, requirements="C") for name, array in arrays.items()}, path)
    except SafetensorError as error:
        raise UserError(f"{path.parent}: could not write there ({error})") from None
    path.chmod(mode)


class Arrays(LazyArrays):
    """A safetensors file. Each array is read when asked for, so a large model is never held twice."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            super().__init__(dict.fromkeys(file.keys()))

    def _open(self) -> Any:
        try:
            return safe_open(self.path, framework="numpy")
        except (OSError, SafetensorError) as error:
            raise UserError(f"{self.path}: missing or damaged ({error}); copy or download it again") from None

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        with self._open() as file:  # opened anew, as the pages that a mapping has touched count as memory
            return file.get_tensor(name)
