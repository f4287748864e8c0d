"""One-to-one matching of predicted polygons to labeled polygons."""

from collections.abc import Sequence

import numpy as np

from abc_edge.bezier.overlap import compute_areas, compute_intersection_areas, compute_iou

IOU_THRESHOLD = 0.5
DONT_CARE_AREA_FRACTION = 0.5

Assignment = dict[int, int | None]
"""Maps the index of each scored prediction to that of its label, or to None if it has none."""


class PolygonMatcher:
    """Matches the predictions of one image to its labels. Polygons are (points, 2)."""

    def __init__(self, predicted: Sequence[np.ndarray], labeled: Sequence[np.ndarray]) -> None:
        intersections = compute_intersection_areas(predicted, labeled)
        areas = compute_areas(predicted)
        self._overlaps = compute_iou(intersections, areas, compute_areas(labeled)) > IOU_THRESHOLD
        self._is_covered = intersections > DONT_CARE_AREA_FRACTION * areas[:, None]

    def match(self, is_scored: np.ndarray, discarded_indices: Sequence[int] = ()) -> Assignment:
        """Give each scored label, in order, the first free prediction that overlaps it.

        `is_scored` is a boolean mask over the labels. The other labels are don't-care regions: a
        prediction that is mostly inside one is left out, as are those at `discarded_indices`.
        """
        is_free = ~self._is_covered[:, ~is_scored].any(1)
        is_free[list(discarded_indices)] = False
        assignment: Assignment = dict.fromkeys(np.flatnonzero(is_free).tolist())
        for label_index in np.flatnonzero(is_scored).tolist():
            if candidates := np.flatnonzero(self._overlaps[:, label_index] & is_free).tolist():
                assignment[candidates[0]] = label_index
                is_free[candidates[0]] = False
        return assignment
