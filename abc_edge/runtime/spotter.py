"""The public entry point."""

import math
import os
import pickle
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import Any

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.errors import BackendError, OptionError
from abc_edge.graph.config import MAX_SIZE, MIN_SIZE
from abc_edge.graph.model import Model
from abc_edge.graph.serialization import SHIPPED_MODEL_DIRECTORY, resolve_model_path
from abc_edge.runtime.artifacts import ModelSource, open_model
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.selection import open_backend
from abc_edge.runtime.boxes import Box, convert_boxes
from abc_edge.runtime.constraints import Constraints, RegionReader, Regions, make_constraints
from abc_edge.runtime.inputs import InputImage, convert_image, generate_batches
from abc_edge.runtime.pipelines.base import Pipeline
from abc_edge.runtime.pipelines.batching import RequestCombiner, run_requests
from abc_edge.runtime.pipelines.factory import create_pipeline
from abc_edge.runtime.results import Detection, Word
from abc_edge.runtime.video.events import Event
from abc_edge.runtime.video.sources.frames import DEFAULT_FRAME_RATE
from abc_edge.runtime.video.stream import Source, Stream, validate_sources
from abc_edge.runtime.video.tracker import Tracker
from abc_edge.runtime.video.tracking.word_tracker import WordTracker
from abc_edge.utils.redaction import redact_source

DEFAULT_MODEL = "edge-w4a4"
DEFAULT_TIMEOUT = 10.0
MAX_THREADS = 256
# The layers of one image are too small to divide among more threads.
_MAX_DEFAULT_THREADS = 8
# The number of distinct sets of constraints whose decoders a spotter keeps.
_PIPELINE_CACHE_SIZE = 32


