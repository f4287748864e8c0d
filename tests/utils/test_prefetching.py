import threading
from functools import partial
from itertools import count, islice

import pytest

from abc_edge.utils.prefetching import prefetch_results


def test_tasks_run_concurrently_and_results_keep_their_order():
    barrier = threading.Barrier(3, timeout=10)

    def wait_for_others(index):
        barrier.wait()
        return index

    tasks = [partial(wait_for_others, index) for index in range(6)]
    assert list(prefetch_results(tasks, 3)) == list(range(6))


def test_at_most_thread_count_tasks_run_ahead():
    indices = count()
    results = prefetch_results((partial(int, index) for index in indices), 2)
    assert list(islice(results, 5)) == list(range(5)) and next(indices) == 7


def test_exception_is_raised_after_the_earlier_results():
    results = prefetch_results([partial(int, text) for text in "1x3"], 2)
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)
