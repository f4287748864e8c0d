"""The results and events of one video source, whoever supplies its frames."""

import math
import threading
import time
from numbers import Real

import numpy as np

from abc_edge.errors import OptionError
from abc_edge.image.color import ImageLike, to_bgr
from abc_edge.runtime.pipelines.batching import RequestRunner, SpotTask, run_tasks
from abc_edge.runtime.video.events import Event, Result
from abc_edge.runtime.video.sources.frames import DEFAULT_FRAME_RATE, CapturedFrame
from abc_edge.runtime.video.tracking.reporting import TrackEvent
from abc_edge.runtime.video.tracking.word_tracker import WordTracker


class Tracker:
    """Tracks the words in the frames of one source. `Spotter.create_tracker` creates it.

    Calls from several threads run one after another.
    """

    def __init__(
        self,
        word_tracker: WordTracker,
        runner: RequestRunner,
        source: str,
        frame_rate: float = DEFAULT_FRAME_RATE,
    ) -> None:
        self._runner = runner
        self.source, self._word_tracker, self._frame_rate = source, word_tracker, frame_rate
        self.frame_index: int | None = None
        """The `Result.frame` of the latest result, or None before the first."""
        self.frame_time: float | None = None
        """The `Result.time` of the latest result, or None before the first."""
        self._result_count = 0
        self._lock = threading.RLock()

    def update(self, frame: ImageLike, timestamp: float, color: str = "bgr") -> Result:
        """Return the tracked words and the events of the source's next frame.

        Args:
            frame: Any image in host memory. The tracker keeps no reference to it.
            timestamp: The frame's capture time in seconds, on any clock.
            color: The format of an array: "bgr", "rgb" or "nv12".
        """
        arrival_time = time.monotonic()
        if not (isinstance(timestamp, Real) and math.isfinite(timestamp)):
            raise OptionError(
                f"timestamp must be a finite number of seconds, got {repr(timestamp)[:60]}"
            )
        image: np.ndarray = to_bgr(frame, color)
        seconds = float(timestamp)
        captured = CapturedFrame(lambda: image, seconds, self._frame_rate, arrival_time, False)
        with self._lock:
            return self.process_frame(captured, self._result_count, seconds)

    def process_frame(self, frame: CapturedFrame, frame_index: int, result_time: float) -> Result:
        """Track a frame of a source that can drop frames, and report it at `result_time`."""
        with self._lock:
            return run_tasks([self.track_frame(frame, frame_index, result_time)], self._runner)[0]

    def track_frame(
        self, frame: CapturedFrame, frame_index: int, result_time: float
    ) -> SpotTask[Result]:
        """Return the task that `process_frame` runs. No other call may occur until it has ended."""
        image = frame.get_image()
        words, track_events = yield from self._word_tracker.update(image, frame.timestamp)
        self.frame_index, self.frame_time = frame_index, round(result_time, 4)
        self._result_count += 1
        return Result(
            source=self.source,
            frame=frame_index,
            time=self.frame_time,
            image=image,
            words=words,
            events=self._make_events(track_events),
            dropped=frame_index + 1 - self._result_count,
            latency=time.monotonic() - frame.arrival_time,
            rate=frame.frame_rate,
        )

    def finish(self) -> list[Event]:
        """End all tracks, and return their last events. The tracker can be used again."""
        with self._lock:
            return self._make_events(self._word_tracker.finish())

    def _make_events(self, track_events: list[TrackEvent]) -> list[Event]:
        return [
            Event(kind, self.source, self.frame_index, self.frame_time, word, crop)
            for kind, word, crop in track_events
        ]
