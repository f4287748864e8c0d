"""Resizing, padding and rotation of images in host memory."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

PADDING_VALUE = 128
"""The gray level of the padding of a resized uint8 image."""

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Box(NamedTuple):
    """An axis-aligned rectangle, in pixels."""

    left: int
    top: int
    width: int
    height: int


class ResizePlan(NamedTuple):
    """Crop `source`, resize it bilinearly to `size`, and pad the right and bottom edges."""

    source: Box
    size: tuple[int, int]
    """(width, height) before padding."""
    padded_size: tuple[int, int]


def round_up(value: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `value`."""
    return value + -value % multiple


def plan_padding(width: int, height: int, multiple: int = 1) -> ResizePlan:
    """Return the plan that pads a whole image to a multiple of `multiple`, without scaling it."""
    padded_size = round_up(width, multiple), round_up(height, multiple)
    return ResizePlan(Box(0, 0, width, height), (width, height), padded_size)


def plan_halving(box: Box) -> ResizePlan:
    """Return the plan that averages 2x2 pixels of `box`, dropping a last odd row or column."""
    left, top, width, height = box
    size = width // 2 or 1, height // 2 or 1
    return ResizePlan(Box(left, top, min(2 * size[0], width), min(2 * size[1], height)), size, size)


def resize_image(image: np.ndarray, plan: ResizePlan) -> np.ndarray:
    """Apply `plan` to a uint8 image (height, width[, channels])."""
    (left, top, source_width, source_height), (width, height) = plan.source, plan.size
    source = image[top : top + source_height, left : left + source_width]
    if (source_width, source_height) == plan.size == plan.padded_size:
        return np.ascontiguousarray(source)
    result = np.empty((*plan.padded_size[::-1], *image.shape[2:]), np.uint8)
    result[height:] = result[:height, width:] = PADDING_VALUE
    cv2.resize(source, plan.size, result[:height, :width])
    return result


def halve_image(image: np.ndarray) -> np.ndarray:
    """Return the means of 2x2 pixels of a uint8 image."""
    return resize_image(image, plan_halving(Box(0, 0, *image.shape[1::-1])))


def resize_to_fit(image: np.ndarray, short_side: int, long_side: int) -> np.ndarray:
    """Resize a uint8 image to the largest size that exceeds neither side, in pixels.

    This uses Pillow's antialiasing filter, as AdelaiDet does. OpenCV's gives different pixels.
    """
    size = np.array(image.shape[1::-1]) * (short_side / min(image.shape[:2]))
    size *= min(long_side / size.max(), 1)
    width, height = np.maximum(size + 0.5, 1).astype(int).tolist()
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))


def rotate_image(image: np.ndarray, quarter_turns: int) -> np.ndarray:
    """Rotate an image counterclockwise by 1, 2 or 3 quarter turns."""
    return cv2.rotate(image, _ROTATIONS[quarter_turns])
