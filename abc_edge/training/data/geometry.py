"""Affine warps that agree with the coordinates of outlines."""

import numpy as np


def make_warp_matrix(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return the (2, 3) matrix for `cv2.warpAffine` that moves a point p to `linear @ p + shift`.

    OpenCV has pixel centers at integers, and outlines have them at half-integers.
    """
    return np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
