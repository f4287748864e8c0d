"""A test of whether a word's pixels are unchanged, apart from blur, exposure and noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from abc_edge.bezier import add_margins, compute_dimensions
from abc_edge.bezier.alignment import bezier_align
from abc_edge.runtime.video.tracking.motion import apply_transform

# In word heights. The margin along the text covers a character that is added at either end.
_MARGIN_ALONG, _MARGIN_ACROSS = 0.9, 0.3
# In pixels of a patch.
_PATCH_HEIGHT, _MAX_PATCH_WIDTH, _FILTER_RADIUS = 24, 1024, 3
# In pixels. A region of whole blocks has the same BezierAlign pyramid as the frame.
_BLOCK_SIZE = 32
_SMOOTHING_SIGMA = 0.8
_RIDGE_WEIGHT = 1e-4
# Both are relative to a standard deviation: the largest residual to that of the current patch,
# and the current patch's to the template's.
_MAX_RESIDUAL, _MIN_CONTRAST = 0.8, 0.4


@dataclass(frozen=True, eq=False)
class Template:
    """A word's pixels in a frame in which its text was recognized."""

    outline: np.ndarray
    """(control points, 2), with margins, in the current frame."""
    get_patch: Callable[[], np.ndarray]
    """Returns float32 BGR (rows, columns, 3). It is lazy, since few templates are ever compared."""

    @classmethod
    def from_frame(cls, frame: np.ndarray, word_outline: np.ndarray) -> "Template":
        outline = add_margins(word_outline, _MARGIN_ALONG, _MARGIN_ACROSS)
        length, height = compute_dimensions(outline)
        width = np.clip(_PATCH_HEIGHT * length / max(height, 1), _PATCH_HEIGHT, _MAX_PATCH_WIDTH)
        # The caller may draw on `frame`, so the region within the control points is copied.
        last_block = (np.array(frame.shape[1::-1]) - 1) // _BLOCK_SIZE
        bounds = np.array([outline.min(0) - _BLOCK_SIZE / 2, outline.max(0) + _BLOCK_SIZE / 2])
        start, end = np.clip(bounds // _BLOCK_SIZE, 0, last_block).astype(int) * _BLOCK_SIZE
        region = frame[start[1] : end[1] + _BLOCK_SIZE, start[0] : end[0] + _BLOCK_SIZE].copy()
        return cls(outline, cache(partial(_sample_patch, region, outline - start, int(width))))

    def move(self, transform: np.ndarray) -> "Template":
        """Return the template with an affine transform (2, 3) applied to its outline."""
        return replace(self, outline=apply_transform(transform, self.outline))

    def matches(self, frame: np.ndarray) -> bool:
        """Return whether one linear filter maps the template to its region of `frame`.

        Blur, a small shift and a change of exposure act alike on the whole patch, so a least
        squares filter reproduces them. A changed character leaves a local residual.
        """
        template = self.get_patch()
        patch = _sample_patch(frame, self.outline, template.shape[1])
        expected, actual = _project_colors(template, patch)
        windows = sliding_window_view(expected, (2 * _FILTER_RADIUS + 1,) * 2)
        interior = np.s_[_FILTER_RADIUS:-_FILTER_RADIUS, _FILTER_RADIUS:-_FILTER_RADIUS]
        if actual[interior].std() <= _MIN_CONTRAST * expected[interior].std():
            return False
        features = windows.reshape(actual[interior].size, -1)
        features = features - features.mean(0)
        targets = actual[interior].ravel() - actual[interior].mean()
        gram = features.T @ features
        gram += np.eye(len(gram)) * (_RIDGE_WEIGHT * gram[0, 0] + 1)
        weights = np.linalg.solve(gram, features.T @ targets).astype(np.float32)
        return bool(np.abs(features @ weights - targets).max() < _MAX_RESIDUAL * targets.std())


def _sample_patch(frame: np.ndarray, outline: np.ndarray, width: int) -> np.ndarray:
    patch = bezier_align(frame, outline[None], _PATCH_HEIGHT, width)[0]
    return cv2.GaussianBlur(patch, (0, 0), _SMOOTHING_SIGMA)


def _project_colors(template: np.ndarray, patch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project both on the template's principal color axis, where its text has most contrast."""
    axis = cv2.PCACompute(template.reshape(-1, 3), np.empty(0), maxComponents=1)[1][0]
    return template @ axis, patch @ axis
