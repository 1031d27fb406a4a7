"""Real schedulers and workers, on loopback."""

import os
import signal
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import LocalCluster, Security

from plato2 import UserError
from plato2.library import Library
from plato2.library.indexing import analysis, cluster
from plato2.library.store import Todo
from tests.fixtures.library import STICKERS, draw

MORE = 30
ON_LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}

# A worker's process gets the stand-ins, and fails if it opens one of the folder's images itself.
PRELOAD = f"""
import sys, pytest
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from tests.fixtures.library import install_stand_ins

def no_shared_disk(event, arguments):
    assert not (event == "open" and "/stickers/" in str(arguments[0]))

install_stand_ins(pytest.MonkeyPatch())
sys.addaudithook(no_shared_disk)
"""


@pytest.fixture
def folder(stand_ins, sticker_folder):
    for number in range(MORE):
        (sticker_folder / f"{number:04}.png").write_bytes(draw(number, f"caption n{number}x"))
    (sticker_folder / "cut.png").write_bytes(draw(0)[:200])
    cluster._models.cache_clear()
    with dask.config.set({"distributed.worker.preload": [PRELOAD]}):
        yield sticker_folder


@pytest.fixture
def library(tmp_path):
    with Library.load(tmp_path / "shared.db", create=True) as library:
        yield library


def assert_as_by_one_process(library, folder):
    with Library.load(library.path.with_name("alone.db"), create=True) as alone:
        alone.index(folder)
        assert library.entries() == alone.entries() and len(alone) == len(STICKERS) + MORE
        for kind in ("fingerprint", "picture", "meaning", "acts"):
            np.testing.assert_array_equal(*(one._store.vectors(kind, range(40)) for one in (library, alone)))


def after_the_first_batch(monkeypatch, action):
    embed, actions = analysis.embed, [action]
    monkeypatch.setattr(analysis, "embed", lambda *arguments: (embed(*arguments), actions and actions.pop()()))


def test_local_workers_make_the_same_library(folder, library, stand_ins, cli):
    environment = dict(os.environ)
    status, out, err = cli("index", folder, library.path, "--workers", "2")
    assert (status, "1 broken" in out, "cut.png: damaged" in err, stand_ins["read"]) == (0, True, True, 0)
    assert dict(os.environ) == environment
    assert stand_ins["encoded"] == 0  # the workers have read the words too
    assert_as_by_one_process(library, folder)


def test_local_workers_keep_off_the_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with cluster.Cluster(workers=1)._client() as client:
        assert client.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result() == ""
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


def test_a_killed_worker_loses_nothing(folder, library, monkeypatch):
    with LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK) as running:
        after_the_first_batch(monkeypatch, lambda: os.kill(running.workers[0].pid, signal.SIGKILL))
        library.index(folder, scheduler=running.scheduler_address)
    assert_as_by_one_process(library, folder)


@pytest.fixture
def in_threads(folder):
    """Workers in this process, which has the stand-ins already."""
    with dask.config.set({"distributed.worker.preload": [], "distributed.comm.timeouts.connect": "2s"}):
        yield {"n_workers": 1, "threads_per_worker": 1, "processes": False, **ON_LOOPBACK}


def test_a_lost_scheduler_is_named_and_the_next_run_goes_on(folder, library, in_threads, stand_ins, monkeypatch):
    with LocalCluster(protocol="tcp", **in_threads) as running:
        after_the_first_batch(monkeypatch, running.close)
        with pytest.raises(UserError, match="no connection"):
            library.index(folder, scheduler=running.scheduler_address)
    assert library.index(folder).processed <= len(STICKERS) + MORE + 1 - 8
    assert_as_by_one_process(library, folder)


def test_words_that_are_corrected_while_a_worker_has_the_image_count(folder, library, in_threads, monkeypatch):
    library.index(folder)
    [hit], keep = library.search("n3x", top_k=1), analysis.keep
    with library.transaction():
        library._store.redo(Todo.ALL & ~Todo.FINGERPRINT)

    def keep_after_a_correction(store, record, findings):
        if record.id == hit.meme.id:
            record.correct({"text": "thank you so much"})
        return keep(store, record, findings)

    monkeypatch.setattr(analysis, "keep", keep_after_a_correction)
    with LocalCluster(protocol="tcp", **in_threads) as running:
        library.index(folder, scheduler=running.scheduler_address)
    assert library.get(hit.meme.id).acts[0] == "thanks" != hit.meme.acts[0]
    [meaning] = library._store.vectors("meaning", [library._store.row(hit.meme.id)])
    assert meaning @ library._current().models.meanings(["thank you so much"])[0] > 0.99


def test_few_images_are_on_their_way_at_once(folder, library, in_threads, monkeypatch):
    opened, read = [], analysis.read_image
    monkeypatch.setattr(analysis, "read_image", lambda file: opened.append(file) or read(file))
    after_the_first_batch(monkeypatch, lambda: opened.append("saved"))
    with LocalCluster(protocol="tcp", **in_threads) as running:
        library.index(folder, scheduler=running.scheduler_address)
    assert opened.index("saved") <= 8 + 4


def test_a_scheduler_with_tls_needs_the_clients_certificate(folder, library, in_threads):
    security = Security.temporary()
    keys = {
        "ca-file": security.tls_ca_file,
        "client.cert": security.tls_client_cert,
        "client.key": security.tls_client_key,
    }
    with LocalCluster(protocol="tls", security=security, **in_threads) as running:
        with pytest.raises(UserError, match="needs certificates"):
            library.index(folder, scheduler=running.scheduler_address)
        with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in keys.items()}):
            assert library.index(folder, scheduler=running.scheduler_address).total == len(STICKERS) + MORE


@pytest.mark.parametrize("address", ["tcp://cluster.invalid:8786", "192.0.2.1:8786", "ws://127.0.0.1:1", "localhost"])
def test_an_address_beyond_loopback_needs_tls(address):
    with pytest.raises(UserError, match="needs TLS"):
        cluster.Cluster(scheduler=address)  # which connects to nothing
