"""A model that stores only what training changed, and takes the rest from the checkpoint that it started from."""

import os
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.config import Strict, parse
from plato2.errors import UserError
from plato2.storage.files import read_json, write_json
from plato2.storage.lazy_arrays import LazyArrays
from plato2.storage.model_folder import BASE, WEIGHTS, Arrays, write_arrays

_DOWN, _UP = ".lora_down", ".lora_up"  # after a matrix's name; their product is added to it


class _Base(Strict):
    hub: str | None = None
    revision: str | None = None
    folders: tuple[str, ...] = ()  # the first that exists; a relative one starts from the model's folder
    checksums: dict[str, int]  # of each weight that is taken from there


def write_changes(
    folder: Path,
    weights: Mapping[str, np.ndarray],
    base: Checkpoint,
    low_rank: Mapping[str, tuple[np.ndarray, np.ndarray]],
) -> None:
    """Of the matrices in `low_rank`, only the two factors of their change are written."""
    own: dict[str, np.ndarray] = {}
    checksums = {}
    for name, array in weights.items():
        before = base.weights.get(name)
        if before is not None and (name in low_rank or np.array_equal(before, array)):
            checksums[name] = _checksum(before)
            own |= dict(zip((name + _DOWN, name + _UP), low_rank.get(name, ()), strict=False))
        else:
            own[name] = array
    write_arrays(folder / WEIGHTS, own)
    if base.hub_name:
        record = _Base(hub=base.hub_name, revision=base.revision, checksums=checksums)
    else:
        place = Path(base.origin).expanduser().resolve()
        nearby = [os.path.relpath(place, folder.resolve())] if place.anchor == folder.resolve().anchor else []
        record = _Base(folders=(str(place), *nearby), checksums=checksums)
    write_json(folder / BASE, record.model_dump())


def stored_weights(folder: Path) -> Mapping[str, np.ndarray]:
    """All the weights of a model folder, wherever they lie."""
    return _Changed(folder) if (folder / BASE).exists() else Arrays(folder / WEIGHTS)


class _Changed(LazyArrays):
    def __init__(self, folder: Path) -> None:
        from plato2.checkpoints import open_checkpoint  # which reads our own folders through this module

        self._folder, self._own = folder, Arrays(folder / WEIGHTS)
        self._record = record = parse(_Base, read_json(folder / BASE), folder / BASE)
        source = record.hub or next((folder / one for one in record.folders if (folder / one).exists()), None)
        if source is None:
            raise UserError(
                f"{folder}: holds only its changes to {' or '.join(record.folders)}, which is gone; "
                f"put it back, or write its new place in {BASE}"
            )
        self._base = open_checkpoint(source, record.revision)
        own = [name for name in self._own if not name.endswith((_DOWN, _UP))]
        super().__init__(dict.fromkeys([*own, *record.checksums]))

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._record.checksums:
            return self._own[name]
        array = self._base.weights.get(name)
        if array is None or _checksum(array) != self._record.checksums[name]:
            raise UserError(
                f"{self._folder}: holds only its changes to {self._base.origin}, whose weight {name} is no longer "
                f"the same; write the folder of the original in {BASE}, as its only source"
            )
        if name + _DOWN not in self._own:
            return array
        return array.astype(np.float32, copy=False) + self._own[name + _DOWN] @ self._own[name + _UP]


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array, np.float32).data)
