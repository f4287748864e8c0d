"""The parts of a fixed camera's frame that have changed since they were last read."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from abc_edge.image.resizing import halve_image
from abc_edge.runtime.video.tracking.motion import DownscaledFrame
from abc_edge.runtime.video.tracking.snapshot import Snapshot, sample_box

# In gray levels. Sensor noise, and a keyframe's change of it, stay below this in a cell.
_NOISE_TOLERANCE = 12
# Compression causes differences in proportion to the contrast around a cell.
_EDGE_TOLERANCE = 0.12
# Faint text is found by the mean detail of the differences in an area of cells (columns, rows).
# It must exceed the median of all areas, which is the noise, by a tolerance in gray levels and a
# fraction of the area's mean contrast.
_FAINT_AREA, _FAINT_TOLERANCE, _FAINT_EDGE_TOLERANCE = (9, 5), 0.8, 0.18
# In pixels. Smaller cells have too much noise for this test, and are averaged first.
_MIN_FAINT_CELL_SIZE = 4
# In cells. A difference that is uniform over this area is one of exposure or lighting.
_LIGHTING_AREA = (11, 11)
READ_COUNT = 3
"""A changed cell is read this often, so that its words get several votes."""
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


class ChangeMap:
    """Compares each cell, of 2x2 downscaled pixels, with its value when it was last read.

    A slow change therefore accumulates until it is found. Boxes are (left, top, right, bottom), in
    pixels of the full frame.
    """

    def __init__(self, frame: DownscaledFrame, regions: np.ndarray | None) -> None:
        """At first all cells are marked. Cells outside `regions` (count, 4) never are."""
        self.frame_shape, self._scale = frame.frame_shape, frame.scale / 2
        self._cell_size = round(1 / self._scale)
        self._reference = self._cells = halve_image(frame.bgr)
        self._is_watched = np.full(self._reference.shape[:2], regions is None, np.uint8)
        for box in () if regions is None else regions:
            self._is_watched[self._get_slices(box)] = 1
        self._pending_reads = self._is_watched * np.uint8(READ_COUNT)

    def update(self, frame: DownscaledFrame, shifts: Mapping[Snapshot, np.ndarray]) -> None:
        """Mark the cells of `frame` that differ by more than noise and compression explain.

        A cell may instead equal the context of a snapshot at its shift, which has been read.
        """
        cells = self._cells = halve_image(frame.bgr)
        for snapshot, shift in shifts.items():
            self._compensate_motion(snapshot, shift)
        is_changed = _find_changed_cells(cells, self._reference, self._cell_size) & self._is_watched
        if cv2.countNonZero(is_changed):
            cv2.copyTo(cells, is_changed, self._reference)
            cv2.max(self._pending_reads, is_changed * np.uint8(READ_COUNT), self._pending_reads)

    def _compensate_motion(self, snapshot: Snapshot, shift: np.ndarray) -> None:
        """Copy the shifted context to the reference, where it is nearer to the current cell."""
        origin, cell_size = snapshot.context_bounds[:2] + shift, self._cell_size
        left, top = np.maximum(np.ceil(origin / cell_size), 0).astype(int).tolist()
        right, bottom = ((snapshot.context_bounds[2:] + shift) // cell_size).astype(int).tolist()
        reference, cells = (x[top:bottom, left:right] for x in (self._reference, self._cells))
        if not reference.size:
            return
        box = np.array([0, 0, *reference.shape[1::-1]]) * cell_size
        predicted = sample_box(snapshot.context, box, np.multiply((left, top), cell_size) - origin)
        while predicted.shape != reference.shape:
            predicted = halve_image(predicted)
        is_nearer = _compute_differences(cells, predicted) < _compute_differences(cells, reference)
        cv2.copyTo(predicted, is_nearer.view(np.uint8), reference)

    def mark_box(self, box: np.ndarray) -> None:
        """Mark `box` for one read."""
        cells = self._pending_reads[self._get_slices(box)]
        np.maximum(cells, 1, out=cells)

    def count_read(self, is_whole_frame: bool) -> None:
        """Record that all marked cells of the latest frame have been read, or all of its cells."""
        self._pending_reads -= self._pending_reads > 0
        if is_whole_frame:
            self._reference = self._cells

    @property
    def marked_fraction(self) -> float:
        return cv2.countNonZero(self._pending_reads) / self._pending_reads.size

    def is_marked(self, box: np.ndarray) -> bool:
        """Return whether any cell of `box` is marked."""
        return bool(np.count_nonzero(self._pending_reads[self._get_slices(box)]))

    def find_marked_boxes(self, min_gap: float) -> list[np.ndarray]:
        """Return boxes around the marked cells, extended by `min_gap` / 2 pixels."""
        kernel = np.ones((round(min_gap * self._scale) | 1,) * 2, np.uint8)
        dilated = cv2.dilate(self._pending_reads, kernel)
        contours, _ = cv2.findContours(dilated, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rectangles = map(cv2.boundingRect, contours)
        return [np.array([x, y, x + w, y + h]) / self._scale for x, y, w, h in rectangles]

    def _get_slices(self, box: np.ndarray) -> tuple[slice, slice]:
        left, top, right, bottom = (max(int(value * self._scale), 0) for value in box.tolist())
        return slice(top, bottom + 1), slice(left, right + 1)


def _compute_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the absolute difference of each BGR cell, in the channel where it is largest."""
    blue, green, red = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(blue, green), red)


