import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from plato2.storage.cache import ImageCache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_value_is_found_again_only_under_its_identity():
    ImageCache("one").put("key", b"value")
    assert (ImageCache("one").get("key"), ImageCache("one").get("other"), ImageCache("two").get("key")) == (
        b"value",
        None,
        None,
    )


def test_threads_and_processes_write_at_once():
    script = (
        "from plato2.storage.cache import ImageCache\nfor n in range(40): ImageCache('both').put(f'theirs {n}', b'1')"
    )
    cache = ImageCache("both")
    with subprocess.Popen([sys.executable, "-c", script]) as other, ThreadPoolExecutor(4) as pool:
        while other.poll() is None:
            list(pool.map(lambda n: cache.put(f"ours {n}", b"2"), range(40)))
    assert {(cache.get(f"theirs {n}"), cache.get(f"ours {n}")) for n in range(40)} == {(b"1", b"2")}


@pytest.mark.parametrize("fault", ["unwritable", "damaged"])
def test_a_failing_cache_warns_once_and_stops_nothing(folder, fault, monkeypatch):
    warnings = []
    monkeypatch.setattr("plato2.storage.cache.log.warning", lambda *parts: warnings.append(parts))
    cache = ImageCache("one")
    blocked = folder if fault == "unwritable" else cache.path
    blocked.parent.mkdir(parents=True, exist_ok=True)
    blocked.write_bytes(b"not a folder, and not a database either")
    cache.put("key", b"value")
    assert cache.get("key") is None
    assert len(warnings) == 1
