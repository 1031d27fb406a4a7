"""Work on several items at once, for networks and decoders that release Python's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from plato2.system.runtime import threads

T = TypeVar("T")
R = TypeVar("R")

_MOST = 16  # threads; beyond that they wait for Python's lock, and each holds an image in memory
_AHEAD = 4  # items for each thread, so that one slow item does not leave the others idle


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like `map`, with an item to each core. It reads only a few items ahead, and drops them when it is closed."""
    if (count := min(threads(), _MOST)) == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > _AHEAD * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
