"""A thread that reads one source into a queue, and reconnects when the source is lost."""

import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

from abc_edge.errors import SourceError, SourceTimeoutError
from abc_edge.runtime.video.events import SourceChange
from abc_edge.runtime.video.sources import cameras
from abc_edge.runtime.video.sources.addresses import (
    assign_display_name,
    classify_source,
    expand_variables,
)
from abc_edge.runtime.video.sources.frames import CapturedFrame

_PREFETCH_FRAME_COUNT = 3
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.25, 8.0
# Bounds the statuses of an unstable connection while nothing consumes the queue.
_MAX_QUEUE_LENGTH = 64


class IndexedFrame(NamedTuple):
    frame_index: int
    """Index of the frame in its source, counting dropped frames."""
    frame: CapturedFrame


class SourceStatus(NamedTuple):
    kind: SourceChange
    error: Exception | None = None
    is_final: bool = False
    """True if the reader has stopped, so that nothing follows in the queue."""


class SourceReader:
    """Fills the queue `queue` from `thread`, which the caller starts.

    The queue holds every frame of a finite source, but only the newest frame of a live one.
    """

    def __init__(
        self,
        source: str,
        timeout: float,
        reconnect: float,
        retry_first_connection: bool,
        lock: "threading.RLock",
        has_item: threading.Condition,
    ) -> None:
        """
        Args:
            source: A path, URL, camera index or pipeline.
            timeout: Seconds without a frame after which a source counts as stalled.
            reconnect: Seconds for which a lost live source is retried.
            retry_first_connection: Also retry a source that has never opened.
            lock: Guards `queue`.
            has_item: A condition of `lock`, which is notified when an item is queued.
        """
        self.name, self._kind = assign_display_name(source), classify_source(source)
        self.queue: deque[IndexedFrame | SourceStatus] = deque(maxlen=_MAX_QUEUE_LENGTH)
        self.thread = threading.Thread(target=self._run, name="abc_edge source", daemon=True)
        self._source = expand_variables(source, self._kind)
        if self._kind in ("csi", "pipeline"):
            self._source = cameras.build_pipeline(self._source, self._kind)
        self._timeout, self._reconnect_timeout = timeout, reconnect
        self._should_retry, self._is_live = retry_first_connection and self._kind != "file", False
        # With one condition for all sources, each frame would wake every source's thread.
        self._has_item, self._has_space = has_item, threading.Condition(lock)
        self._stop_event = threading.Event()
        self._frame_count = 0
        self._read_start_time: float | None = None

    def stop(self) -> None:
        """Empty the queue and tell the thread to end, without waiting for it."""
        self._stop_event.set()
        with self._has_space:
            self.queue.clear()
            self._has_space.notify()
            self._has_item.notify_all()

    def take_item(self) -> tuple[IndexedFrame | SourceStatus, bool]:
        """Remove the first item of `queue`. Return it, and whether a final status follows it."""
        with self._has_space:
            item, queue = self.queue.popleft(), self.queue
            self._has_space.notify()
            return item, bool(queue) and isinstance(queue[0], SourceStatus) and queue[0].is_final

    def abort_if_stalled(self) -> None:
        """Queue a final timeout if a pipeline's read hangs, as it can with OpenCV before 4.7."""
        start_time = self._read_start_time
        if start_time and time.monotonic() - start_time > 2 * self._timeout + 1:
            self._read_start_time = None
            self._stop_event.set()
            error = SourceTimeoutError(f"{self.name}: no frame for {self._timeout:g} s")
            self._enqueue(SourceStatus("timeout", error, is_final=True))

    def _open_source(self) -> Generator[CapturedFrame, None, None]:
        if self._kind not in ("file", "network"):
            return cameras.capture_frames(self._source, self._kind, self._timeout)
        # Imported lazily, because FFmpeg is slow to load.
        from abc_edge.runtime.video.sources.decoder import decode_video

        return decode_video(self._source, self._kind == "file", self._timeout)

    def _run(self) -> None:
        try:
            status = self._read_with_reconnection()
        except Exception as error:  # Without a final status, the consumer would wait forever.
            status = SourceStatus("failed", error, is_final=True)
        self._enqueue(status)

    def _read_with_reconnection(self) -> SourceStatus:
        """Read until the source ends or fails for good, and return the final status."""
        loss_time, backoff = None, _MIN_BACKOFF_SECONDS
        while not self._stop_event.is_set():
            start_time, previous_frame_count = time.monotonic(), self._frame_count
            try:
                self._read_frames(is_reconnection=loss_time is not None)
                if not self._should_retry or self._stop_event.is_set():
                    break
                failure = SourceError("the stream stopped")
            except SourceError as error:
                failure = error
            now, is_timeout = time.monotonic(), isinstance(failure, SourceTimeoutError)
            failure = type(failure)(f"{self.name}: {failure}")
            had_frames = self._frame_count > previous_frame_count
            is_new_loss = loss_time is None or had_frames
            loss_time = now if loss_time is None or is_new_loss else loss_time
            if not self._should_retry or now - loss_time >= self._reconnect_timeout:
                return SourceStatus("timeout" if is_timeout else "failed", failure, is_final=True)
            if is_new_loss:
                self._enqueue(SourceStatus("timeout" if is_timeout else "lost", failure))
            # A connection that delivers a frame and drops at once does not reset the backoff.
            if had_frames and now - start_time > 4 * backoff:
                backoff = _MIN_BACKOFF_SECONDS
            self._stop_event.wait(backoff)
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
        return SourceStatus("ended", is_final=True)

    def _read_frames(self, is_reconnection: bool) -> None:
        with closing(self._open_source()) as frames:
            while frame := self._read_next_frame(frames):
                if is_reconnection:
                    is_reconnection = False
                    self._enqueue(SourceStatus("reconnected"))
                # A live source stays live, even if one of its connections looks like a snapshot.
                self._should_retry = self._is_live = self._is_live or frame.is_live
                if self._is_live:
                    frame = frame._replace(is_live=True)
                else:
                    # No frame of a file is dropped, so convert it here, off the consumer's thread.
                    frame = frame._replace(get_image=frame.get_image().view)
                self._frame_count += frame.skipped_count
                self._enqueue(IndexedFrame(self._frame_count, frame))
                self._frame_count += 1
                if self._stop_event.is_set():
                    return

    def _read_next_frame(
        self, frames: Generator[CapturedFrame, None, None]
    ) -> CapturedFrame | None:
        self._read_start_time = time.monotonic() if self._kind in ("csi", "pipeline") else None
        try:
            return next(frames, None)
        finally:
            self._read_start_time = None

    def _enqueue(self, item: IndexedFrame | SourceStatus) -> None:
        """Append `item`. A live frame replaces queued frames; a file's frame waits for space."""
        with self._has_space:
            if isinstance(item, IndexedFrame) and item.frame.is_live:
                statuses = [queued for queued in self.queue if isinstance(queued, SourceStatus)]
                self.queue.clear()
                self.queue.extend(statuses)
            elif isinstance(item, IndexedFrame):
                self._has_space.wait_for(
                    lambda: len(self.queue) < _PREFETCH_FRAME_COUNT or self._stop_event.is_set()
                )
            self.queue.append(item)
            self._has_item.notify_all()
