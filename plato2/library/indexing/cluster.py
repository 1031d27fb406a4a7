"""Handing images to Dask's workers, on this machine or on many. They get bytes and give findings, and share no disk."""

import ipaddress
import logging
import os
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain, count, islice
from typing import TYPE_CHECKING
from unittest.mock import patch
from urllib.parse import urlsplit

from plato2 import __version__
from plato2.errors import UserError
from plato2.library.indexing.analysis import Findings, look, read_words
from plato2.library.models import Chosen, Models
from plato2.system.runtime import keep_freed_memory

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

log = logging.getLogger(__name__)

_AHEAD = 4  # images for each of the workers' threads, so that none is idle while a batch is saved
_RECOUNT = 32  # images between two counts of the workers, which may come and go
_NEEDS_TLS = (
    "Dask runs whatever it is sent, so beyond this machine it needs TLS; start the scheduler with certificates and "
    "give its tls:// address, or start it with --host 127.0.0.1"
)


@dataclass(frozen=True)
class Cluster:
    """So many `workers` to start here, or the address of a `scheduler` that has its own."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler and self.workers is not None:
            raise UserError("--workers starts workers here, and --scheduler uses a cluster's; give one of them")
        if self.workers is not None and self.workers < 1:
            raise UserError(f"asked for {self.workers} workers; ask for one or more")
        if self.scheduler and not _is_private(self.scheduler):
            raise UserError(f"{self.scheduler}: {_NEEDS_TLS}")
        if not find_spec("distributed"):
            raise UserError(
                '--workers and --scheduler need Dask; install plato2 with its extra: pip install ".[cluster]"'
            )

    def look(self, models: Models, images: Iterator[Findings]) -> Generator[Findings, None, None]:
        """In the order in which they finish. Dask gives a lost worker's images to the others."""
        from distributed import KilledWorker, as_completed

        if not (first := list(islice(images, 1))):
            return
        images, chosen = chain(first, images), models.chosen.model_dump_json()
        with self._client() as client:
            running = as_completed(loop=client.loop)
            files: dict[object, str] = {}  # of the images that are on their way
            for done in count():
                if done % _RECOUNT == 0:
                    room = _AHEAD * max(1, sum(client.nthreads().values()))
                for image in islice(images, max(0, room - len(files))):
                    running.add(future := client.submit(_look, __version__, chosen, image, pure=False))
                    files[future.key] = image.file
                if not files:
                    return
                file = files.pop((future := next(running)).key)
                try:
                    yield future.result()
                except KilledWorker:
                    log.warning("%s: several workers died while they held it; it is left for the next run", file)

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        from distributed import Client, Security
        from distributed.client import ClosedClientError

        with ExitStack() as stack:
            try:
                if not self.scheduler:
                    client = stack.enter_context(Client(_local_cluster(stack, self.workers), set_as_default=False))
                else:
                    security = Security(require_encryption=True) if self.scheduler.startswith("tls://") else None
                    if security and not all(map(security.get_tls_config_for_role("client").get, ("ca_file", "cert"))):
                        raise UserError(
                            f"{self.scheduler}: needs certificates; set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
                            "…__TLS__CLIENT__CERT and …__TLS__CLIENT__KEY"
                        )
                    client = stack.enter_context(Client(self.scheduler, security=security, set_as_default=False))
                    if not _is_private(listening := client.scheduler_info()["address"]):
                        raise UserError(f"{self.scheduler}: also listens at {listening}. {_NEEDS_TLS}")
                    if not client.nthreads():
                        log.info("%s: waiting for a worker to join", self.scheduler)
                yield client
            except (OSError, CancelledError, ClosedClientError) as error:
                raise UserError(
                    f"{self.scheduler or 'the workers'}: no connection ({error}); nothing is lost, so run this again"
                ) from None


def _is_private(address: str) -> bool:
    """Encrypted, or on loopback by its spelling alone."""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.port and parts.scheme in ("tcp", "tls") and "@" not in parts.netloc and not parts.path:
            host = parts.hostname or ""
            return parts.scheme == "tls" or host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _local_cluster(stack: ExitStack, workers: int | None) -> "LocalCluster":
    """Its throw-away certificates keep out the machine's other users."""
    from distributed import LocalCluster

    stack.enter_context(patch.dict(os.environ))  # Dask sets the workers' OMP_NUM_THREADS=1 in this process
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,
        memory_limit=0,
        env={"CUDA_VISIBLE_DEVICES": ""},  # so many would not fit on one GPU
        silence_logs=logging.ERROR,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    return stack.enter_context(cluster)


def _look(version: str, chosen: str, image: Findings) -> Findings:
    """Runs on a worker."""
    if version != __version__:
        raise UserError(f"a worker has plato2 {__version__} and this is {version}; install the same on all")
    models = _models(chosen)
    findings = look(models, image)
    read_words(models, findings)
    return replace(findings, content=b"", record=None)


@lru_cache(maxsize=1)
def _models(chosen: str) -> Models:
    keep_freed_memory()  # Dask has glibc give back every block at once, which doubles the time for an image
    models = Models(Chosen.model_validate_json(chosen))
    if models.chosen.ocr and models.ocr.identity != models.chosen.ocr.identity:
        raise UserError(
            "a worker has other OCR weights than this machine; give all the same PLATO2_OCR_MODELS, or none"
        )
    return models
