"""The images of a call in GPU memory, and the engines that transform them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from abc_edge.graph.model import DETECTOR, Model
from abc_edge.image.device_array import Array, DeviceArray
from abc_edge.image.resizing import ResizePlan
from abc_edge.runtime.backends.batched import BatchedSession, add_batch_axis, remove_batch_axis
from abc_edge.runtime.backends.device_session import DeviceSession
from abc_edge.runtime.backends.tensorrt.cuda_driver import DeviceBuffer

if TYPE_CHECKING:
    from abc_edge.runtime.backends.tensorrt.backend import TensorRtBackend


class TensorRtSession(DeviceSession, BatchedSession[DeviceArray]):
    can_concatenate = True

    def __init__(self, images: Sequence[Array], model: Model, backend: "TensorRtBackend") -> None:
        self._backend = backend
        BatchedSession.__init__(self, model)
        DeviceSession.__init__(self, images)

    def run(self, graph_name: str, *inputs: Array) -> list[DeviceArray]:
        return self._backend.run(graph_name, *inputs)

    def upload(self, image: np.ndarray) -> DeviceArray:
        return self._backend.acquire_buffer("upload", image.nbytes).upload(image)

    def download(self, image: DeviceArray) -> np.ndarray:
        return self.download_all([image])[0]

    def download_all(self, arrays: Sequence[DeviceArray]) -> list[np.ndarray]:
        views = []
        for array in arrays:
            buffer = array.owner
            if not isinstance(buffer, DeviceBuffer):
                buffer = self._backend.acquire_buffer("download", array.nbytes)
            views.append(buffer.enqueue_download(array))
        self._backend.gpu.synchronize()
        return [view.copy() for view in views]

    def enqueue_wait(self, stream: int) -> None:
        self._backend.gpu.enqueue_wait(stream)

    def synchronize_all_streams(self) -> None:
        self._backend.gpu.synchronize_all_streams()

    def rotate(self, image: DeviceArray, quarter_turns: int) -> DeviceArray:
        rotated = add_batch_axis(image)
        for _ in range(quarter_turns):
            (rotated,) = self.run("rotate", rotated)
        return remove_batch_axis(rotated)

    def convert_nv12(self, frame: DeviceArray) -> DeviceArray:
        height, width, _ = frame.shape
        # An engine needs a contiguous, aligned input, and a decoder pads its rows.
        buffer = self._backend.acquire_buffer("nv12", height * width * 3 // 2)
        buffer.copy_rows(frame.address, frame.nv12_pitch, width)
        planes = DeviceArray(buffer.address, (3, height // 2, width // 2, 2), frame.dtype, buffer)
        return remove_batch_axis(self.run("nv12", planes)[0])

    def resize(self, image: DeviceArray, plan: ResizePlan) -> DeviceArray:
        coordinates = []
        for axis in (0, 1):
            start, length, size = plan.source[axis], plan.source[axis + 2], plan.size[axis]
            centers = np.clip((np.arange(size) + 0.5) * length / size - 0.5, 0, length - 1)
            padding = np.full(plan.padded_size[axis] - size, -1)
            coordinates.append(np.concatenate([start + centers, padding], dtype=np.float32))
        channel_order = np.array(image.channel_order, np.int32)
        (resized,) = self.run("resize", add_batch_axis(image), *coordinates, channel_order)
        return remove_batch_axis(resized)

    def concatenate(self, parts: Sequence[tuple[DeviceArray, int]], batch_size: int) -> DeviceArray:
        first, offset = parts[0][0], 0
        item_shape, item_bytes = first.shape[1:], first.nbytes // first.shape[0]
        buffer = self._backend.acquire_buffer(("batch", item_shape), batch_size * item_bytes)
        for batch, count in parts:
            buffer.copy_bytes(batch.address, count * item_bytes, offset)
            offset += count * item_bytes
        return DeviceArray(buffer.address, (batch_size, *item_shape), first.dtype, buffer)

    def get_detector_batch_limit(self, input_shape: tuple[int, ...]) -> int:
        return self._backend.engines[DETECTOR].get_batch_limit(input_shape)

    def round_batch_size(self, word_count: int) -> int:
        """Use powers of two, since each shape needs its own execution context and CUDA graph."""
        return 1 << (word_count - 1).bit_length()
