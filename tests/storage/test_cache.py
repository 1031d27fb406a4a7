import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import diskcache
import pytest

from plato2.storage.cache import ImageCache, forget, key_of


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
    blocked = folder if fault == "unwritable" else cache.path / "cache.db"
    blocked.parent.mkdir(parents=True, exist_ok=True)
    blocked.write_bytes(b"not a folder, and not a database either")
    cache.put("key", b"value")
    assert cache.get("key") is None
    assert len(warnings) == 1


def test_a_full_cache_drops_what_was_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr("plato2.storage.cache.MAX_CACHE_BYTES", 3_000_000)
    copies, readings = ImageCache("copies"), ImageCache("readings")
    readings.put("in use", b"text")
    readings.put("forgotten", b"text")
    for number in range(80):
        assert copies.put_file(str(number), bytes(100_000)).stat().st_size == 100_000
        readings.get("in use")
    assert (readings.get("in use"), readings.get("forgotten"), copies.get_file("0")) == (b"text", None, None)
    assert sum(file.stat().st_size for file in folder.rglob("*.val")) <= 3_000_000


def test_a_file_that_was_deleted_is_made_again():
    cache = ImageCache("copies")
    cache.put_file("key", b"first").unlink()
    assert cache.get_file("key") is None
    assert cache.put_file("key", b"second").read_bytes() == b"second"


@pytest.mark.parametrize("length", [1, 100_000], ids=["in the database", "in a file"])
def test_a_pickle_in_the_cache_is_never_loaded(length):
    cache = ImageCache("one")
    with diskcache.Cache(cache.path) as plain:
        plain["one/key"] = ["x" * length]
    assert (cache.get("key"), cache.get_file("key")) == (None, None)


def test_all_that_was_made_from_an_image_can_be_forgotten():
    private, other = key_of(b"private"), key_of(b"other")
    readings, copies = ImageCache("readings"), ImageCache("copies")
    for digest in (private, other):
        readings.put(digest, b"text")
    copy = copies.put_file(f"{private}-qq-0.png", b"pixels")
    forget([private])
    assert (readings.get(private), copy.exists(), readings.get(other)) == (None, False, b"text")
