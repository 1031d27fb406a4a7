"""Unpacking a zip file within limits, and never outside the given folder."""

import io
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from plato2.errors import UserError
from plato2.images.folders import HIDDEN, is_system_folder

MAX_UNPACKED_BYTES = 1024**3
MAX_UNPACKED_FILES = 10_000
_MAX_LEVELS = 32
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of a member
_CURE = "unpack it yourself, and give the folder"


def kind_of(file: PurePath) -> str:
    """How a skipped file is counted."""
    return file.suffix.lower()[:12] or "without an extension"


def unpack(archive: Path | bytes, name: str, folder: Path, wanted: Callable[[PurePath], bool]) -> Counter[str]:
    """Writes the `wanted` files into `folder`, and counts the others by kind. `name` is for messages."""
    skipped: Counter[str] = Counter()
    try:
        with ZipFile(io.BytesIO(archive) if isinstance(archive, bytes) else archive) as zipped:
            _mend_names(zipped.infolist())
            members = []
            for member in zipped.infolist():
                path = PurePosixPath(member.filename)
                if member.filename.endswith("/") or not path.name:
                    continue
                if any(part.startswith(".") or is_system_folder(part) for part in path.parts):
                    skipped[HIDDEN] += 1
                elif wanted(path):
                    members.append(member)
                else:
                    skipped[kind_of(path)] += 1
            _check(members, name)
            folder.mkdir(parents=True, exist_ok=True)
            # This drops a name's drive and leading slash, makes no links, and writes no more than the declared size.
            zipped.extractall(folder, members)
    except (BadZipFile, EOFError, ValueError, NotImplementedError, zlib.error):
        raise UserError(f"{name}: is damaged or cut short, or is not a zip file; download it again") from None
    except OSError as error:
        raise UserError(f"{name}: cannot be unpacked ({error.strerror}); {_CURE}") from None
    return skipped


def _mend_names(members: list[ZipInfo]) -> None:
    """macOS and Chinese Windows do not mark their names' encoding, and a sticker's name is its title."""
    unmarked = [member for member in members if not member.flag_bits & _UTF8_NAME]
    for encoding in ("utf-8", "gbk"):
        with suppress(UnicodeError):  # all names or none, as a short one may be valid in both
            names = [member.filename.encode("cp437").decode(encoding) for member in unmarked]
            for member, name in zip(unmarked, names, strict=True):
                member.filename = name
            break
    for member in members:
        member.filename = member.filename.replace("\\", "/")


def _check(members: list[ZipInfo], name: str) -> None:
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES or len(members) > MAX_UNPACKED_FILES:
        limit = f"{MAX_UNPACKED_BYTES // 1024**2:,} MiB or {MAX_UNPACKED_FILES:,} files"
        raise UserError(f"{name}: unpacks to more than the limit of {limit}; {_CURE}")
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            raise UserError(f"{name}: has a password; {_CURE}")
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # Python unpacks the others with no bound on memory
            raise UserError(f"{name}: is compressed by an unusual method; {_CURE}")
        if member.filename.count("/") > _MAX_LEVELS:
            raise UserError(f"{name}: has folders deeper than the limit of {_MAX_LEVELS} levels; {_CURE}")
