"""The motion of the camera and of each word between two frames, from sparse optical flow."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge import _native
from abc_edge.bezier import add_margins, sample_sides
from abc_edge.image.resizing import halve_image

_MAX_LONG_SIDE = 960
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
# Rejects a window whose only texture is sensor noise, because its flow is random.
_MIN_EIGENVALUE = 4e-3
# The mean absolute difference over a point's window, in gray levels.
_MAX_FLOW_ERROR = 25
# The points that estimate the camera's motion, as fractions of the frame's width and height.
_GRID = np.dstack(np.meshgrid(np.linspace(0.1, 0.9, 6), np.linspace(0.12, 0.88, 4))).reshape(-1, 2)
_POINTS_PER_WORD = 3
_PATCH_SHAPE = (8, 40)
_THUMBNAIL_SIZE = (32, 18)
# Regularizes the normalization, so that a uniform patch does not amplify its noise.
_NOISE_VARIANCE = 4


class DownscaledFrame:
    """A BGR frame, halved until its long side is at most 960 pixels. It owns its pixels."""

    def __init__(self, frame: np.ndarray) -> None:
        self.frame_shape, self.scale, image = frame.shape, 1.0, frame
        while max(image.shape[:2]) > _MAX_LONG_SIDE:
            image, self.scale = halve_image(image), self.scale / 2
        self.bgr = image.copy() if image is frame else image

    @cached_property
    def gray(self) -> np.ndarray:
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)


class Motion(NamedTuple):
    camera: np.ndarray
    """The affine transform (2, 3) from the previous downscaled frame to the current one."""
    word_transforms: np.ndarray
    """(words, 2, 3): the affine transform of each outline, in pixels of the full frame."""
    word_similarities: np.ndarray
    """(words,): the correlation of each word's pixels in the two frames, from -1 to 1."""
    scene_similarity: float
    """The same for the whole frame."""


def apply_transform(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply affine transforms (..., 2, 3) to points (..., points, 2)."""
    return points @ transform[..., :2].swapaxes(-1, -2) + transform[..., None, :, 2]


def estimate_motion(
    previous: DownscaledFrame,
    current: DownscaledFrame,
    outlines: np.ndarray,
    is_visible: np.ndarray,
) -> Motion:
    """Estimate the motion of `outlines` (words, control points, 2) of the `previous` frame.

    Every outline moves with the camera. Where `is_visible` (words,) is true, it is also translated
    by the median flow of its own points.
    """
    top, bottom = sample_sides(outlines * previous.scale, 2 * _POINTS_PER_WORD + 1)
    word_points = ((top + bottom) / 2)[:, 1::2].reshape(-1, 2)
    points = np.vstack([_GRID * previous.gray.shape[::-1], word_points]).astype(np.float32)
    moved_points, is_valid = compute_flow(previous.gray, current.gray, points)
    is_valid[len(_GRID) :] &= is_visible.repeat(_POINTS_PER_WORD)
    camera = _fit_camera_transform(points[is_valid], moved_points[is_valid])

    residuals = np.where(is_valid[:, None], moved_points - apply_transform(camera, points), 0)
    transforms = np.tile(camera, (len(outlines), 1, 1))
    transforms[..., 2] += np.median(residuals[len(_GRID) :].reshape(-1, _POINTS_PER_WORD, 2), 1)
    transforms[..., 2] /= previous.scale
    previous_patches = _sample_patches(previous, outlines)
    current_patches = _sample_patches(current, apply_transform(transforms, outlines))
    return Motion(
        camera,
        transforms,
        _compute_similarities(previous_patches, current_patches),
        _compute_scene_similarity(previous, current, camera),
    )


def compute_flow(
    previous: np.ndarray, current: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return where float32 `points` of one gray image lie in the next, and which are valid."""
    moved_points, status, errors = cv2.calcOpticalFlowPyrLK(
        previous,
        current,
        points,
        points.copy(),
        winSize=(15, 15),
        maxLevel=3,
        criteria=_FLOW_CRITERIA,
        minEigThreshold=_MIN_EIGENVALUE,
    )
    return moved_points, (status[:, 0] > 0) & (errors[:, 0] < _MAX_FLOW_ERROR)


def _fit_camera_transform(points: np.ndarray, moved_points: np.ndarray) -> np.ndarray:
    """Return the similarity transform (2, 3) that RANSAC finds, or else the identity."""
    transform = None
    if len(points) >= 3:
        transform, _ = cv2.estimateAffinePartial2D(points, moved_points, None, cv2.RANSAC, 1.5, 100)
    return np.eye(2, 3) if transform is None or not np.isfinite(transform).all() else transform


def _sample_patches(frame: DownscaledFrame, outlines: np.ndarray) -> np.ndarray:
    padded = add_margins(outlines, 0.1, 0.1) * frame.scale
    return _native.align_pyramid(frame.gray[..., None], padded, *_PATCH_SHAPE, [])[..., 0]


def _compute_scene_similarity(
    previous: DownscaledFrame, current: DownscaledFrame, camera: np.ndarray
) -> float:
    size = 4 * _THUMBNAIL_SIZE[0], 4 * _THUMBNAIL_SIZE[1]
    scale = np.divide(size, previous.gray.shape[::-1])
    first, second = (cv2.resize(frame.gray, size) for frame in (previous, current))
    transform = camera * scale[:, None] / [*scale, 1]
    first = cv2.warpAffine(first, transform, size, borderMode=cv2.BORDER_REPLICATE)
    first, second = (
        cv2.resize(image, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        for image in (first, second)
    )
    return float(_compute_similarities(first, second))


def _compute_similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlation of two patches (..., rows, columns). Two uniform patches give 1."""
    return 1 - np.square(_normalize_patches(first) - _normalize_patches(second)).mean((-2, -1)) / 2


def _normalize_patches(patches: np.ndarray) -> np.ndarray:
    centered = patches - patches.mean((-2, -1), keepdims=True)
    return centered / np.sqrt(np.square(centered).mean((-2, -1), keepdims=True) + _NOISE_VARIANCE)
