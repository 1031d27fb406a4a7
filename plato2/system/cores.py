"""Work on several items at once, for networks and decoders that release Python's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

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


class Batcher(Generic[T, R]):
    """Joins the calls of several threads, for work that is quicker in bulk, as on a GPU. No call waits for company:
    whatever arrives while one batch is in hand makes up the next."""

    def __init__(self, work: Callable[[list[T]], Iterable[R]]) -> None:
        self._work, self._thread = work, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Sequence[T], Future[list[R]]]] = deque()

    def __call__(self, items: Sequence[T]) -> list[R]:
        own: Future[list[R]] = Future()
        self._waiting.append((items, own))
        self._thread.submit(self._answer_all)
        return own.result()

    def _answer_all(self) -> None:
        if not (calls := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return
        try:
            results = iter(self._work([item for items, _ in calls for item in items]))
            answers = [[next(results) for _ in items] for items, _ in calls]
        except Exception as error:
            for _, future in calls:
                future.set_exception(error)
            return
        for (_, future), answer in zip(calls, answers, strict=True):
            future.set_result(answer)
