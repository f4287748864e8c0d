"""Evaluation of upcoming tasks on worker threads, while the caller uses earlier results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def prefetch_results(tasks: Iterable[Callable[[], T]], thread_count: int) -> Iterator[T]:
    """Yield the result of each task in order. At most `thread_count` tasks run ahead of the caller.

    A task's exception is raised at the position of its result.
    """
    with ThreadPoolExecutor(thread_count, "abc_edge prefetch") as executor:
        futures: deque[Future[T]] = deque()
        for task in tasks:
            futures.append(executor.submit(task))
            if len(futures) > thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
