"""The CUDA extension, built from `native/bindings/cuda.cpp`. Its objects are not thread-safe.

Invalid arguments raise ValueError, and CUDA errors raise RuntimeError.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

# The address, height and width of a contiguous BGR image in device memory.
_DeviceImage: TypeAlias = tuple[int, int, int]

class Device:
    def __init__(self, is_emulated: bool, /) -> None: ...
    def get_name(self) -> str: ...
    def begin_session(self) -> None:
        """Invalidate all image addresses that this device returned, and reuse their memory."""

    def synchronize(self) -> None:
        """Wait for all streams of the device."""

    def enqueue_wait(self, stream: int, /) -> None:
        """Order later work after that in the caller's `stream`, without blocking."""

    def take_counts(self) -> dict[str, int]:
        """Return and reset an emulator's "waits", "launches", "blocks" and "copied_bytes"."""

    def rotate(self, image: _DeviceImage, quarter_turns: int, /) -> int:
        """Rotate counterclockwise, and return the address of the result."""

    def convert_nv12(self, frame: _DeviceImage, pitch: int, /) -> int:
        """Convert an NV12 frame with `pitch` bytes per row to BGR, and return that address."""

    def upload(self, image: np.ndarray, /) -> int:
        """Copy a uint8 image (rows, columns, 3) to the device, and return its address."""

    def download(self, image: _DeviceImage, /) -> np.ndarray: ...
    def resize(
        self,
        image: _DeviceImage,
        box: Sequence[int],
        size: Sequence[int],
        padded_size: Sequence[int],
        channel_order: Sequence[int],
        padding_value: int,
        /,
    ) -> int:
        """Apply the fields of a `ResizePlan`, and return the address of the result."""

class Network:
    def __init__(self, device: Device, bytecode: bytes, /) -> None: ...
    def run(self, inputs: Sequence[np.ndarray], /) -> list[np.ndarray]:
        """Like `_native.Program.run`."""

    def detect_candidates(self, images: Sequence[_DeviceImage], min_logit: float, /) -> np.ndarray:
        """Return unordered rows (image index, y, x, channels...) for cells from `min_logit`."""

    def run_on_crops(
        self,
        images: Sequence[_DeviceImage],
        outlines: np.ndarray,
        height: int,
        widths: Sequence[int],
        channel_weights: Sequence[float],
        /,
    ) -> list[np.ndarray]:
        """Like `_native.Program.run_on_crops`."""
