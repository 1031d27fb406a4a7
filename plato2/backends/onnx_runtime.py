"""An exported network, on ONNX Runtime."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from typing_extensions import Unpack

from plato2.errors import UserError
from plato2.system.runtime import cache_folder, release_freed_memory, threads
from plato2.text.packing import Pack

# The word embeddings, most of a multilingual model, stay out of the graph, whose `ids` input takes their rows.
WORDS = "words.npy"
TOWER_INPUT = "rows"
PRODUCT = Path(__file__).with_name("graphs") / "product.onnx"  # of two matrices in 8 bits
# On each side of zero, for one factor of such a product. With more, an x86 processor without VNNI needs slower kernels.
LEVELS = 64

Example = tuple[Pack, Unpack[tuple[np.ndarray, ...]]]  # one call's arguments


def input_names(extra: int) -> list[str]:
    return [*Pack._fields, *(f"array_{index}" for index in range(extra))]


@cache
def _quick_products_overflow() -> bool:
    """An x86 processor without VNNI adds pairs of 8-bit products in 16 bits. ONNX Runtime can give the matrices that
    exceed `LEVELS` exact kernels, which take 30 to 60% longer."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(PRODUCT, options, providers=["CPUExecutionProvider"])
    [sums] = session.run(None, {"a": np.full((8, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)})
    return bool((sums != 64 * 255 * 127).any())


def open_session(model: Path, thread_count: int | None = None, packed: bool = True) -> onnxruntime.InferenceSession:
    """Unless they are `packed` for speed, weights in a file of their own are only mapped."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count or threads()
    options.log_severity_level = 4  # faults come as exceptions
    options.add_session_config_entry("session.x64quantprecision", "1" if _quick_products_overflow() else "0")
    options.add_session_config_entry("session.disable_prepacking", "0" if packed else "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would keep a core busy
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    release_freed_memory()
    return session


@contextmanager
def reading_export(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library's errors have no narrower class in common
        cure = "remove that folder" if cache_folder() in folder.parents else "export the model again"
        raise UserError(f"{folder}: damaged ({error}); {cure}") from None


class WordTable:
    """An export's word embeddings, left on the disk. A mapping would soon hold most of them in memory, as the system
    maps up to 2 MB around each row."""

    def __init__(self, folder: Path) -> None:
        with reading_export(folder):
            table = np.load(folder / WORDS, mmap_mode="r", allow_pickle=False)  # which checks its header and its size
            self._file = (folder / WORDS).open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._start, self._width, self._dtype = table.offset, table.shape[1], table.dtype
        self._lock = threading.Lock()

    def __getitem__(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        distinct, places = np.unique(ids, return_inverse=True)
        rows, size = [], self._width * self._dtype.itemsize
        with self._lock:
            for id in distinct.tolist():
                self._file.seek(self._start + id * size)
                rows.append(self._file.read(size))
        return np.frombuffer(b"".join(rows), self._dtype).reshape(len(rows), self._width)[places]


class OnnxTower:
    """A network from one array to one array. Threads may call it at once."""

    def __init__(self, path: Path, thread_count: int | None = None) -> None:
        with reading_export(path.parent):
            self._session = open_session(path, thread_count)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._session.run(None, {TOWER_INPUT: rows})[0]


class OnnxNetwork:
    def __init__(self, path: Path) -> None:
        self._words = WordTable(path.parent)
        with reading_export(path.parent):
            self._session = open_session(path)
        self._wanted = [given.name for given in self._session.get_inputs()]

    def __call__(self, pack: Pack, *arrays: np.ndarray) -> list[np.ndarray]:
        given = dict(zip(input_names(len(arrays)), [self._words[pack.ids], *pack[1:], *arrays], strict=True))
        return self._session.run(None, {name: given[name] for name in self._wanted})
