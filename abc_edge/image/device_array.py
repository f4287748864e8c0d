"""Arrays in GPU memory."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeGuard, TypeVar

import numpy as np

from abc_edge.errors import ImageError, OptionError

BGR_ORDER = (0, 1, 2)


class CudaArray(Protocol):
    """An object with the CUDA array interface, as in CuPy, PyTorch and jetson-utils."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A C-contiguous array in GPU memory."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype
    owner: object
    """Keeps the memory allocated."""
    channel_order: tuple[int, ...] = BGR_ORDER
    """For a caller's image: the indices of blue, green and red within a pixel."""
    stream: int | None = None
    """For a caller's image: the CUDA stream that may still be writing to it."""
    nv12_pitch: int = 0
    """For a caller's NV12 frame: the bytes per row. `shape` is then that of the BGR image."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def reshape(self, shape: tuple[int, ...]) -> "DeviceArray":
        """Return a view of the same memory with another shape."""
        return replace(self, shape=shape)


Array = np.ndarray | DeviceArray
ArrayT = TypeVar("ArrayT", bound=Array)


def is_cuda_array(image: object) -> TypeGuard[CudaArray]:
    """Return whether `image` has the CUDA array interface."""
    return hasattr(image, "__cuda_array_interface__")


def wrap_cuda_array(image: CudaArray, color: str) -> DeviceArray:
    """Wrap a uint8 CUDA array without copying it.

    It is a contiguous image (height, width, 3), or for the `color` "nv12" a frame
    (height x 1.5, width) whose rows may be padded.
    """
    if color not in ("bgr", "rgb", "nv12"):
        raise OptionError(f"color must be one of bgr, rgb, nv12, not {color!r}")
    interface = image.__cuda_array_interface__
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    strides = tuple(interface.get("strides") or ())
    array = DeviceArray(interface["data"][0], shape, dtype, image, stream=interface.get("stream"))
    has_pixels = dtype == np.uint8 and len(shape) >= 2 and min(shape) > 0
    if color == "nv12":
        expected = "a uint8 CUDA array of shape (height x 1.5, even width) with contiguous rows"
        if has_pixels and shape[2:] in ((), (1,)) and not (shape[0] % 3 or shape[1] % 2):
            pitch, pixel_stride = strides[:2] or (shape[1], 1)
            if pitch >= shape[1] and pixel_stride == 1:
                return replace(array, shape=(shape[0] // 3 * 2, shape[1], 3), nv12_pitch=pitch)
    else:
        expected = "a contiguous uint8 CUDA array of shape (height, width, 3)"
        if has_pixels and shape[2:] == (3,) and strides in ((), (3 * shape[1], 3, 1)):
            return replace(array, channel_order=BGR_ORDER if color == "bgr" else BGR_ORDER[::-1])
    raise ImageError(
        f"expected {expected}, got {dtype} of shape {shape} with strides {strides or None}"
    )
