"""An engine at fixed input shapes, with its output buffers and its CUDA graph."""

import logging
import math
from collections.abc import Sequence
from operator import le
from pathlib import Path
from typing import Any

import numpy as np

from abc_edge.compiler.onnx.profiles import Profile
from abc_edge.errors import BackendError
from abc_edge.image.device_array import DeviceArray
from abc_edge.runtime.backends.tensorrt import library
from abc_edge.runtime.backends.tensorrt.cuda_driver import CudaGraph, DeviceBuffer, Gpu
from abc_edge.runtime.backends.tensorrt.engines import LOGGER, split_profile
from abc_edge.runtime.backends.tensorrt.library import trt
from abc_edge.runtime.backends.tensorrt.runtime_cache import create_runtime_config

Shapes = dict[str, tuple[int, ...]]


class LoadedEngine:
    """A deserialized engine, with what its execution contexts are created from."""

    def __init__(self, name: str, gpu: Gpu, engine: Any, profile: Profile, path: Path) -> None:
        self._name, self.gpu, self.handle = name, gpu, engine
        self.input_names, self._profiles = list(profile), split_profile(profile)
        # Contexts share one scratch buffer. By default each allocates for the profile's maximum.
        self._context_options = (
            create_runtime_config(self, gpu, engine, path.with_suffix(".kernels"))
            if library.IS_RTX
            else trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )

    def get_batch_limit(self, item_shape: tuple[int, ...]) -> int:
        """Return the largest batch of `item_shape` for the engine's only input, or else 1."""
        maxima = (maximum for profile in self._profiles for *_, maximum in profile.values())
        return max((n for n, *sides in maxima if all(map(le, item_shape, sides))), default=1)

    def _select_profile(self, shapes: Shapes) -> int:
        for index, profile in enumerate(self._profiles):
            if all(all(map(le, shape, profile[name][2])) for name, shape in shapes.items()):
                return index
        maxima = " or ".join(str([shape for *_, shape in p.values()]) for p in self._profiles)
        raise BackendError(
            f"tensorrt's {self._name} takes up to {maxima}, got {list(shapes.values())}: "
            "lower the size"
        )

    def create_context(self, shapes: Shapes) -> Any:
        """Return TensorRT's context for the input `shapes`. Raises BackendError on a failure."""
        profile_index = self._select_profile(shapes)
        context, stream = (
            self.handle.create_execution_context(self._context_options),
            self.gpu.stream,
        )
        if (
            context is None
            or (
                profile_index
                and not context.set_optimization_profile_async(profile_index, int(stream))
            )
            or not all(context.set_input_shape(name, shape) for name, shape in shapes.items())
        ):
            raise BackendError(f"TensorRT cannot take {list(shapes.values())}: {LOGGER.last_error}")
        return context


class EngineContext:
    """Each set of shapes needs its own context, because a shape change invalidates a graph."""

    def __init__(self, loaded_engine: LoadedEngine, shapes: Shapes) -> None:
        gpu, engine = loaded_engine.gpu, loaded_engine.handle
        self._gpu, self._context = gpu, loaded_engine.create_context(shapes)
        self._engine = loaded_engine  # It must outlive the context.
        self.scratch_bytes = self._context.update_device_memory_size_for_shapes()
        tensor_names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        # Outputs are numbered, and an engine need not list them in order.
        self._names = [*shapes, *sorted(set(tensor_names) - set(shapes), key=lambda n: (len(n), n))]
        self.outputs = []
        for name in self._names[len(shapes) :]:
            shape = tuple(self._context.get_tensor_shape(name))
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            memory = DeviceBuffer(gpu, math.prod(shape) * dtype.itemsize)
            self.outputs.append(DeviceArray(memory.address, shape, dtype, memory))
        self.size = sum(output.nbytes for output in self.outputs)
        self._addresses: list[int] = []
        self._cuda_graph: CudaGraph | None = None
        # TensorRT for RTX captures its own graphs. One of ours would keep its fallback kernels.
        self._is_capturable = not library.IS_RTX

    def run(self, inputs: Sequence[DeviceArray], scratch: DeviceBuffer) -> None:
        """Enqueue the engine. The second run at the same addresses is captured as a graph."""
        addresses = [array.address for array in (*inputs, *self.outputs)] + [scratch.address]
        if addresses != self._addresses:
            self._addresses, self._cuda_graph = addresses, None
            self._context.set_device_memory(scratch.address, scratch.size)
            for name, address in zip(self._names, addresses, strict=False):
                self._context.set_tensor_address(name, address)
        elif self._is_capturable and not self._cuda_graph:
            try:
                self._cuda_graph = CudaGraph(self._gpu, self._enqueue)
            except BackendError as error:
                # Capture can fail for a loop, such as an LSTM's. Plain enqueueing is equivalent.
                logging.getLogger("abc_edge").info("an engine runs without a CUDA graph: %s", error)
                self._is_capturable = False
        (self._cuda_graph.launch if self._cuda_graph else self._enqueue)()

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(int(self._gpu.stream)):
            raise BackendError(f"TensorRT failed to run an engine: {LOGGER.last_error}")
