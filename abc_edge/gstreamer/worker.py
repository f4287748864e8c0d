"""A thread that runs only the newest of the tasks that wait for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class LatestTaskWorker:
    """Runs one task at a time, and passes the exception of a task to `on_error`."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._executor = ThreadPoolExecutor(1, "abc_edge element")
        self._lock = threading.Lock()
        self._task: Callable[[], None] | None = None
        self._future: Future[None] | None = None

    def submit(self, task: Callable[[], None]) -> None:
        """Queue `task` in place of one that has not started, and return at once."""
        with self._lock:
            is_queued, self._task = self._task is not None, task
            if not is_queued:
                self._future = self._executor.submit(self._run_task)

    def wait_until_idle(self) -> None:
        if future := self._future:
            future.result()

    def close(self) -> None:
        """Wait for the remaining tasks, and end the thread."""
        self._executor.shutdown()

    def _run_task(self) -> None:
        with self._lock:
            task, self._task = self._task, None
        try:
            assert task is not None
            task()
        except Exception as error:
            self._on_error(error)
