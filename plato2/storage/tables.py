"""Tables as spreadsheets save and open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from plato2.errors import UserError
from plato2.storage.files import atomic, read_text

_DELIMITERS = ",;\t"
_HEADER_WITHIN = 20  # rows
# Where a formula could start: a spreadsheet that parts cells at semicolons or tabs heeds no quotes in mid-line.
_FORMULA = r"""(?=['"\s]*[=+\-@＝＋－＠﹦﹢﹣﹫])"""  # East Asian spreadsheets take the wide signs too
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"


class TableRow(NamedTuple):
    place: str  # "labels.csv, line 7", to start a message with
    cells: dict[str, str]


def read_table(path: Path, required: Sequence[str]) -> list[TableRow]:
    """The rows under the first line that names every `required` column.

    Column names come back in lower case, with underscores for spaces. Cells are stripped, and empty rows dropped.
    """
    text = unicodedata.normalize("NFC", read_text(path))
    faults = []
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter, path)
        try:
            header = _find_header(records, required)
        except UserError as fault:  # quotes that make no sense with this delimiter may do with the next
            faults.append(fault)
            continue
        if header:
            return _rows(records, header, path)
    if len(faults) == len(_DELIMITERS):
        raise faults[0]
    raise UserError(f"{path}: found no header row; it needs the columns {', '.join(required)}")


def _records(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield start, [cell.strip() for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {start}: {error}; check the quotation marks") from None


def _find_header(records: Iterator[tuple[int, list[str]]], required: Sequence[str]) -> list[str] | None:
    for _, (_, cells) in zip(range(_HEADER_WITHIN), records, strict=False):
        names = ["_".join(cell.casefold().split()) for cell in cells]
        if set(required) <= set(names):
            return names
    return None


def _rows(records: Iterator[tuple[int, list[str]]], header: list[str], path: Path) -> list[TableRow]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f'{path}: the column "{twice[0]}" stands twice; rename or remove one')
    rows = []
    for line, cells in records:
        place = f"{path}, line {line}"
        if any(cells[len(header) :]):
            raise UserError(f"{place}: more cells than columns; put quotes around a cell that holds the separator")
        cells += [""] * (len(header) - len(cells))
        rows.append(TableRow(place, {name: _unguard(cell) for name, cell in zip(header, cells, strict=False) if name}))
    return rows


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV that Excel opens as UTF-8, and in which no text is a formula. `read_table` gives the text back."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, columns, rows)


def write_rows(file: IO[str], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """What `write_table` writes, into a file that is open as UTF-8."""
    file.write("\ufeff")
    plain, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    plain.writerow(columns)
    for row in rows:
        parted = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in row)
        (quoting if parted else plain).writerow([_guard(cell) for cell in row])


def _guard(cell: object) -> object:
    return re.sub(_CELL_START + _FORMULA, "'", cell) if isinstance(cell, str) else cell


def _unguard(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", cell) if "'" in cell else cell
