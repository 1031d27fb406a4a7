"""Unpacking a zip file within limits, and never outside the given folder."""

import io
import re
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from plato2.errors import UserError
from plato2.images.folders import HIDDEN, is_system_folder
from plato2.storage.cache import key_of

MAX_UNPACKED_BYTES = 1024**3
MAX_UNPACKED_FILES = 10_000
_MAX_LEVELS = 32
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of a member
_UNICODE_NAME = b"up"  # the id of an extra field
_UNNAMED = "unnamed-"
_CURE = "unpack it yourself, and give the folder"


def kind_of(file: PurePath) -> str:
    """How a skipped file is counted."""
    return file.suffix.lower()[:12] or "without an extension"


def check_encoding(encoding: str | None) -> None:
    try:
        b"a".decode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise UserError(f'"{encoding}" is not an encoding of file names; give one such as gbk, big5 or cp932') from None


def unpack(
    archive: Path | bytes, name: str, folder: Path, wanted: Callable[[PurePath], bool], encoding: str | None = None
) -> Counter[str]:
    """Writes the `wanted` files into `folder`, and counts the others by kind. `name` is for messages.

    `encoding` is that of names which the zip does not mark as UTF-8.
    """
    check_encoding(encoding)
    skipped: Counter[str] = Counter()
    try:
        with ZipFile(io.BytesIO(archive) if isinstance(archive, bytes) else archive) as zipped:
            _decode_names(zipped.infolist(), encoding)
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


def _decode_names(members: list[ZipInfo], encoding: str | None) -> None:
    """macOS writes UTF-8 without saying so, and Windows a code page that the zip does not name."""
    for member in members:
        if name := _unicode_name(member):
            member.filename = name
    unmarked = [member for member in members if not (member.flag_bits & _UTF8_NAME or _unicode_name(member))]
    raw = [member.orig_filename.encode("cp437") for member in unmarked]
    names = ["/".join(map(_stand_in, name.split(b"/"))) for name in raw]
    for tried in filter(None, [encoding, "utf-8"]):  # the option is for a whole folder, which may have packs of both
        with suppress(UnicodeError):  # all names or none, as a short one may be valid by chance
            names = [name.decode(tried) for name in raw]
    for member, name in zip(unmarked, names, strict=True):
        member.filename = name
    for member in members:
        member.filename = member.filename.replace("\\", "/")


def _unicode_name(member: ZipInfo) -> str:
    """WinRAR and others add the name in UTF-8, in a field that Python reads only from 3.12 on."""
    extra = member.extra
    while extra:
        kind, length = extra[:2], int.from_bytes(extra[2:4], "little")
        if kind == _UNICODE_NAME:
            return extra[9 : 4 + length].decode()  # after a version and a checksum
        extra = extra[4 + length :]
    return ""


def _stand_in(name: bytes) -> str:
    """For a file or folder whose name cannot be read. It keeps the extension, and gives no title."""
    if name.isascii():
        return name.decode()
    suffix = b"".join(re.findall(rb"\.\w+$", name)).decode()
    return f"{'.' * name.startswith(b'.')}{_UNNAMED}{int(key_of(name), 16) % 10**16:016}{suffix}"


def is_unnamed(file: PurePath) -> bool:
    return bool(re.fullmatch(f"{_UNNAMED}[0-9]{{16}}", file.stem))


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
