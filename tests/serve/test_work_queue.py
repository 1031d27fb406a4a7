import asyncio
import threading

import pytest

from plato2.serve.work_queue import BatchQueue


def test_what_arrives_during_one_batch_makes_up_the_next():
    batches, started, may_end = [], threading.Event(), threading.Event()

    def work(batch):
        started.set()
        may_end.wait()
        batches.append(batch)

    async def run():
        queue = BatchQueue("letters", work)
        first = asyncio.create_task(queue.run("a"))
        await asyncio.to_thread(started.wait)
        others = [asyncio.create_task(queue.run(letters)) for letters in ("bc", "", "d")]
        await asyncio.sleep(0)
        may_end.set()
        await asyncio.gather(first, *others)

    asyncio.run(run())
    assert batches == [["a"], ["b", "c", "d"]]


def test_a_batch_that_fails_does_not_stop_the_next():
    inverses = []
    queue = BatchQueue("numbers", lambda batch: inverses.extend(1 / number for number in batch))
    with pytest.raises(ZeroDivisionError):
        asyncio.run(queue.run([0]))
    asyncio.run(queue.run([2]))
    assert inverses == [0.5]
