"""Pretrained files, from a folder or from Hugging Face."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from plato2.errors import UserError
from plato2.storage.cache import ImageCache, key_of
from plato2.storage.files import content_hash

log = logging.getLogger(__name__)

HUB_WEIGHTS = "model.safetensors"
_NOT_SERVED = (403, 404)  # how a mirror that keeps only the main branch answers for any other revision


class Pin(NamedTuple):
    revision: str
    weights: str  # as `weights_hash` gives it
    size: str


# The default models, as they were measured. Whatever revision a mirror serves, the weights must have this hash.
PINS = {
    "google-bert/bert-base-chinese": Pin("8f23c25b06e129b6c986331a13d8d025a92cf0ea", "3404a1ffd8da5070", "410 MB"),
    "google/siglip2-base-patch16-224": Pin("75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", "612923381c76ec5a", "1.5 GB"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", "eaa086f0ffee582a", "480 MB"
    ),
}


class DownloadFailed(UserError):
    """The hub did not supply a file."""


def pretrained_folder(source: str | Path, files: Sequence[str], revision: str | None = None) -> Path:
    """`source` itself if it is a folder, or else the cached download of the Hugging Face model of that name.

    Every one of `files` is in the result. A complete download is used without asking the network again.
    A `revision` is preferred where the cache or the hub has it; the caller checks what it got.
    """
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if not _is_hub_name(source):
            raise UserError(f"{source}: no such folder")
        name, revision = str(source), None if str(source) in PINS else revision
        folder = _downloaded(name, files, revision) or _download(name, files, revision)
    if missing := [name for name in files if not (folder / name).is_file()]:
        raise UserError(f"{source}: {missing[0]} is missing")
    return folder


def weights_hash(source: str | Path) -> str | None:
    """The start of the SHA-256 of a model's weights, found without the network. Unknown before a first download."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if pin := PINS.get(str(source)):
            return pin.weights
        if not _is_hub_name(source) or not (snapshot := _downloaded(str(source), [HUB_WEIGHTS])):
            return None
        return _hash_of_download(snapshot)
    return content_hash(folder / HUB_WEIGHTS)[:16] if (folder / HUB_WEIGHTS).is_file() else None


def _is_hub_name(source: str | Path) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", str(source)))


def _hash_of_download(snapshot: Path) -> str:
    """From the content, as the hub's client takes the server's word for it. It is read again when it has changed."""
    status, cache = (snapshot / HUB_WEIGHTS).stat(), ImageCache("weights")
    key = key_of(f"{snapshot!r} {status.st_size} {status.st_ctime_ns}".encode())
    if not (known := cache.get(key)):
        cache.put(key, known := content_hash(snapshot / HUB_WEIGHTS).encode())
    return known.decode()[:16]


def _is_as_pinned(name: str, snapshot: Path) -> bool:
    return (
        name not in PINS or not (snapshot / HUB_WEIGHTS).exists() or _hash_of_download(snapshot) == PINS[name].weights
    )


def _downloaded(name: str, files: Sequence[str], wanted: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for revision in [PINS[name].revision, "main"] if name in PINS else [wanted or "main"]:
        with suppress(ValueError):  # a name that the hub does not allow
            paths = [try_to_load_from_cache(name, file, revision=revision) for file in files]
            if all(isinstance(path, str) for path in paths) and _is_as_pinned(name, Path(str(paths[0])).parent):
                return Path(str(paths[0])).parent
    return None


def _download(name: str, files: Sequence[str], revision: str | None = None) -> Path:
    from huggingface_hub import constants, hf_hub_download

    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # it logs each retry at length
    if HUB_WEIGHTS in files and revision != "main" and not _downloaded(name, [HUB_WEIGHTS], revision):
        size = f" ({PINS[name].size})" if name in PINS else ""
        log.info("Downloading %s%s into %s, once", name, size, constants.HF_HUB_CACHE)
    revision = revision or (PINS[name].revision if name in PINS else "main")
    try:
        for file in files:
            snapshot = Path(hf_hub_download(name, file, revision=revision)).parent
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        answers = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        if revision != "main" and any(getattr(answer, "status_code", None) in _NOT_SERVED for answer in answers):
            return _download(name, files, "main")
        if revision != "main" and (copy := _downloaded(name, files)):  # as when the network is down
            return copy
        cause = f"Hugging Face did not supply its {file} ({type(error).__name__})"
        raise DownloadFailed(f"{name}: not a folder, and {cause}; {_cure(error)}") from None
    if not _is_as_pinned(name, snapshot):
        raise DownloadFailed(
            f"{name}: the download does not have the pinned hash; delete {snapshot.parent.parent} and try again, with "
            "another HF_ENDPOINT if you use a mirror"
        )
    return snapshot


def _cure(error: Exception) -> str:
    if isinstance(error, ImportError) or "SOCKS" in f"{error} {error.__cause__}":
        return "a SOCKS proxy needs `pip install 'requests[socks]'`"
    if isinstance(error, RuntimeError):  # all that Xet, the hub's transfer library, raises
        return "check the network, or set HF_HUB_DISABLE_XET=1"
    return "check the name and the network, set HF_ENDPOINT to a mirror, or give a folder"
