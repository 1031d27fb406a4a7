"""Reading the text files that users bring, and writing ours so that a failure loses nothing."""

import glob
import hashlib
import json
import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

from plato2.errors import UserError

MAX_TEXT_BYTES = 2 * 1024**3
SCRATCH = ".partial-"  # starts the name of whatever is still being written


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, less its byte-order mark, with every kind of line end as a newline."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path}: larger than the limit of {MAX_TEXT_BYTES // 1024**3} GiB; split it")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    with _open_text(path) as file:
        return file.read()


def read_json(path: Path) -> Any:
    if not (text := read_text(path)) or text.isspace():
        raise UserError(f"{path}: the file is empty")
    return _parse_json(text, path)


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value, as the file is read. Blank lines are passed over."""
    with _open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield number, _parse_json(line.rstrip(), path, number)


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f'{path}: the key "{key}" stands twice in one object; rename or remove one')
        return members

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place, cure = f"line {line or error.lineno}, column {error.colno}", "; each line must be one whole record"
        raise UserError(f"{path}, {place}: not valid JSON ({error.msg}){cure if line else ''}") from None
    except RecursionError:
        raise UserError(f"{path}: the JSON is nested hundreds of levels deep, which is past the limit") from None
    except ValueError:
        raise UserError(f"{path}: a number has thousands of digits, which is past the limit") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path for a file or a folder, which becomes `path` only if the block ends well."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which a rename would destroy
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{SCRATCH}{uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        for file in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.strerror and str(error.filename or scratch).startswith(str(scratch)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():  # on a read-only disk, unlinking fails even where there is nothing
            scratch.unlink()


def delete_abandoned(folder: Path, suffix: str = "", idle_seconds: float = 600) -> None:
    """Delete what `atomic` was writing there when its program was killed."""
    for scratch in folder.glob(f"{SCRATCH}{'?' * 8}{glob.escape(suffix) if suffix else '*'}"):
        with suppress(OSError):
            if not idle_seconds or time.time() - scratch.stat().st_mtime > idle_seconds:
                shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    # Half of a surrogate pair, which JSON may carry and UTF-8 may not, goes out as the escape that it came in as.
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1).encode(errors="backslashreplace").decode() + "\n")


def content_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
