"""The planes of raw video frames: their conversion to BGR, and drawing onto them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.runtime.results import Word
from abc_edge.visualization.drawing import draw


class PixelFormat(NamedTuple):
    channel_counts: tuple[int, ...]
    """For each plane. All planes but the first have half the resolution."""
    to_bgr: int | None
    """OpenCV's conversion code, or None for BGR itself."""
    from_bgr: int | None


PIXEL_FORMATS = {
    "BGR": PixelFormat((3,), None, None),
    "RGB": PixelFormat((3,), cv2.COLOR_RGB2BGR, cv2.COLOR_BGR2RGB),
    **dict.fromkeys(("BGRx", "BGRA"), PixelFormat((4,), cv2.COLOR_BGRA2BGR, cv2.COLOR_BGR2BGRA)),
    **dict.fromkeys(("RGBx", "RGBA"), PixelFormat((4,), cv2.COLOR_RGBA2BGR, cv2.COLOR_BGR2RGBA)),
    "NV12": PixelFormat((1, 2), cv2.COLOR_YUV2BGR_NV12, cv2.COLOR_BGR2YUV_I420),
    "I420": PixelFormat((1, 1, 1), cv2.COLOR_YUV2BGR_I420, cv2.COLOR_BGR2YUV_I420),
    "GRAY8": PixelFormat((1,), cv2.COLOR_GRAY2BGR, cv2.COLOR_BGR2GRAY),
}
"""By GStreamer's name."""


class FrameLayout(NamedTuple):
    """The position of each plane in a buffer, in bytes."""

    pixel_format: PixelFormat
    width: int
    height: int
    offsets: Sequence[int]
    strides: Sequence[int]

    def view_planes(self, memory: memoryview) -> list[np.ndarray]:
        """Return views (rows, columns, channels). An odd last row or column of YUV is omitted."""
        channel_counts, width, height = self.pixel_format.channel_counts, self.width, self.height
        if len(channel_counts) > 1:
            width, height = width // 2 * 2, height // 2 * 2
        sizes = [(height, width), (height // 2, width // 2), (height // 2, width // 2)]
        return [
            np.ndarray((*size, channel_count), np.uint8, memory, offset, (stride, channel_count, 1))
            for channel_count, size, offset, stride in zip(
                channel_counts, sizes, self.offsets, self.strides, strict=False
            )
        ]


def convert_to_bgr(planes: Sequence[np.ndarray], pixel_format: PixelFormat) -> np.ndarray:
    """Return a uint8 BGR image that shares no memory with `planes`."""
    packed = planes[0]
    if len(planes) > 1:
        packed = np.concatenate(planes, axis=None).reshape(-1, packed.shape[1])
    return (
        packed.copy() if pixel_format.to_bgr is None else cv2.cvtColor(packed, pixel_format.to_bgr)
    )


class PlaneOverlay:
    """`words`, drawn once for frames of `shape` (height, width), to be copied onto many frames."""

    def __init__(
        self, words: Sequence[Word], shape: tuple[int, ...], pixel_format: PixelFormat
    ) -> None:
        self._frame_type = shape, pixel_format
        canvas = draw(np.zeros((*shape, 3), np.uint8), words)
        mask = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY)
        if pixel_format.from_bgr is not None:
            canvas = cv2.cvtColor(canvas, pixel_format.from_bgr)
        planes = [canvas]
        if len(pixel_format.channel_counts) > 1:
            u, v = canvas[shape[0] :].reshape(2, shape[0] // 2, shape[1] // 2)
            chroma = [np.dstack([u, v])] if pixel_format.channel_counts[1] == 2 else [u, v]
            planes = [canvas[: shape[0]], *chroma]
        masks = [mask, *[np.ascontiguousarray(mask[::2, ::2])] * (len(planes) - 1)]
        self._layers = list(zip(planes, masks, strict=True))

    def copy_onto(self, planes: Sequence[np.ndarray], pixel_format: PixelFormat) -> None:
        """Draw in place, unless the frame's size or format has changed since the recognition."""
        if (planes[0].shape[:2], pixel_format) == self._frame_type:
            for (layer, mask), plane in zip(self._layers, planes, strict=True):
                cv2.copyTo(layer, mask, plane)
