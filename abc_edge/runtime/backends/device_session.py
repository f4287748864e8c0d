"""The session logic that GPU backends share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from abc_edge.image.device_array import BGR_ORDER, Array, DeviceArray
from abc_edge.image.resizing import plan_padding
from abc_edge.runtime.backends.base import Session


class DeviceSession(Session[DeviceArray]):
    """A session whose arrays are in GPU memory. Each host image needs one host-to-device copy."""

    def __init__(self, images: Sequence[Array]) -> None:
        streams = {image.stream for image in images if isinstance(image, DeviceArray)}
        # PyTorch names no stream for its arrays, although writes to them may be pending.
        if None in streams:
            self.synchronize_all_streams()
        for stream in filter(None, streams):
            self.enqueue_wait(stream)
        self.images = [self._move_to_device(image) for image in images]

    @abstractmethod
    def upload(self, image: np.ndarray) -> DeviceArray:
        """Copy an image to the device."""

    @abstractmethod
    def enqueue_wait(self, stream: int) -> None:
        """Order later work after that in the caller's `stream`, without blocking."""

    @abstractmethod
    def synchronize_all_streams(self) -> None:
        """Block until all pending work on the device is complete."""

    @abstractmethod
    def convert_nv12(self, frame: DeviceArray) -> DeviceArray:
        """Convert a caller's NV12 frame to BGR."""

    def _move_to_device(self, image: Array) -> DeviceArray:
        if isinstance(image, np.ndarray):
            return self.upload(image)
        if image.nv12_pitch:
            return self.convert_nv12(image)
        if image.channel_order == BGR_ORDER:
            return image
        # Resizing also reorders the channels.
        return self.resize(image, plan_padding(image.shape[1], image.shape[0]))
