"""The linking stage: detections of words and of their fragments, to one outline for each line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from abc_edge import _native
from abc_edge.graph.config import RecognitionConfig
from abc_edge.runtime.pipelines.records import Detections


@dataclass(frozen=True, eq=False)
class Lines:
    """Outlines of lines, with the detections that they were linked from."""

    outlines: np.ndarray
    """(lines, control points, 2)."""
    members: Detections
    line_indices: np.ndarray
    """(members,): the line of each member, ascending. Every line has a member."""
    spans: np.ndarray
    """(members, 2): the curve parameters t at which each member starts and ends in its line."""

    def __len__(self) -> int:
        return len(self.outlines)

    def to_arrays(self, relative_heights: ArrayLike) -> "_native.LineArrays":
        """Return the argument of the native functions on lines. Heights are in units of t."""
        members = self.members.outlines, self.members.scores, self.line_indices, self.spans
        return self.outlines, relative_heights, *members


def link_lines(detections: Detections, config: RecognitionConfig) -> Lines:
    """Link `detections` into lines that one curve fits, and drop duplicates of better lines."""
    outlines, indices, line_indices, spans = _native.link_lines(
        detections.outlines, detections.scores, config.max_link_gap, config.max_overlap
    )
    return Lines(outlines, detections.select(indices), line_indices, spans)
