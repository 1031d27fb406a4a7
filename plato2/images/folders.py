"""Walking a folder as its owner sees it: each file once, and nothing that a system keeps there for itself."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from plato2.errors import UserError

log = logging.getLogger(__name__)

# Thumbnails, bins and snapshots: of Synology, QNAP, other NAS systems, Windows, macOS and Linux.
_SYSTEM_FOLDER = re.compile(
    r"@eaDir|@tmp|@sharebin|@sharesnap|@SynologyDrive\w*|#recycle|#snapshot|"
    r"@Recycle(\.bin)?|@Recently-Snapshot|@__thumb|@Transcode|~snapshot|Network Trash Folder|Temporary Items|"
    r"\$RECYCLE\.BIN|RECYCLER|System Volume Information|FOUND\.\d{3}|__MACOSX|lost\+found",
    re.IGNORECASE,
)
HIDDEN = "hidden"
SYSTEM = "system folder"


def is_system_folder(name: str) -> bool:
    return bool(_SYSTEM_FOLDER.fullmatch(name))


def printable(path: str | Path) -> str:
    """A name that is not UTF-8 holds lone surrogates, which cannot be written as they are."""
    return str(path).encode(errors="backslashreplace").decode()


def walk(top: Path, skipped: Counter[str] | None = None) -> Iterator[Path]:
    """The files under `top`, by name. Links to folders come last, so that a folder is found under its own name."""
    skipped = Counter() if skipped is None else skipped
    visited: set[str] = set()
    links = deque([top])
    while links:
        link = links.popleft()
        # A stack in place of recursion, which ends at 1,000 levels. A folder stands with its real path.
        stack: list[tuple[Path, str | None]] = [(link, os.path.realpath(link))]
        while stack:
            path, real = stack.pop()
            if real is None:
                yield path
            elif real not in visited:
                visited.add(real)
                children: list[tuple[Path, str | None]] = []
                for entry in _entries(path, path is top):
                    if entry.name.startswith(".") or is_system_folder(entry.name):
                        skipped[HIDDEN if entry.name.startswith(".") else SYSTEM] += 1
                    elif not os.path.isdir(entry):  # noqa: PTH112 - Path.is_dir raises where it may not look
                        children.append((path / entry.name, None))
                    elif _is_link(entry):
                        links.append(path / entry.name)
                    else:
                        children.append((path / entry.name, os.path.join(real, entry.name)))  # noqa: PTH118
                stack += reversed(children)


def _entries(folder: Path, is_top: bool) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        if is_top:
            raise UserError(f"{printable(folder)}: {error.strerror}") from None
        log.warning("%s: passed over (%s)", printable(folder), error.strerror)
        return []


def _is_link(entry: os.DirEntry[str]) -> bool:
    """A symbolic link, or a junction on Windows."""
    return entry.is_symlink() or bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0))
