"""Mocks of the CUDA driver and TensorRT's runtime, on host memory and ONNX Runtime.

Work stays queued until the stream is synchronized, so a missing wait gives wrong results here too.
Every call must exist, with these arguments, in the real libraries.
"""

import ctypes
import inspect
import math
import pickle
import threading
from collections import Counter

import numpy as np
from cuda.bindings import driver

from abc_edge.errors import BackendError
from abc_edge.runtime.backends.onnx_runtime import create_session, run_session
from abc_edge.runtime.backends.tensorrt import cuda_driver as gpu
from abc_edge.runtime.backends.tensorrt import engines, library

trt = engines.trt


class Driver:
    def __init__(self):
        self.blocks, self.calls, self.queue, self.captured = {}, Counter(), [], None
        self.uploaded, self._depth = [], Counter()

    def __call__(self, name, *arguments):
        inspect.signature(getattr(driver, name)).bind(*arguments)
        thread = threading.get_ident()
        self._depth[thread] += {"cuCtxPushCurrent": 1, "cuCtxPopCurrent": -1}.get(name, 0)
        assert self._depth[thread] or name.startswith(("cuInit", "cuDevice", "cuCtxPop")), name
        self.calls[name] += 1
        return getattr(self, name, lambda *_: 1)(*arguments)

    def view_memory(self, address, shape, dtype):
        size = math.prod(shape) * np.dtype(dtype).itemsize
        return self.blocks[address][:size].view(dtype).reshape(shape)

    def enqueue(self, execute):
        (self.queue if self.captured is None else self.captured).append(execute)

    def cuDeviceGetName(self, *_):
        return b"Mock GPU\0  "

    def cuMemAlloc(self, size):
        block = np.full(size, 0xAB, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def cuMemFree(self, address):
        del self.blocks[address]

    def cuMemcpyDtoHAsync(self, target, source, size, _):
        def copy_memory():
            assert size <= min(len(self.blocks[target]), len(self.blocks[source]))
            ctypes.memmove(target, source, size)

        self.enqueue(copy_memory)

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.uploaded.append(size)
        self.cuMemcpyDtoHAsync(target, source, size, stream)

    def cuMemcpyDtoDAsync(self, target, source, size, _):
        def copy_memory():
            for address in (target, source):
                assert any(0 <= address - a <= len(b) - size for a, b in self.blocks.items())
            ctypes.memmove(target, source, size)

        self.enqueue(copy_memory)

    def cuMemcpy2DAsync(self, copy, _):
        source, target = int(copy.srcDevice), int(copy.dstDevice)

        def copy_rows():
            rows = self.view_memory(source, (copy.Height, copy.srcPitch), np.uint8)
            copied = self.view_memory(target, (copy.Height, copy.dstPitch), np.uint8)
            copied[:, : copy.WidthInBytes] = rows[:, : copy.WidthInBytes]

        self.enqueue(copy_rows)

    def cuStreamQuery(self, _):
        if self.queue:
            raise BackendError("CUDA's cuStreamQuery failed with CUDA_ERROR_NOT_READY")

    def cuStreamSynchronize(self, *_):
        while self.queue:
            self.queue.pop(0)()

    def cuStreamBeginCapture(self, *_):
        self.captured = []

    def cuStreamEndCapture(self, _):
        graph, self.captured = self.captured, None
        return graph

    def cuGraphInstantiate(self, graph, _):
        return graph

    def cuGraphLaunch(self, graph, _):
        self.queue += graph

    cuMemAllocHost, cuMemFreeHost, cuCtxSynchronize = cuMemAlloc, cuMemFree, cuStreamSynchronize


class Engine:
    def __init__(self, device, plan):
        self.name, onnx_bytes, self.profile = pickle.loads(plan)
        self.device, self.session = device, create_session(onnx_bytes, 1)
        self.tensors = {
            tensor.name: tensor for tensor in self.session.get_inputs() + self.session.get_outputs()
        }
        self.num_io_tensors = len(self.tensors)
        assert list(self.profile) == [tensor.name for tensor in self.session.get_inputs()]

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_dtype(self, name):
        return trt.DataType.__members__[self.tensors[name].type[7:-1].upper()]

    def create_execution_context(self, options):
        is_config = isinstance(options, RuntimeConfig)
        strategy = options._strategy if is_config else options
        assert strategy == trt.ExecutionContextAllocationStrategy.USER_MANAGED
        return Context(self, options if is_config else None)

    def create_runtime_config(self):
        assert library.IS_RTX
        return RuntimeConfig()


class RuntimeCache:
    def __init__(self):
        self._kernels = set()

    def serialize(self):
        return pickle.dumps(sorted(self._kernels))

    def deserialize(self, content):
        self._kernels = set(pickle.loads(content))
        return True


class RuntimeConfig:
    cuda_graph_strategy = trt.CudaGraphStrategy.DISABLED

    def set_execution_context_allocation_strategy(self, strategy):
        self._strategy = strategy

    def create_runtime_cache(self):
        return RuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True


class Context:
    def __init__(self, engine, config):
        self._config, self._profile = config, engines.split_profile(engine.profile)[0]
        self._engine, self._shapes, self._addresses, self._is_initialized = engine, {}, {}, False

    def _get_types(self, names):
        return [(self._shapes[n], trt.nptype(self._engine.get_tensor_dtype(n))) for n in names]

    def set_optimization_profile_async(self, index, stream):
        assert not self._shapes
        self._profile = engines.split_profile(self._engine.profile)[index]
        return True

    def set_input_shape(self, name, shape):
        minimum, _, maximum = self._profile[name]
        self._shapes[name] = shape
        return all(a <= n <= b for a, n, b in zip(minimum, shape, maximum, strict=True))

    def update_device_memory_size_for_shapes(self):
        engine = self._engine
        outputs = run_session(
            engine.session, *(np.zeros(*t) for t in self._get_types(engine.profile))
        )
        self._shapes |= {
            tensor.name: x.shape
            for tensor, x in zip(engine.session.get_outputs(), outputs, strict=True)
        }
        self._scratch_bytes = outputs[0].nbytes
        if library.ACTIVATION_RESIZE is None:
            self._scratch_bytes = 4 * max(math.prod(shapes[2]) for shapes in self._profile.values())
        return self._scratch_bytes

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_device_memory(self, address, size):
        assert size >= self._scratch_bytes
        self._scratch = address

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def execute_async_v3(self, stream):
        engine, device, scratch = self._engine, self._engine.device, self._scratch
        assert self._is_initialized or device.captured is None
        if self._config:
            device.calls[self._config.cuda_graph_strategy.name] += 1
            kernels, key = self._config._cache._kernels, repr(self._shapes)
            device.calls["compile_kernel"] += key not in kernels
            kernels.add(key)
        self._is_initialized, count = True, len(engine.profile)
        bindings = list(
            zip(
                map(self._addresses.get, engine.tensors),
                self._get_types(engine.tensors),
                strict=True,
            )
        )

        def execute():
            assert scratch in device.blocks
            device.calls[f"run {engine.name}"] += 1
            views = [device.view_memory(address, *tensor_type) for address, tensor_type in bindings]
            for view_memory, output in zip(
                views[count:], run_session(engine.session, *views[:count]), strict=True
            ):
                view_memory[...] = output

        device.enqueue(execute)
        return True


def install_mocks(monkeypatch):
    """Emulate TensorRT 10.10 or later. A test patches `library` for another edition."""
    monkeypatch.setattr(library, "IS_RTX", False)
    for mock, real in (
        (Engine, trt.ICudaEngine),
        (Context, trt.IExecutionContext),
        (RuntimeConfig, trt.IRuntimeConfig),
        (RuntimeCache, trt.IRuntimeCache),
    ):
        assert all(hasattr(real, name) for name in vars(mock) if not name.startswith("_"))
    device = Driver()

    class Runtime:
        def __init__(self, logger):
            self.deserialize_cuda_engine = lambda plan: Engine(device, plan)

    monkeypatch.setattr(gpu, "call_driver", device)
    monkeypatch.setattr(trt, "Runtime", Runtime)
    monkeypatch.setattr(engines, "build_engine", lambda *content: pickle.dumps(content))
    return device
