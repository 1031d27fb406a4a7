"""Bounded queues for slow work, which keep it off the event loop and out of the way of quick requests."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from fastapi import HTTPException

T = TypeVar("T")

MAX_WAITING = 64


class WorkQueue:
    """One thread does the work in order: a model uses every core, and each further thread would keep its own memory."""

    def __init__(self, name: str, most_waiting: int | None = None) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._name, self._most_waiting = name, most_waiting or MAX_WAITING
        self._waiting = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= self._most_waiting:
            detail = f"{self._waiting} {self._name} are waiting already; try again"
            raise HTTPException(503, detail, {"Retry-After": "1"})
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            self._waiting -= 1


class BatchQueue(Generic[T]):
    """For work that is quicker in bulk: whatever arrives while one batch is in hand makes up the next."""

    def __init__(self, name: str, work: Callable[[list[T]], None]) -> None:
        self._queue, self._work = WorkQueue(name), work
        self._waiting: deque[list[T]] = deque()

    async def run(self, items: Sequence[T]) -> None:
        self._waiting.append(own := list(items))
        try:
            await self._queue.run(lambda: self._take_all() if own else None)
        finally:
            own.clear()

    def _take_all(self) -> None:
        batch: list[T] = []
        while self._waiting:
            batch += (some := self._waiting.popleft())
            some.clear()
        self._work(batch)
