"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

log = logging.getLogger(__name__)
T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(label: str, total: int | None, done: int = 0) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each item. Silent unless the `plato2` logger shows INFO, as in the commands."""
    console = Console(stderr=True)
    if console.is_terminal and log.isEnabledFor(logging.INFO):
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, redirect_stdout=False, speed_estimate_period=300) as bar:
            task = bar.add_task(label, total=total, completed=done)
            yield lambda: bar.advance(task)
        return

    started = shown = 0.0
    count = done

    def advance() -> None:
        nonlocal count, started, shown
        count += 1
        if count == done + 1:  # the first item also waits for models to load, so its time says nothing of the rest
            started = shown = time.monotonic()
        if (now := time.monotonic()) - shown < _SECONDS_BETWEEN_LINES:
            return
        shown = now
        if total is None:
            log.info("%s: %d", label, count)
        else:
            left = timedelta(seconds=round((now - started) / (count - done - 1) * (total - count)))
            log.info("%s: %d/%d, %s left", label, count, total, left)

    yield advance


def track(items: Iterable[T], label: str, total: int | None = None) -> Generator[T, None, None]:
    with progress(label, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance()