class Spotter:
    """Detects and recognizes the words in images. One spotter may be called from many threads.

    A method's `allow`, `lexicon` or `pattern` replaces the constructor's for that call. A spotter
    is pickled as its arguments.

    Args:
        model: A shipped model's name, or the path of a model file or an exported artifact.
        backend: "auto", or a name such as "tensorrt". The attribute `backend` holds the selection.
        threads: By default, the cores that this process may use, up to 8.
        size: The long side of the detector's input, in pixels. By default, the model's own.
        min_score: Words with a lower score are omitted. By default, the model's own.
        allow: The only characters that a word may contain, with ranges such as "A-Z0-9".
        lexicon: The only words that may be recognized, matched case-insensitively.
        pattern: A regular expression that a whole text must match, such as a plate's or a date's.
        tile: Whether to detect at the image's full resolution, in tiles, if it exceeds `size`.

    Example:
        >>> with Spotter() as spotter:
        ...     texts = [word.text for word in spotter("docs/sample.jpg")]
    """

    def __init__(
        self,
        model: ModelSource = DEFAULT_MODEL,
        backend: str = "auto",
        threads: int | None = None,
        size: int | None = None,
        min_score: float | None = None,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
        tile: bool = False,
    ) -> None:
        _validate_range("threads", threads, Integral, 1, MAX_THREADS)
        _validate_range("size", size, Integral, MIN_SIZE, MAX_SIZE)
        _validate_range("min_score", min_score, Real, 0, 1)
        constraints = make_constraints(allow, lexicon, pattern)
        self.model, artifact = open_model(model)
        options = BackendOptions(self.model, int(threads or get_default_thread_count()), artifact)
        executor = open_backend(backend, options)
        self.backend, self.description = executor.name, executor.description
        create = partial(create_pipeline, self.model, executor, size, min_score, tile=tile)
        self._pipeline: Pipeline | None = create(*constraints)
        self._create_pipeline: Callable[..., Pipeline] | None = lru_cache(_PIPELINE_CACHE_SIZE)(
            create
        )
        self._constraints = constraints
        self._run_requests = RequestCombiner() if executor.has_exclusive_sessions else run_requests
        self._arguments = _pin_model(model), backend, threads, size, min_score, *constraints, tile

    def __call__(
        self,
        frame: InputImage,
        color: str = "bgr",
        regions: Regions | None = None,
        *,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> list[Word]:
        """Return the words of an image, by descending score.

        Args:
            frame: A uint8 array with any strides, a CUDA array, a PIL image, or an image file as
                a path, bytes or a binary file object.
            color: The format of an array: "bgr", "rgb" or "nv12".
            regions: The only boxes to process: (left, top, right, bottom) in pixels, or `Region`.
        """
        reader = self._create_reader(regions, make_constraints(allow, lexicon, pattern))
        return reader(convert_image(frame, color))

    def spot_batch(
        self,
        images: Iterable[InputImage],
        color: str = "bgr",
        *,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> list[list[Word]]:
        """Return the words of each of `images`, as one call for each would.

        The images may differ in size. Files are decoded while earlier images are read.
        """
        pipeline = self._get_pipeline(make_constraints(allow, lexicon, pattern))
        batches = generate_batches(images, color, get_default_thread_count())
        return [words for batch in batches for words in pipeline.spot_batch(batch)]

    def detect(self, frame: InputImage, color: str = "bgr") -> list[Detection]:
        """Return the outlines of an image's words by descending score, without recognition."""
        pipeline, image = self.pipeline, convert_image(frame, color)
        detections = pipeline.detect(image)
        polygons = np.clip(to_polygon(detections.outlines), 0, image.shape[1::-1])
        return list(map(Detection, detections.outlines, polygons, detections.scores.tolist()))

    def recognize(
        self,
        frame: InputImage,
        boxes: Iterable[Box] | None = None,
        color: str = "bgr",
        *,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> list[Word]:
        """Return one word for each of `boxes`, in order, without detection.

        A box that cannot be read gives an empty text and the score 0.

        Args:
            frame: An image, as for a call.
            boxes: Each is (left, top, right, bottom), a polygon, or a `Word`, `Detection` or `Line`
                or its `bezier`. By default, the whole image is one box.
            color: The format of an array: "bgr", "rgb" or "nv12".
        """
        pipeline = self._get_pipeline(make_constraints(allow, lexicon, pattern))
        image = convert_image(frame, color)
        boxes = [(0, 0, *image.shape[1::-1])] if boxes is None else boxes
        return pipeline.recognize(image, convert_boxes(boxes, self.model.order))

    def create_tracker(
        self,
        regions: Regions | None = None,
        *,
        source: str = "camera",
        rate: float = DEFAULT_FRAME_RATE,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> Tracker:
        """Return a tracker for the frames of one source that the caller reads.

        Args:
            regions: The only boxes to process: (left, top, right, bottom) in pixels, or `Region`.
            source: The name in its results and events.
            rate: The nominal frame rate in its results. Tracking uses the timestamps instead.
        """
        _validate_range("rate", rate, Real, 0.001, 10_000)
        reader = self._create_reader(regions, make_constraints(allow, lexicon, pattern))
        name = redact_source(str(source))
        return Tracker(WordTracker.from_reader(reader), self._run_requests, name, float(rate))

    def stream(
        self,
        source: Source | Iterable[Source],
        regions: Regions | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        reconnect: float = math.inf,
        on_event: Callable[[Event], object] | None = None,
        *,
        allow: str | None = None,
        lexicon: Iterable[str] | None = None,
        pattern: str | None = None,
    ) -> Stream:
        """Return an iterator of the frames of `source`, each with its tracked words.

        A file yields every frame, and a live source its newest frame. `async for` works too.

        Args:
            source: A file, a camera index, a URL, csi://0 or a GStreamer pipeline; or several.
            regions: The only boxes to process: (left, top, right, bottom) in pixels, or `Region`.
            timeout: Seconds without a frame, after which a live source counts as stalled.
            reconnect: Seconds for which a lost source is retried, before the iterator raises.
            on_event: Called with each event in the iterating thread, even while no frame arrives.
        """
        _validate_range("timeout", timeout, Real, 0.1, 3600)
        _validate_range("reconnect", reconnect, Real, 0, math.inf)
        sources = validate_sources(source)
        reader = self._create_reader(regions, make_constraints(allow, lexicon, pattern))

        def create_tracker(name: str, refresh_phase: float) -> Tracker:
            return Tracker(WordTracker.from_reader(reader, refresh_phase), self._run_requests, name)

        return Stream(sources, create_tracker, self._run_requests, timeout, reconnect, on_event)

    @property
    def pipeline(self) -> Pipeline:
        return self._get_pipeline(Constraints())

    def _get_pipeline(self, overrides: Constraints) -> Pipeline:
        pipeline, create = self._pipeline, self._create_pipeline
        if pipeline is None or create is None:
            raise BackendError("this Spotter is closed")
        if overrides == Constraints():
            return pipeline
        return create(*overrides.with_defaults(self._constraints))

    def _create_reader(self, regions: Regions | None, overrides: Constraints) -> RegionReader:
        return RegionReader.from_regions(self._get_pipeline, overrides, regions)

    def close(self) -> None:
        """Release the threads and memory, after any call or stream in progress has ended."""
        self._pipeline = self._create_pipeline = None
        _open_cached_spotter.cache_clear()

    def __reduce__(self) -> tuple[Any, ...]:
        self._get_pipeline(Constraints())  # Raises if the spotter is closed.
        return _restore_spotter, (type(self), self._arguments)

    def __enter__(self) -> "Spotter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Spotter {self.model.name!r} on {self.description}>"


def _pin_model(model: ModelSource) -> ModelSource:
    """Return `model` with a path made absolute, since another process has its own directory."""
    if isinstance(model, Model):
        return model
    path = resolve_model_path(model)
    return path.stem if path.parent == SHIPPED_MODEL_DIRECTORY else path.absolute()


def _restore_spotter(spotter_type: type[Spotter], arguments: tuple[Any, ...]) -> Spotter:
    """Unpickle a spotter. A pool does so for every task, so the loaded model is shared."""
    model = arguments[0]
    modified_at = 0 if isinstance(model, Model) else os.stat(resolve_model_path(model)).st_mtime_ns
    spotter = spotter_type.__new__(spotter_type)
    vars(spotter).update(vars(_open_cached_spotter(pickle.dumps(arguments), modified_at)))
    return spotter


@lru_cache(maxsize=1)
def _open_cached_spotter(pickled_arguments: bytes, model_modified_at: int) -> Spotter:
    return Spotter(*pickle.loads(pickled_arguments))


def get_default_thread_count() -> int:
    # OpenCV's count respects the CPU affinity and a container's quota.
    return min(cv2.getNumberOfCPUs(), _MAX_DEFAULT_THREADS)


def _validate_range(
    name: str, value: float | None, number_type: type, minimum: float, maximum: float
) -> None:
    """Raise OptionError unless `value` is None, or a `number_type` in the inclusive range."""
    if value is not None and not (isinstance(value, number_type) and minimum <= value <= maximum):
        expected = "an integer" if number_type is Integral else "a number"
        raise OptionError(f"{name} must be {expected} from {minimum} to {maximum}, got {value!r}")
