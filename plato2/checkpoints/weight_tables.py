"""Another project's weights under our names, by a table."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from plato2.errors import UserError
from plato2.storage.lazy_arrays import LazyArrays


class StoredWeight(NamedTuple):
    """Where one of our weights comes from."""

    name: str
    shape: tuple[int, ...]  # as it is stored there
    change: Callable[[np.ndarray], np.ndarray] = np.asarray


class Renamed(LazyArrays):
    """`stored`, seen through `table`, which may also hold arrays that the other project has no need of.

    Each weight is read when asked for. One that the table lacks and no pattern of `ignored` matches is an error.
    """

    def __init__(
        self,
        stored: Mapping[str, np.ndarray],
        table: Mapping[str, StoredWeight | np.ndarray],
        ignored: Sequence[str],
        origin: object,
    ) -> None:
        super().__init__(table)
        self._stored, self._table, self._origin = stored, table, origin
        used = dict.fromkeys(entry.name for entry in table.values() if isinstance(entry, StoredWeight))
        if missing := [name for name in used if name not in stored]:
            raise UserError(f"{origin}: the weight {missing[0]} is missing ({len(missing)} in all)")
        for name in stored:
            if name not in used and not any(fnmatchcase(name, pattern) for pattern in ignored):
                raise UserError(f"{origin}: the weight {name} has no place in this model; is the config its own?")

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._table[name]
        if not isinstance(entry, StoredWeight):
            return entry
        array = self._stored[entry.name]
        if array.shape != entry.shape:
            raise UserError(
                f"{self._origin}: the weight {entry.name} has shape {list(array.shape)}, not {list(entry.shape)}"
            )
        return entry.change(array)


def torch_linear(ours: str, theirs: str, inputs: int, outputs: int) -> dict[str, StoredWeight]:
    """PyTorch stores a linear layer's matrix as [outputs, inputs], and Paddle the other way round."""
    return {
        f"{ours}.weight": StoredWeight(f"{theirs}.weight", (outputs, inputs), np.transpose),
        f"{ours}.bias": StoredWeight(f"{theirs}.bias", (outputs,)),
    }


def layer_norm(
    ours: str, theirs: str, size: int, names: tuple[str, str] = (".weight", ".bias")
) -> dict[str, StoredWeight]:
    return {
        f"{ours}.weight": StoredWeight(theirs + names[0], (size,)),
        f"{ours}.bias": StoredWeight(theirs + names[1], (size,)),
    }
