"""Resizing, both networks and BezierAlign as TensorRT engines."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from abc_edge.compiler.onnx import build_onnx_graphs, list_graph_names
from abc_edge.compiler.onnx.network import expose_intermediate_tensors
from abc_edge.compiler.onnx.profiles import MAX_IMAGE_SIDE, Profile, make_profile
from abc_edge.errors import ImageError
from abc_edge.graph.model import Graph
from abc_edge.image.device_array import Array, DeviceArray
from abc_edge.runtime.backends.base import Backend, BackendOptions
from abc_edge.runtime.backends.registry import FP16_BASELINE
from abc_edge.runtime.backends.tensorrt import engines
from abc_edge.runtime.backends.tensorrt.cuda_driver import DeviceBuffer, Gpu
from abc_edge.runtime.backends.tensorrt.execution import EngineContext, LoadedEngine
from abc_edge.runtime.backends.tensorrt.half_precision import convert_to_fp16
from abc_edge.runtime.backends.tensorrt.resources import ResourceCache
from abc_edge.runtime.backends.tensorrt.session import TensorRtSession


class TensorRtBackend(Backend):
    name = "tensorrt"
    has_exclusive_sessions = True

    def __init__(self, options: BackendOptions) -> None:
        self._model, self._artifact = options.model, options.get_artifact("tensorrt")
        self.gpu, self._lock, self._resources = Gpu(), threading.Lock(), ResourceCache()
        self.description = f"{self.name} ({engines.trt.__version__}, {self.gpu.name})"
        self.engines: dict[str, LoadedEngine] = {}
        with self.gpu.make_current():
            self._runtime = engines.trt.Runtime(engines.LOGGER)
            self._scratch = DeviceBuffer(self.gpu, 1)
        for name in list_graph_names(self._model, "tensorrt"):
            profile = make_profile(self._model, name)
            self._add_engine(name, self._load_onnx(name), profile, options.allow_build)

    @contextmanager
    def open_session(self, images: Sequence[Array]) -> Iterator[TensorRtSession]:
        for height, width, *_ in (image.shape for image in images):
            if max(height, width) > MAX_IMAGE_SIDE:
                raise ImageError(
                    f"tensorrt takes sides up to {MAX_IMAGE_SIDE:,} pixels, got {width}x{height}"
                )
        with self._lock, self.gpu.make_current():
            self._resources.begin_session()
            try:
                yield TensorRtSession(images, self._model, self)
            finally:
                if not self.gpu.is_idle():
                    self.gpu.synchronize()

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        onnx_bytes, indices = expose_intermediate_tensors(self._load_onnx(name))
        if not indices:
            return {}
        self._add_engine(f"{name}-probe", onnx_bytes, {"input": [[1, *x.shape]] * 3}, True)
        with self.open_session([]) as session:
            outputs = map(session.download, self.run(f"{name}-probe", x[None]))
            return {index: batch[0] for index, batch in zip(indices, outputs, strict=True)}

    def run(self, graph_name: str, *inputs: Array) -> list[DeviceArray]:
        """Enqueue an engine. The outputs are valid until the session ends."""
        engine = self.engines[graph_name]
        shapes = dict(zip(engine.input_names, (array.shape for array in inputs), strict=True))
        key = graph_name, *shapes.values()
        context = self._resources.acquire(key, partial(EngineContext, engine, shapes))
        if context.scratch_bytes > self._scratch.size:
            self.gpu.synchronize()
            self._scratch = DeviceBuffer(self.gpu, context.scratch_bytes)
        arrays = [
            self.acquire_buffer(key, x.nbytes).upload(x) if isinstance(x, np.ndarray) else x
            for x in inputs
        ]
        context.run(arrays, self._scratch)
        return context.outputs

    def acquire_buffer(self, key: Hashable, size: int) -> DeviceBuffer:
        """Return a buffer of `size` bytes that is reserved until the session ends."""
        return self._resources.acquire((key, size), partial(DeviceBuffer, self.gpu, size))

    def _load_onnx(self, name: str) -> bytes:
        # An artifact of an earlier release lacks the graphs that were added since.
        if self._artifact and f"{name}.onnx" in self._artifact.manifest.files:
            return self._artifact.get_file(f"{name}.onnx").read_bytes()
        return build_onnx_graphs(self._model, "tensorrt", [name])[name].SerializeToString()

    def _add_engine(
        self, name: str, onnx_bytes: bytes, profile: Profile, allow_build: bool
    ) -> None:
        gpu_name = f"{self.gpu.name} {self.gpu.architecture}"
        deserialize = self._runtime.deserialize_cuda_engine
        with self.gpu.make_current():
            engine = engines.load_or_build_engine(
                name, onnx_bytes, profile, gpu_name, deserialize, allow_build
            )
            path = engines.get_engine_path(name, onnx_bytes, profile, gpu_name)
            self.engines[name] = LoadedEngine(name, self.gpu, engine, profile, path)


class Fp16Backend(TensorRtBackend):
    """The same networks in FP16, without quantization. It is the baseline of benchmarks."""

    name = FP16_BASELINE

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        """Unrounded activations cannot be compared with the reference's."""
        return {}

    def _load_onnx(self, name: str) -> bytes:
        onnx_bytes = super()._load_onnx(name)
        return convert_to_fp16(onnx_bytes) if name in self._model.graphs else onnx_bytes
