"""The iterator over tracked frames. Frames that wait in several sources form one batch."""

import inspect
import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import NamedTuple

from abc_edge.errors import OptionError
from abc_edge.runtime.pipelines.batching import RequestRunner, SpotTask, run_tasks
from abc_edge.runtime.video.events import Event, Result
from abc_edge.runtime.video.sources.frames import CapturedFrame
from abc_edge.runtime.video.sources.reader import IndexedFrame, SourceReader, SourceStatus
from abc_edge.runtime.video.tracker import Tracker

Source = str | int | os.PathLike[str]
MAX_SOURCES = 256

_logger = logging.getLogger("abc_edge")
# In seconds.
_POLL_INTERVAL, _JOIN_TIMEOUT = 0.1, 1.0
_MAX_PENDING_EVENTS = 10_000
_MAX_BATCH_SIZE = 8
# In seconds. A batch is no larger than the consumer takes in this time, so that a slow consumer
# still receives the newest frames.
_MAX_DELIVERY_DELAY = 0.02


def validate_sources(source: Source | Iterable[Source]) -> list[str]:
    """Return one source, or each of several, as a string. Raise OptionError for other values."""
    sources: list[object] = [source]
    if isinstance(source, Iterable) and not isinstance(source, str | bytes):
        sources = list(islice(source, MAX_SOURCES + 1))
    if not 0 < len(sources) <= MAX_SOURCES:
        actual = "more" if sources else "none"
        raise OptionError(f"expected 1 to {MAX_SOURCES} sources, got {actual}")
    for item in sources:
        if not isinstance(item, str | int | os.PathLike):
            # The value itself could contain a password.
            raise OptionError(
                f"a source is a string, a path or a camera index, got {type(item).__name__}"
            )
    return [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in sources]


@dataclass(eq=False)
class _SourceState:
    reader: SourceReader
    tracker: Tracker
    pending_events: deque[Event] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_EVENTS))
    _live_time: float = 0.0
    _previous_clocks: tuple[float, float] | None = None

    def is_ready(self) -> bool:
        """A file's frame waits for its successor, so that the last result has the `left` events."""
        queue = self.reader.queue
        if len(queue) == 1 and isinstance(queue[0], IndexedFrame):
            return queue[0].frame.is_live
        return bool(queue)

    def advance_clock(self, frame: CapturedFrame) -> float:
        """Return the timestamp of `frame` for the tracker, in seconds.

        Live frames can arrive in a burst, and a camera's own timestamps can be wrong. The longer of
        the two intervals counts, so that the age of a text is never underestimated.
        """
        if not frame.is_live:
            return frame.timestamp
        arrival_time, source_time = self._previous_clocks or (frame.arrival_time, frame.timestamp)
        self._live_time += max(frame.arrival_time - arrival_time, frame.timestamp - source_time)
        self._previous_clocks = frame.arrival_time, frame.timestamp
        return self._live_time

    def track_frame(self, item: IndexedFrame, is_last: bool) -> SpotTask["_PendingResult"]:
        index, frame = item
        result_time = (
            time.time() - (time.monotonic() - frame.arrival_time)
            if frame.is_live
            else frame.timestamp
        )
        frame = frame._replace(timestamp=self.advance_clock(frame))
        result = yield from self.tracker.track_frame(frame, index, result_time)
        events = result.events + (self.tracker.finish() if is_last else [])
        return _PendingResult(self, result, events, frame.arrival_time)


class _PendingResult(NamedTuple):
    state: _SourceState
    result: Result
    events: list[Event]
    arrival_time: float


