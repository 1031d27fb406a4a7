"""Paddle's two ways of storing weights, read an array at a time, without Paddle and without running a pickle."""

import io
import math
import pickle
import pickletools
import struct
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from plato2.errors import UserError
from plato2.storage.lazy_arrays import LazyArrays

_DAMAGED = "is cut off or damaged; copy or download it again"
_DTYPES = {2: "<i4", 3: "<i8", 4: "<f2", 5: "<f4", 6: "<f8"}
_LONG = 1024  # bytes of a pickled string, beyond which it is an array's data and stays on the disk


class VariableFiles(LazyArrays):
    """A static graph's folder, with a file for each variable."""

    def __init__(self, folder: Path) -> None:
        self._files = {file.name: file for file in sorted(folder.iterdir()) if file.is_file()}
        super().__init__(self._files)

    def __getitem__(self, name: str) -> np.ndarray:
        path = self._files[name]
        with path.open("rb") as file:
            if (header := _variable_header(file)) is None:
                raise UserError(f"{path}: is not a Paddle variable, or {_DAMAGED}")
            dtype, shape = header
            if file.tell() + math.prod(shape) * dtype.itemsize != path.stat().st_size:
                raise UserError(f"{path}: {_DAMAGED}")
            return np.fromfile(file, dtype).reshape(shape)

    def is_weight(self, name: str) -> bool:
        """Whether the file holds a tensor of more than one number, unlike a program, a note or a step counter."""
        with self._files[name].open("rb") as file:
            header = _variable_header(file)
        return header is not None and math.prod(header[1]) > 1


def _variable_header(file: BinaryIO) -> tuple[np.dtype, list[int]] | None:
    """Two versions and a count, all zero; a length; and a protobuf message with the type and each dimension."""
    start = file.read(20)
    if len(start) < 20 or any(start[:16]) or (length := int.from_bytes(start[16:], "little")) > 100:
        return None
    numbers, shift = [], 0  # the message is nothing but varints, a tag before each value
    for byte in file.read(length):
        if not shift:
            numbers.append(0)
        numbers[-1] |= (byte & 0x7F) << shift
        shift = shift + 7 if byte & 0x80 else 0
    if len(numbers) < 2 or numbers[1] not in _DTYPES:
        return None
    return np.dtype(_DTYPES[numbers[1]]), numbers[3::2]


class _PickledArray:
    """Stands in for NumPy's array while a pickle is read. Its data is text, bytes, or a place in the file."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple) -> None:
        _, self.shape, self.dtype, self.fortran, self.data = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "numpy.ndarray": _PickledArray,
            "numpy.core.multiarray._reconstruct": _PickledArray,
            "numpy._core.multiarray._reconstruct": _PickledArray,
            "numpy.dtype": np.dtype,
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": lambda data, _: data,  # protocol 2 writes bytes as Latin-1 text
        }
        if f"{module}.{name}" not in allowed:
            raise UserError(f"asks to run {module}.{name}, and only plain arrays are read from a pickle")
        return allowed[f"{module}.{name}"]

    def persistent_load(self, place: Any) -> Any:
        return place


class PickledArrays(LazyArrays):
    """A `.pdparams` file. Unpickled whole, one of protocol 2 would take twice its arrays' size in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                stored = _Unpickler(io.BytesIO(_without_data(file)), encoding="latin1").load()
            self._arrays = {str(name): value for name, value in stored.items() if isinstance(value, _PickledArray)}
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        except (pickle.UnpicklingError, ValueError, TypeError, AttributeError, OverflowError, MemoryError):
            raise UserError(f"{path}: is not a file of Paddle weights, or {_DAMAGED}") from None
        super().__init__(self._arrays)

    def __getitem__(self, name: str) -> np.ndarray:
        array = self._arrays[name]
        try:
            data = array.data
            if isinstance(data, int):
                with self._path.open("rb") as file:
                    file.seek(data)
                    _, data, _ = next(pickletools.genops(file))
            values = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, array.dtype)
            values = values.reshape(array.shape, order="F" if array.fortran else "C")
        except (ValueError, TypeError, AttributeError):
            raise UserError(f"{self._path}: the weight {name} {_DAMAGED}") from None
        if values.dtype.kind != "f":  # Paddle stores bfloat16 as whole numbers
            raise UserError(f"{self._path}: the weight {name} is not float32 or float16; save it as one of those")
        return values


def _without_data(file: BinaryIO) -> bytes:
    """The pickle, with each long string replaced by its place in the file."""
    parts = []
    for opcode, _, start in pickletools.genops(file):
        assert start is not None
        if (size := file.tell() - start) > _LONG:
            parts.append(pickle.LONG1 + struct.pack("<Bq", 8, start) + pickle.BINPERSID)
        elif opcode.name != "FRAME":  # frames only announce lengths, which have changed
            file.seek(start)
            parts.append(file.read(size))
    return b"".join(parts)
