"""The assignment of labels to detections in adaptive end-to-end training."""

import numpy as np


def find_nearest_labels(detected: np.ndarray, labeled: np.ndarray) -> np.ndarray:
    """Return, for each detected outline, the index of the nearest labeled one (Eq. 13).

    Both are (words, control points, 2), and the distance is the L1 norm over control points.
    """
    return np.abs(detected[:, None] - labeled).sum((2, 3)).argmin(1)
