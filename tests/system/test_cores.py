import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plato2.system.cores import Batcher


def test_each_thread_gets_its_own_results_from_fewer_batches():
    batches = []
    batcher = Batcher(lambda items: batches.append(items) or time.sleep(0.1) or [-item for item in items])
    asked = [list(range(start, start + start % 3)) for start in range(20)]
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(batcher, asked)) == [[-item for item in items] for items in asked]
    assert len(batches) < 10


def test_a_failure_reaches_all_in_its_batch_and_no_later_one():
    batcher = Batcher(lambda items: time.sleep(0.05) or (1 / item for item in items))
    with ThreadPoolExecutor(4) as pool:
        for call in [pool.submit(batcher, [0]) for _ in range(4)]:
            with pytest.raises(ZeroDivisionError):
                call.result(timeout=20)
    assert batcher([2]) == [0.5]
