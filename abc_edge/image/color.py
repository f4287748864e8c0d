"""Validation of the images that callers pass, and their conversion to uint8 BGR."""

from os import PathLike
from typing import cast

import cv2
import numpy as np
from PIL import Image

from abc_edge.errors import ImageError, OptionError
from abc_edge.image.alpha import flatten_alpha
from abc_edge.image.decoding import MAX_PIXELS
from abc_edge.image.io import ImageFile, read_image, read_pil_image

ImageLike = np.ndarray | Image.Image | ImageFile

GRAY_WEIGHTS = (0.114, 0.587, 0.299)
"""The weights of blue, green and red in luma (ITU-R BT.601)."""

_COLOR_FORMATS = ("bgr", "rgb", "nv12")
_EXPECTED_ARRAY = "a uint8 array of shape (height, width) or (height, width, 1, 3 or 4)"


def to_bgr(frame: ImageLike, color: str = "bgr") -> np.ndarray:
    """Return `frame` as uint8 BGR (height, width, 3). A BGR array is returned without a copy.

    Args:
        frame: A uint8 array with 1, 3 or 4 channels, a PIL image, or an image file as a path,
            bytes or a binary file object.
        color: The format of an array: "bgr", "rgb" or "nv12". It applies to nothing else.
    """
    if color not in _COLOR_FORMATS:
        raise OptionError(f"color must be one of {', '.join(_COLOR_FORMATS)}, not {color!r}")
    if isinstance(frame, Image.Image):
        return read_pil_image(frame)
    if is_path_or_bytes(frame) or hasattr(frame, "read"):
        return read_image(cast(ImageFile, frame))
    if not isinstance(frame, np.ndarray):
        raise ImageError(
            f"expected a path, encoded bytes, a binary file, a PIL image or {_EXPECTED_ARRAY}, "
            f"but got {type(frame).__name__}"
        )
    channel_count = frame.shape[2] if frame.ndim == 3 else 1
    if frame.dtype != np.uint8 or frame.ndim not in (2, 3) or channel_count not in (1, 3, 4):
        raise _make_array_error(_EXPECTED_ARRAY, frame)
    if not 1 <= frame.size // channel_count <= MAX_PIXELS:
        raise _make_array_error(f"from 1 to {MAX_PIXELS:,} pixels", frame)
    if color == "nv12":
        if channel_count != 1 or frame.shape[0] % 3 or frame.shape[1] % 2:
            raise _make_array_error("an NV12 frame of shape (height x 1.5, even width)", frame)
        return cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    if channel_count == 1:
        return cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
    if channel_count == 4:
        # Cameras and screen captures fill an unused fourth channel with 0.
        has_alpha = frame[..., 3].any()
        frame = flatten_alpha(frame) if has_alpha else cv2.cvtColor(frame, cv2.COLOR_BGRA2BGR)
    return cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if color == "rgb" else frame


def is_path_or_bytes(image: object) -> bool:
    return isinstance(image, str | PathLike | bytes | bytearray | memoryview)


def _make_array_error(expected: str, frame: np.ndarray) -> ImageError:
    return ImageError(f"expected {expected}, but got {frame.dtype} of shape {frame.shape}")
