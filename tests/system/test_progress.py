import logging
from types import SimpleNamespace

from plato2.system import progress


def test_the_time_left_does_not_count_the_loading_of_models(monkeypatch, caplog):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(logging.getLogger("plato2"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("plato2"), "propagate", False)
    with caplog.at_level(logging.INFO, "plato2"):
        for item in progress.track(range(40), "Indexing"):
            clock.now += 1 if item else 600
    assert caplog.messages == ["Indexing: 31/40, 0:00:09 left"]
