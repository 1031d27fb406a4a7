"""What a run records of its data, by which it knows that the data has changed."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from plato2.dialogue.sources import ChatExport, JsonLines, Mod, find_source
from plato2.storage.files import content_hash

_TEXT = {".json", ".jsonl", ".csv", ".tsv"}
_EXPORTS = {".txt", ".zip"}


def data_hashes(data: Path, out: Path) -> dict[str, str]:
    """Text files by content. Images may be half a million, so each folder goes by the names and sizes within it."""
    source = find_source(data)
    suffixes = _TEXT | _EXPORTS if isinstance(source, ChatExport) else _TEXT
    hashes = {data.name: content_hash(data)} if data.is_file() else _folder_hashes(data, out.resolve(), suffixes)
    if isinstance(source, Mod):
        names = {Path(os.path.relpath(file, source.folder)).as_posix(): file for file in source.files.recognised}
        hashes |= {name: content_hash(file) for name, file in names.items() if "/" in name or data.is_file()}
    if isinstance(source, JsonLines):
        nested = (file for file in source.files if file.parent != source.folder)
        hashes |= {file.relative_to(data).as_posix(): content_hash(file) for file in nested}
    return hashes


def changed_files(recorded: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A new file within a folder shows as a change of that folder. Older runs recorded nothing else of it."""
    names = [*recorded, *(name for name in now if name not in recorded and "/" not in name.rstrip("/"))]
    return [name for name in names if recorded.get(name) != now.get(name)]


def _folder_hashes(data: Path, ours: Path, suffixes: set[str]) -> dict[str, str]:
    hashes = {}
    for entry in sorted(data.iterdir()):
        if entry.name.startswith((".", "__MACOSX")) or ours.is_relative_to(entry.resolve()):
            continue
        if entry.is_dir() and not (entry / "run.json").exists():
            files = sorted(Path(root, name) for root, _, names in os.walk(entry) for name in names if name[0] != ".")
            listing = [(file.relative_to(entry).as_posix(), file.lstat().st_size) for file in files]
            hashes[f"{entry.name}/"] = hashlib.sha256(ascii(listing).encode()).hexdigest()
        elif entry.suffix.lower() in suffixes and ours != data.resolve():
            hashes[entry.name] = content_hash(entry)
    return hashes
