"""4-bit and binary networks on tensor cores. The kernels are in `native/cuda/`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np

from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.graph import nodes
from abc_edge.graph.model import DETECTOR, RECOGNIZER, Graph
from abc_edge.graph.samplers import ImageSampler
from abc_edge.image.device_array import Array, DeviceArray
from abc_edge.image.resizing import PADDING_VALUE, ResizePlan
from abc_edge.runtime.backends.base import (
    Backend,
    BackendOptions,
    Candidates,
    DetectorOutput,
    compute_min_logit,
)
from abc_edge.runtime.backends.device_session import DeviceSession

if not find_spec("abc_edge._cuda"):
    raise MissingDependencyError(
        "the cuda backend was not built: with the nvcc of CUDA 12 or later on the PATH, "
        "run pip install --force-reinstall --no-deps ."
    )
from abc_edge import _cuda


def open_device() -> _cuda.Device:
    try:
        return _cuda.Device(False)
    except RuntimeError as error:
        raise MissingDependencyError(
            f"there is no usable NVIDIA GPU here ({error}): use the native backend"
        ) from error


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except BackendError:
        raise
    except RuntimeError as error:
        raise BackendError(f"the cuda backend failed: {error}") from error


def build_network(
    device: _cuda.Device,
    network: nodes.Network,
    input_type: nodes.TensorType,
    outputs: Sequence[int] = (),
) -> _cuda.Network:
    """Compile `network` for `device`. It returns `outputs`, or else the last tensor."""
    instructions = compile_network(network, input_type, outputs)
    with _translate_errors():
        return _cuda.Network(device, encode_instructions(instructions))


class CudaBackend(Backend):
    name = "cuda"
    is_exact = has_exclusive_sessions = True

    def __init__(self, options: BackendOptions) -> None:
        sampler = options.model.sampler
        if not isinstance(sampler, ImageSampler):
            raise MissingDependencyError(
                "the cuda backend has no kernel that samples feature maps: "
                "for an imported model, use tensorrt"
            )
        self.sampler, self.device, self._lock = sampler, open_device(), threading.Lock()
        self.description = f"cuda ({self.device.get_name()})"
        self.networks = {
            name: build_network(self.device, *graph) for name, graph in options.model.graphs.items()
        }

    @contextmanager
    def open_session(self, images: Sequence[Array]) -> Iterator[DeviceSession]:
        with self._lock, _translate_errors():
            self.device.begin_session()
            yield _CudaSession(images, self)

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        graph = graph.expose_all_tensors()
        with self._lock, _translate_errors():
            outputs = build_network(self.device, *graph).run([x])
        return dict(zip(graph.outputs, outputs, strict=True))


class _CudaSession(DeviceSession):
    def __init__(self, images: Sequence[Array], backend: CudaBackend) -> None:
        self._device, self._networks = backend.device, backend.networks
        self._sampler = backend.sampler
        super().__init__(images)

    def upload(self, image: np.ndarray) -> DeviceArray:
        return DeviceArray(self._device.upload(image), image.shape, image.dtype, self._device)

    def download(self, image: DeviceArray) -> np.ndarray:
        return self._device.download(_to_view(image))

    def enqueue_wait(self, stream: int) -> None:
        self._device.enqueue_wait(stream)

    def synchronize_all_streams(self) -> None:
        self._device.synchronize()

    def rotate(self, image: DeviceArray, quarter_turns: int) -> DeviceArray:
        address = self._device.rotate(_to_view(image), quarter_turns)
        sides = image.shape[1::-1] if quarter_turns % 2 else image.shape[:2]
        return DeviceArray(address, (*sides, 3), image.dtype, self._device)

    def convert_nv12(self, frame: DeviceArray) -> DeviceArray:
        address = self._device.convert_nv12(_to_view(frame), frame.nv12_pitch)
        return DeviceArray(address, frame.shape, frame.dtype, self._device)

    def resize(self, image: DeviceArray, plan: ResizePlan) -> DeviceArray:
        address = self._device.resize(_to_view(image), *plan, image.channel_order, PADDING_VALUE)
        return DeviceArray(address, (*plan.padded_size[::-1], 3), image.dtype, self._device)

    def detect(
        self, inputs: Sequence[DeviceArray], threshold: float
    ) -> list[DetectorOutput[DeviceArray]]:
        views = [_to_view(image) for image in inputs]
        # Each row is (input index, y, x, predictions...), in the order of an atomic counter.
        rows = self._networks[DETECTOR].detect_candidates(views, compute_min_logit(threshold))
        rows = rows[np.lexsort(rows[:, 2::-1].T)]
        return [
            DetectorOutput([Candidates(group[:, 2:0:-1].astype(int), group[:, 3:])], [])
            for group in np.split(rows, np.searchsorted(rows[:, 0], range(1, len(inputs))))
        ]

    def recognize(
        self,
        sources: Sequence[DeviceArray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        height, weights = self._sampler.crop_height, self._sampler.node.channel_weights
        views = [_to_view(image) for image in sources]
        images = [views[i] for i in self._sampler.locate_outlines(outlines, source_indices)[0]]
        outputs = self._networks[RECOGNIZER].run_on_crops(images, outlines, height, widths, weights)
        return [logits[0] for logits in outputs]


def _to_view(image: DeviceArray) -> tuple[int, int, int]:
    return image.address, image.shape[0], image.shape[1]
