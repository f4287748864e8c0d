"""Reading of windows of a frame, at the scale at which the whole frame is read."""

from collections.abc import Sequence

import numpy as np

from abc_edge.graph.config import MIN_SIZE, DetectionConfig
from abc_edge.runtime.constraints import RegionReader
from abc_edge.runtime.pipelines.batching import SpotRequest, SpotTask
from abc_edge.runtime.pipelines.regions import crop_regions, translate_words
from abc_edge.runtime.results import Word
from abc_edge.runtime.video.tracking.change_map import ChangeMap

# In pixels of the detector's input: the context around a change, and the multiple of a window's
# sides, which limits the number of input shapes.
_CONTEXT, _BLOCK_SIZE = 12, 32
# As fractions of the cost of a whole frame: the fixed cost of a window, and the limit for all.
_WINDOW_OVERHEAD, MAX_WINDOW_COST = 0.06, 0.6
MAX_CHANGE_COUNT = 32


def compute_bounds(points: np.ndarray) -> np.ndarray:
    """Return (left, top, right, bottom) of points (..., count, 2)."""
    return np.concatenate([points.min(-2), points.max(-2)], -1)


class WindowReader:
    """Windows are integer boxes (left, top, right, bottom), in pixels of the frame."""

    def __init__(self, reader: RegionReader) -> None:
        groups, self._pipeline = reader.region_groups, reader.pipeline
        self.regions = None if groups is None else np.vstack([boxes for _, boxes in groups])
        detection = reader.pipeline.model.detection
        # A region has its own scale, and so has each aspect ratio with an imported model.
        self._config = (
            detection if groups is None and isinstance(detection, DetectionConfig) else None
        )

    def plan_windows(
        self, changes: ChangeMap, word_boxes: Sequence[np.ndarray]
    ) -> list[np.ndarray] | None:
        """Return disjoint windows around the changes and `word_boxes`, or None to read it all."""
        if not changes.marked_fraction:
            return []
        if self._config is None:
            return None
        height, width = changes.frame_shape[:2]
        scale = self._compute_scale(changes.frame_shape)
        context = _CONTEXT * scale
        boxes = changes.find_marked_boxes(2 * context)
        if len(boxes) + len(word_boxes) > MAX_CHANGE_COUNT:
            return None
        boxes += [box + context * np.array([-1, -1, 1, 1]) for box in word_boxes]
        if self._pipeline.decoder.is_constrained:
            # Text that the constraints reject has no track, so its extent along the row is unknown.
            boxes = [np.array([0, box[1], width, box[3]]) for box in boxes]
        windows = _merge_boxes(boxes, max(int(_BLOCK_SIZE * scale), 1), np.array([width, height]))
        costs = (
            np.prod(box[2:] - box[:2]) / (width * height) + _WINDOW_OVERHEAD for box in windows
        )
        return windows if sum(costs) <= MAX_WINDOW_COST else None

    def read_windows(
        self, frame: np.ndarray, windows: Sequence[np.ndarray]
    ) -> SpotTask[list[Word]]:
        """Return the words of all windows, in the frame's coordinates."""
        if not windows:
            return []
        boxes, scale = np.array(windows), self._compute_scale(frame.shape)
        crop_words = yield [
            SpotRequest(self._pipeline, crop, max(round(max(crop.shape[:2]) / scale), MIN_SIZE))
            for crop in crop_regions(frame, boxes)
        ]
        return self._pipeline.filter_words(translate_words(crop_words, boxes))

    def _compute_scale(self, frame_shape: tuple[int, ...]) -> float:
        """Return the frame's pixels per pixel of the detector's input."""
        assert self._config is not None
        return max(frame_shape[:2]) / self._config.compute_input_size(*frame_shape[:2])


def _merge_boxes(
    boxes: Sequence[np.ndarray], block_size: int, frame_size: np.ndarray
) -> list[np.ndarray]:
    """Extend `boxes` to whole blocks within the frame, and unite those that overlap."""
    windows: list[np.ndarray] = []
    pending = list(boxes)
    while pending:
        start, end = np.clip(pending.pop().reshape(2, 2), 0, frame_size).astype(int)
        size = np.ceil(np.maximum(end - start, 1) / block_size).astype(int) * block_size
        size = np.minimum(size, frame_size)
        start = np.clip((start + end - size) // 2, 0, frame_size - size)
        window = np.concatenate([start, start + size]).astype(int)
        for index, other in enumerate(windows):
            if (window[:2] < other[2:]).all() and (other[:2] < window[2:]).all():
                pending.append(compute_bounds(np.reshape([window, windows.pop(index)], (4, 2))))
                break
        else:
            windows.append(window)
    return windows
