"""The element `abcedge`: video passes through, and its words and events are posted on the bus."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from abc_edge.datasets.text_files import read_words
from abc_edge.errors import AbcEdgeError, OptionError
from abc_edge.gstreamer.bindings import GLib, GObject, Gst, GstBase, GstVideo
from abc_edge.gstreamer.pixel_formats import (
    PIXEL_FORMATS,
    FrameLayout,
    PlaneOverlay,
    convert_to_bgr,
)
from abc_edge.gstreamer.worker import LatestTaskWorker
from abc_edge.runtime.lines import group_lines
from abc_edge.runtime.region_syntax import load_region, parse_region
from abc_edge.runtime.spotter import DEFAULT_MODEL, Spotter
from abc_edge.runtime.video.events import Event
from abc_edge.runtime.video.sources.frames import DEFAULT_FRAME_RATE, CapturedFrame

_CAPS = Gst.Caps.from_string(
    f"video/x-raw, format={{{', '.join(PIXEL_FORMATS)}}}, width=[2, 16384], height=[2, 16384]"
)
_DROP_POLICIES = ("auto", "always", "never")
# In seconds. If inference falls further behind the video, nothing is drawn.
_MAX_OVERLAY_AGE = 0.5


class _PendingFrame(NamedTuple):
    buffer: Any
    frame_index: int
    arrival_time: float
    """In seconds, by `time.monotonic`."""
    layout: FrameLayout
    segment: Any


@contextmanager
def _map_planes(buffer: Any, layout: FrameLayout, flags: Any) -> Iterator[list[np.ndarray]]:
    """Yield views of the planes of `buffer`, which are valid until the context exits."""
    if meta := GstVideo.buffer_get_video_meta(buffer):
        layout = layout._replace(offsets=meta.offset, strides=meta.stride)
    with buffer.map(flags) as mapping:
        yield layout.view_planes(mapping.data)


def _define_property(value_type: type, default: object, description: str, **limits: float) -> Any:
    """Return a property that is read when the element starts."""
    flags = GObject.ParamFlags.READWRITE | GObject.ParamFlags(Gst.PARAM_MUTABLE_READY)
    return GObject.Property(
        type=value_type, default=default, blurb=description, flags=flags, **limits
    )


class AbcEdgeElement(GstBase.BaseTransform):
    __gtype_name__ = "GstAbcEdge"
    __gstmetadata__ = (
        "Text spotter",
        "Filter/Analyzer/Video",
        "Reads and tracks the text in video, posts it on the bus, and can draw it",
        "abc_edge",
    )
    __gsttemplates__ = (
        Gst.PadTemplate.new("sink", Gst.PadDirection.SINK, Gst.PadPresence.ALWAYS, _CAPS),
        Gst.PadTemplate.new("src", Gst.PadDirection.SRC, Gst.PadPresence.ALWAYS, _CAPS),
    )

    model = _define_property(str, DEFAULT_MODEL, "A shipped model's name, a file or an artifact")
    backend = _define_property(str, "auto", "The backend's name")
    threads = _define_property(int, 0, "Threads for the networks; 0 is automatic", minimum=0)
    size = _define_property(int, 0, "The detector input's long side; 0 is the model's", minimum=0)
    tile = _define_property(bool, False, "Detect at the frame's full resolution")
    min_score = _define_property(
        float, -1, "The lowest score; -1 is the model's", minimum=-1, maximum=1
    )
    allow = _define_property(str, "", "The allowed characters, such as A-Z0-9")
    lexicon = _define_property(str, "", "A file with one allowed word per line")
    pattern = _define_property(str, "", "A regular expression that a whole text must match")
    regions = _define_property(str, "", "The only boxes to read: L,T,R,B, separated by spaces")
    draw = _define_property(bool, False, "Draw the words onto the video")
    drop_frames = _define_property(
        str, "auto", "Whether frames pass unread while the model is busy: auto, always or never"
    )

    def __init__(self) -> None:
        super().__init__()
        self._worker: LatestTaskWorker | None = None

    def do_start(self) -> bool:
        try:
            self._open_tracker()
        except (AbcEdgeError, OSError) as error:
            self._post_error(error)
            return False
        self._worker = LatestTaskWorker(self._post_error)
        self._frame_count, self._is_drawing = 0, self.draw
        self._segment: Any = None
        self._is_dropping: bool | None = None
        self._overlay: tuple[float, PlaneOverlay] | None = None
        self.set_passthrough(not self._is_drawing)
        return True

    def _open_tracker(self) -> None:
        if self.drop_frames not in _DROP_POLICIES:
            raise OptionError(
                f"drop-frames must be auto, always or never, got {self.drop_frames!r}"
            )
        regions = [load_region(*parse_region(text)) for text in (self.regions or "").split()]
        with Spotter(
            self.model,
            self.backend,
            self.threads or None,
            self.size or None,
            None if self.min_score < 0 else self.min_score,
            self.allow or None,
            read_words(Path(self.lexicon)) if self.lexicon else None,
            self.pattern or None,
            self.tile,
        ) as spotter:
            self._tracker = spotter.create_tracker(regions or None, source=self.get_name())

    def do_stop(self) -> bool:
        if self._worker:
            self._finish_tracks()
            self._worker.close()
            self._worker = None
            del self._tracker
        return True

    def do_set_caps(self, input_caps: Any, _: Any) -> bool:
        info = GstVideo.VideoInfo.new_from_caps(input_caps)
        pixel_format = PIXEL_FORMATS[info.finfo.name]
        self._layout = FrameLayout(pixel_format, info.width, info.height, info.offset, info.stride)
        self._frame_rate = info.fps_n / info.fps_d or DEFAULT_FRAME_RATE
        return True

    def do_sink_event(self, event: Any) -> bool:
        if event.type in (Gst.EventType.EOS, Gst.EventType.FLUSH_STOP):
            self._finish_tracks()
        elif event.type == Gst.EventType.SEGMENT:
            self._segment = event.parse_segment().copy()
        return bool(GstBase.BaseTransform.do_sink_event(self, event))

    def do_transform_ip(self, buffer: Any) -> Any:
        try:
            self._process_buffer(buffer)
        except Exception as error:  # PyGObject would print it, and report success.
            self._post_error(error)
            return Gst.FlowReturn.ERROR
        return Gst.FlowReturn.OK

    def _process_buffer(self, buffer: Any) -> None:
        """Leave all that can wait to `_track_frame`.

        Each call of GStreamer or OpenCV releases the GIL, and taking it back from the worker can
        hold up the video for milliseconds.
        """
        assert self._worker is not None
        if self._is_dropping is None:
            policy = self.drop_frames
            self._is_dropping = self._is_real_time() if policy == "auto" else policy == "always"
        frame = _PendingFrame(
            buffer.copy_deep() if self._is_drawing else buffer,
            self._frame_count,
            time.monotonic(),
            self._layout,
            self._segment,
        )
        self._frame_count += 1
        if self._is_dropping:
            self._worker.submit(partial(self._track_frame, frame))
        else:
            self._track_frame(frame)
        arrival_time, overlay = self._overlay or (0, None)
        if overlay and frame.arrival_time - arrival_time <= _MAX_OVERLAY_AGE:
            with _map_planes(
                buffer, frame.layout, Gst.MapFlags.READ | Gst.MapFlags.WRITE
            ) as planes:
                overlay.copy_onto(planes, frame.layout.pixel_format)

    def _is_real_time(self) -> bool:
        """Return False only for a finite source whose sinks do not follow the clock."""
        latency_query = Gst.Query.new_latency()
        if self.sinkpad.peer_query(latency_query) and latency_query.parse_latency()[0]:
            return True
        has_duration, duration = self.sinkpad.peer_query_duration(Gst.Format.TIME)
        pipeline = self
        while parent := pipeline.get_parent():
            pipeline = parent
        return not (has_duration and duration > 0) or any(
            element.find_property("sync") and element.get_property("sync")
            for element in pipeline.iterate_recurse()
        )

    def _get_timestamp(self, frame: _PendingFrame) -> float:
        """Return the frame's stream time in seconds, or else its position at the nominal rate."""
        if frame.segment and frame.segment.format == Gst.Format.TIME:
            nanoseconds = frame.segment.to_stream_time(Gst.Format.TIME, frame.buffer.pts)
            if nanoseconds != Gst.CLOCK_TIME_NONE:
                return float(nanoseconds / Gst.SECOND)
        return float(frame.frame_index / self._frame_rate)

    def _track_frame(self, frame: _PendingFrame) -> None:
        timestamp, pixel_format = self._get_timestamp(frame), frame.layout.pixel_format
        with _map_planes(frame.buffer, frame.layout, Gst.MapFlags.READ) as planes:
            image = convert_to_bgr(planes, pixel_format)
        captured = CapturedFrame(image.view, timestamp, self._frame_rate, frame.arrival_time, True)
        result = self._tracker.process_frame(captured, frame.frame_index, timestamp)
        self._overlay = (
            (frame.arrival_time, PlaneOverlay(result.words, image.shape[:2], pixel_format))
            if self._is_drawing and result.words
            else None
        )
        text = "\n".join(line.text for line in group_lines(result.words))
        record = result.to_dict() | {"text": text}
        self._post_record("abcedge-result", record, ("frame", "time", "dropped", "text"))
        self._post_events(result.events)

    def _finish_tracks(self) -> None:
        if self._worker:
            self._worker.wait_until_idle()
            self._overlay = None
            self._post_events(self._tracker.finish())

    def _post_events(self, events: list[Event]) -> None:
        keys = ("kind", "text", "score", "track", "frame", "time")
        for event in events:
            self._post_record("abcedge-event", event.to_dict(), keys)

    def _post_record(self, name: str, record: dict[str, object], keys: tuple[str, ...]) -> None:
        """Post a message with the fields `keys` of `record`, and all of `record` as JSON."""
        structure = Gst.Structure.new_empty(name)
        for key in keys:
            structure.set_value(key, record[key])
        structure.set_value("json", json.dumps(record))
        self.post_message(Gst.Message.new_element(self, structure))

    def _post_error(self, error: Exception) -> None:
        details = GLib.Error.new_literal(
            Gst.StreamError.quark(), str(error), Gst.StreamError.FAILED
        )
        self.post_message(Gst.Message.new_error(self, details, type(error).__name__))
