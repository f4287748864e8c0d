"""Detection of new content in a frame, which triggers an inference."""

import cv2
import numpy as np

from abc_edge.runtime.video.tracking.motion import DownscaledFrame, apply_transform

# In pixels of the downscaled frame.
_CELL_SIZE = 4
# A cell's mean absolute difference, in gray levels: the smallest that counts as a change, and its
# smallest ratio to the median of all cells, which measures the sensor's noise.
_MIN_DIFFERENCE, _NOISE_FACTOR = 4, 3
# Blur and misalignment cause differences in proportion to the contrast around a cell. The
# tolerated fraction of that contrast is interpolated between a static and a moving camera.
_CAMERA_SHIFTS, _EDGE_TOLERANCES = (0.3, 1.0), (0.08, 0.3)
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


def has_new_content(
    previous: DownscaledFrame, current: DownscaledFrame, camera: np.ndarray
) -> bool:
    """Return whether a cell differs by more than noise, blur and the `camera` transform explain."""
    height, width = current.gray.shape
    grid_size = max(width // _CELL_SIZE, 1), max(height // _CELL_SIZE, 1)
    predicted = cv2.warpAffine(
        previous.bgr, camera, (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    differences = _pool_cells(cv2.absdiff(predicted, current.bgr), grid_size)
    cells = cv2.resize(predicted, (2 * grid_size[0], 2 * grid_size[1]))
    contrasts = _pool_cells(
        cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, _NEIGHBORHOOD, iterations=3), grid_size
    )
    corners = np.array([(0, 0), (width, height)])
    camera_shift = np.abs(apply_transform(camera, corners) - corners).max()
    edge_tolerance = np.interp(camera_shift, _CAMERA_SHIFTS, _EDGE_TOLERANCES)
    noise_tolerance = _MIN_DIFFERENCE + _NOISE_FACTOR * np.median(differences[::3, ::3])
    return bool((differences > noise_tolerance + edge_tolerance * contrasts).any())


def _pool_cells(image: np.ndarray, grid_size: tuple[int, int]) -> np.ndarray:
    """Return the mean of each cell in the channel where it is largest, as (rows, columns)."""
    blue, green, red = cv2.split(cv2.resize(image, grid_size, interpolation=cv2.INTER_AREA))
    return cv2.max(cv2.max(blue, green), red)