def _find_changed_cells(cells: np.ndarray, reference: np.ndarray, cell_size: int) -> np.ndarray:
    """Return a uint8 mask of 1 for each cell with a strong change, or in an area of faint ones."""
    gray, reference_gray = (cv2.cvtColor(x, cv2.COLOR_BGR2GRAY) for x in (cells, reference))
    contrasts = _compute_contrasts(reference_gray)
    tolerances = cv2.convertScaleAbs(contrasts, None, _EDGE_TOLERANCE, _NOISE_TOLERANCE)
    is_strong = (_compute_differences(cells, reference) > tolerances).view(np.uint8)
    differences = cv2.addWeighted(gray, 1, reference_gray, -1, 128)
    if cell_size >= _MIN_FAINT_CELL_SIZE:
        return is_strong | _find_faint_cells(differences, contrasts, is_strong)
    contrasts = _compute_contrasts(halve_image(reference_gray))
    is_faint = _find_faint_cells(halve_image(differences), contrasts, halve_image(4 * is_strong))
    return cv2.max(
        is_strong, cv2.resize(is_faint, gray.shape[::-1], interpolation=cv2.INTER_NEAREST)
    )


def _compute_contrasts(gray: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, _NEIGHBORHOOD)


def _find_faint_cells(
    differences: np.ndarray, contrasts: np.ndarray, strong_changes: np.ndarray
) -> np.ndarray:
    """All arrays are uint8, and `differences` are offset by 128. The result is a mask of 1."""
    details = cv2.absdiff(differences, cv2.blur(differences, _LIGHTING_AREA))
    if cv2.countNonZero(strong_changes):
        # The blur spreads a strong change, which is marked already.
        details *= cv2.dilate(strong_changes, np.ones(_LIGHTING_AREA, np.uint8)) == 0
    detail_sums, contrast_sums = (
        cv2.boxFilter(x, cv2.CV_16U, _FAINT_AREA, normalize=False) for x in (details, contrasts)
    )
    samples = np.sort(detail_sums[::7, ::7], None, "stable")
    max_sum = _FAINT_TOLERANCE * math.prod(_FAINT_AREA) + int(samples[len(samples) // 2])
    limits = cv2.addWeighted(contrast_sums, _FAINT_EDGE_TOLERANCE, contrast_sums, 0, max_sum)
    return (detail_sums > limits).view(np.uint8)
