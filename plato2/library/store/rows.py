"""Sets of entries, given by their row numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

Rows = Sequence[int] | np.ndarray

_PAGE = 2000


def among(rows: Rows) -> str:
    """An SQL condition."""
    return f"row IN ({','.join(map(str, map(int, rows)))})"


def pages(rows: Rows, size: int = _PAGE) -> Iterator[Rows]:
    """Long work goes by pages, so that it neither fills the memory nor keeps other users of the file waiting."""
    return (rows[start : start + size] for start in range(0, len(rows), size))