class Stream:
    """An iterator of `Result` and a context manager, each also in its asynchronous form."""

    def __init__(
        self,
        sources: Sequence[str],
        create_tracker: Callable[[str, float], Tracker],
        runner: RequestRunner,
        timeout: float,
        reconnect: float,
        on_event: Callable[[Event], object] | None,
    ) -> None:
        lock, self._runner, self._on_event = threading.RLock(), runner, on_event
        self._condition = threading.Condition(lock)
        retries_first_open = len(sources) > 1
        self._readers = [
            SourceReader(source, timeout, reconnect, retries_first_open, lock, self._condition)
            for source in sources
        ]
        # The same source can be given twice.
        for index, reader in enumerate(self._readers):
            if any(reader.name == other.name for other in self._readers[:index]):
                reader.name += f" ({index + 1})"
        self.sources = [reader.name for reader in self._readers]
        """The `Result.source` of each source, in the order given."""
        self._states = deque(
            _SourceState(reader, create_tracker(reader.name, index / len(sources)))
            for index, reader in enumerate(self._readers)
        )
        self._pending_results: deque[_PendingResult] = deque()
        self._delivery_time: float | None = None
        self._batch_size = 1
        self._undelivered_events: deque[Event] = deque()
        # `close` waits for a poll in another thread, and can interrupt one as a signal handler.
        self._poll_lock = threading.RLock()
        self._executor = ThreadPoolExecutor(1, "abc_edge stream")
        self._pending_poll: Future[Result | None] | None = None
        self._first_error: Exception | None = None
        self._is_stopped = False
        # This also runs on garbage collection, so that `break` does not leave a camera open.
        self._release_readers = weakref.finalize(self, _stop_readers, self._readers)
        for reader in self._readers:
            reader.thread.start()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Result:
        while not self._is_exhausted():
            result = self._poll_sources()
            self._deliver_events()
            if result:
                return result
        self.close()
        raise self._take_error() or StopIteration

    def __aiter__(self) -> "Stream":
        return self

    async def __anext__(self) -> Result:
        """Wait and infer on a worker thread. After a cancellation, the next call has the result."""
        import asyncio  # Deferred, to keep start-up short.

        while self._pending_poll or not self._is_exhausted():
            poll = self._pending_poll or self._executor.submit(self._poll_sources)
            self._pending_poll = poll
            await asyncio.wait([waiter := asyncio.wrap_future(poll)])
            await self._deliver_events_async()
            self._pending_poll = None
            if result := waiter.result():
                return result
        await self.aclose()
        raise self._take_error() or StopAsyncIteration

    def _is_exhausted(self) -> bool:
        return self._is_stopped or not self._states

    def _take_error(self) -> Exception | None:
        error, self._first_error = self._first_error, None
        return error

    def _poll_sources(self) -> Result | None:
        """Return a result, process a status, or else wait for up to `_POLL_INTERVAL`."""
        with self._poll_lock:
            if self._delivery_time is not None:
                consumer_seconds = max(time.monotonic() - self._delivery_time, 1e-6)
                self._batch_size = min(
                    int(_MAX_DELIVERY_DELAY / consumer_seconds) + 1, _MAX_BATCH_SIZE
                )
                self._delivery_time = None
            if not self._pending_results:
                self._pending_results.extend(run_tasks(self._take_frames(), self._runner))
            return self._deliver_result() if self._pending_results else None

    def _take_frames(self) -> list[SpotTask[_PendingResult]]:
        """Return a task for each waiting frame, in round-robin order and up to the first status."""
        for reader in self._readers:
            reader.abort_if_stalled()
        with self._condition:
            states = list(islice(filter(_SourceState.is_ready, self._states), self._batch_size))
            if not states:
                self._condition.wait(_POLL_INTERVAL)
                return []
            batch = takewhile(lambda s: isinstance(s.reader.queue[0], IndexedFrame), states)
            items = [(state, *state.reader.take_item()) for state in list(batch) or states[:1]]
        tasks = []
        for state, item, is_last in items:
            self._states.remove(state)
            if isinstance(item, IndexedFrame) or not item.is_final:
                self._states.append(state)
            if isinstance(item, IndexedFrame):
                tasks.append(state.track_frame(item, is_last))
            else:
                self._process_status(state, item)
        return tasks

    def _deliver_result(self) -> Result:
        state, result, events, arrival_time = self._pending_results.popleft()
        self._queue_events(state, events)
        events = list(state.pending_events)
        state.pending_events.clear()
        self._delivery_time = now = time.monotonic()
        return replace(result, events=events, latency=now - arrival_time)

    def _process_status(self, state: _SourceState, status: SourceStatus) -> None:
        name, tracker = state.reader.name, state.tracker
        if status.is_final and status.error:
            # The error of the only source is raised at once, and needs no warning.
            if self._states or self._first_error:
                _logger.warning("%s", status.error)
            self._first_error = self._first_error or status.error
        elif status.error:
            _logger.warning("%s; trying again", status.error)
        elif not status.is_final:
            _logger.warning("%s: reconnected", name)
        message = str(status.error or "")
        event = Event(status.kind, name, tracker.frame_index, tracker.frame_time, message=message)
        self._queue_events(state, [*tracker.finish(), event])

    def _queue_events(self, state: _SourceState, events: list[Event]) -> None:
        state.pending_events.extend(events)
        if self._on_event:
            self._undelivered_events.extend(events)

    def _invoke_callbacks(self) -> Iterator[object]:
        """Call `on_event` with each undelivered event, and yield what it returns."""
        while self._on_event and self._undelivered_events:
            yield self._on_event(self._undelivered_events.popleft())

    def _deliver_events(self) -> None:
        for _ in self._invoke_callbacks():
            pass

    async def _deliver_events_async(self) -> None:
        for outcome in self._invoke_callbacks():
            if inspect.isawaitable(outcome):
                await outcome

    def stop(self) -> None:
        """End the iteration before its next result. Safe in another thread or a signal handler."""
        self._is_stopped = True

    def close(self) -> None:
        """Release the sources. `on_event` receives a `left` event for each remaining text."""
        self._release_sources()
        self._deliver_events()

    async def aclose(self) -> None:
        """Do what `close` does, without blocking the event loop."""
        import asyncio

        await asyncio.to_thread(self._release_sources)
        await self._deliver_events_async()

    def _release_sources(self) -> None:
        self.stop()
        self._release_readers()
        with self._poll_lock:
            while self._pending_results:
                self._deliver_result()
            while self._states:
                state = self._states.popleft()
                self._queue_events(state, state.tracker.finish())
        self._pending_poll = None
        self._executor.shutdown(wait=False)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> "Stream":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _stop_readers(readers: list[SourceReader]) -> None:
    for reader in readers:
        reader.stop()
    # A thread that is blocked on a stalled source exits later, at the source's timeout.
    deadline = time.monotonic() + _JOIN_TIMEOUT
    for reader in readers:
        if reader.thread is not threading.current_thread():
            reader.thread.join(max(deadline - time.monotonic(), 0))
