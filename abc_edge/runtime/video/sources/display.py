"""Conversion of decoded frames to BGR images, as a player displays them."""

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.reformatter import VideoReformatter

from abc_edge.image.color import to_bgr
from abc_edge.image.io import MAX_PIXELS

# A sample aspect ratio beyond this factor is corrupt metadata.
_MAX_STRETCH = 8


class FrameConverter:
    """Converts the frames of `stream`. One thread at a time may use it."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter = VideoReformatter()
        self._sample_aspect_ratio = float(stream.sample_aspect_ratio or 1)

    def convert(self, frame: av.VideoFrame) -> np.ndarray:
        """Return `frame` as (height, width, 3) uint8 BGR, upright and with square pixels."""
        if any(component.is_alpha for component in frame.format.components):
            image = to_bgr(self._reformatter.reformat(frame, format="bgra").to_ndarray())
        else:
            image = self._reformatter.reformat(frame, format="bgr24").to_ndarray()
        image = _resize_to_square_pixels(image, self._sample_aspect_ratio)
        return np.ascontiguousarray(_orient_image(image, frame))


def _orient_image(image: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """Return `image` rotated and mirrored by the display matrix of `frame`, if it has one."""
    try:
        # `frame.side_data` would create a reference cycle, which delays freeing the frame.
        matrix = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    except ValueError:
        # PyAV 17 lists no side data of a frame that has a type unknown to it, such as EXIF.
        return np.rot90(image, round(frame.rotation / 90))
    if matrix is None:
        return image
    return _apply_display_matrix(image, np.frombuffer(bytes(matrix), np.int32))


def _resize_to_square_pixels(image: np.ndarray, sample_aspect_ratio: float) -> np.ndarray:
    """Enlarge one axis of `image`, whose pixels have the given ratio of width to height."""
    stretch = max(sample_aspect_ratio, 1 / sample_aspect_ratio)
    height, width = image.shape[:2]
    if not 1 < stretch <= _MAX_STRETCH or stretch * height * width > MAX_PIXELS:
        return image
    if sample_aspect_ratio > 1:
        return cv2.resize(image, (round(width * stretch), height), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(image, (width, round(height * stretch)), interpolation=cv2.INTER_CUBIC)


def _apply_display_matrix(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the nearest of the eight axis-aligned orientations to `image`.

    `matrix` has 9 elements (a, b, _, c, d, ...), and maps (x, y) to (ax + cy, bx + dy).
    """
    a, b, _, c, d = matrix[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    if a < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if d < 0 else image
