"""Wrappers of the CUDA driver API: a device, a stream, buffers and CUDA graphs."""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from cuda.bindings import driver

from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.image.device_array import DeviceArray


def call_driver(name: str, *arguments: Any) -> Any:
    """Call a driver function and return its first result. Raises BackendError on a failure."""
    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"CUDA's {name} failed with {status.name}")
    return results[0] if results else None


class Gpu:
    """The first visible device, in the primary context that the CUDA runtime also uses."""

    def __init__(self) -> None:
        try:
            call_driver("cuInit", 0)
            device = call_driver("cuDeviceGet", 0)
        except RuntimeError as error:
            raise MissingDependencyError(
                "there is no NVIDIA GPU here, or its driver does not load: use the native backend"
            ) from error
        self.name = call_driver("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        capability = "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_"
        self.architecture = "sm_" + "".join(
            str(
                call_driver(
                    "cuDeviceGetAttribute",
                    getattr(driver.CUdevice_attribute, capability + part),
                    device,
                )
            )
            for part in ("MAJOR", "MINOR")
        )
        self._context = call_driver("cuDevicePrimaryCtxRetain", device)
        with self.make_current():
            self.stream = call_driver(
                "cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING
            )
        self.free_with_owner(self, "cuStreamDestroy", self.stream)

    @contextmanager
    def make_current(self) -> Iterator[None]:
        """Push the context on the calling thread. Every driver call needs it."""
        with _push_context(self._context):
            yield

    def free_with_owner(self, owner: object, function: str, resource: Any) -> None:
        """Call the driver `function` on `resource` when `owner` is garbage collected."""
        weakref.finalize(owner, _free_resource, self._context, function, resource).atexit = False

    def synchronize(self) -> None:
        call_driver("cuStreamSynchronize", self.stream)

    def is_idle(self) -> bool:
        """Return whether all enqueued work is complete, without blocking."""
        try:
            call_driver("cuStreamQuery", self.stream)
        except BackendError:
            return False
        return True

    def synchronize_all_streams(self) -> None:
        call_driver("cuCtxSynchronize")

    def enqueue_wait(self, stream: int) -> None:
        """Order later work after that in the caller's `stream`, without blocking."""
        call_driver("cuEventRecord", self._event, driver.CUstream(stream))
        call_driver("cuStreamWaitEvent", self.stream, self._event, 0)

    @cached_property
    def _event(self) -> Any:
        event = call_driver("cuEventCreate", driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        self.free_with_owner(self, "cuEventDestroy", event)
        return event


@contextmanager
def _push_context(context: Any) -> Iterator[None]:
    call_driver("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        call_driver("cuCtxPopCurrent")


def _free_resource(context: Any, function: str, resource: Any) -> None:
    with _push_context(context):
        call_driver(function, resource)


class DeviceBuffer:
    """Device memory, with a pinned host buffer for copies in both directions."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self._gpu, self.size = gpu, max(size, 1)
        self.address = int(call_driver("cuMemAlloc", self.size))
        gpu.free_with_owner(self, "cuMemFree", self.address)

    @cached_property
    def _pinned(self) -> np.ndarray:
        address = int(call_driver("cuMemAllocHost", self.size))
        self._gpu.free_with_owner(self, "cuMemFreeHost", address)
        return np.ctypeslib.as_array((ctypes.c_uint8 * self.size).from_address(address))

    def upload(self, array: np.ndarray) -> DeviceArray:
        """Enqueue a copy of `array`. The stream must be synchronized before the next upload."""
        np.copyto(self._pinned.view(array.dtype).reshape(array.shape), array)
        call_driver(
            "cuMemcpyHtoDAsync", self.address, self._pinned.ctypes.data, self.size, self._gpu.stream
        )
        return DeviceArray(self.address, array.shape, array.dtype, self)

    def copy_bytes(self, address: int, size: int, offset: int) -> None:
        """Enqueue a copy of `size` bytes of device memory to `offset` in this buffer."""
        call_driver("cuMemcpyDtoDAsync", self.address + offset, address, size, self._gpu.stream)

    def copy_rows(self, address: int, pitch: int, row_bytes: int) -> None:
        """Enqueue a copy that fills this buffer with rows of device memory, `pitch` bytes apart."""
        copy = driver.CUDA_MEMCPY2D()
        copy.srcMemoryType = copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
        copy.srcDevice, copy.srcPitch = address, pitch
        copy.dstDevice, copy.dstPitch = self.address, row_bytes
        copy.WidthInBytes, copy.Height = row_bytes, self.size // row_bytes
        call_driver("cuMemcpy2DAsync", copy, self._gpu.stream)

    def enqueue_download(self, array: DeviceArray) -> np.ndarray:
        """Return a view that holds `array`, of this buffer's size, once the stream is complete."""
        call_driver(
            "cuMemcpyDtoHAsync",
            self._pinned.ctypes.data,
            array.address,
            self.size,
            self._gpu.stream,
        )
        return self._pinned.view(array.dtype).reshape(array.shape)


class CudaGraph:
    """The work that `enqueue` puts on the stream, captured for replay with one launch."""

    def __init__(self, gpu: Gpu, enqueue: Callable[[], object]) -> None:
        self._gpu = gpu
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call_driver("cuStreamBeginCapture", gpu.stream, mode)
        try:
            enqueue()
        finally:
            graph = call_driver("cuStreamEndCapture", gpu.stream)
            gpu.free_with_owner(self, "cuGraphDestroy", graph)
        self._executable = call_driver("cuGraphInstantiate", graph, 0)
        gpu.free_with_owner(self, "cuGraphExecDestroy", self._executable)

    def launch(self) -> None:
        call_driver("cuGraphLaunch", self._executable, self._gpu.stream)
