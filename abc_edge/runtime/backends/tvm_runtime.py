"""A TVM artifact's library, on TVM's runtime. TVM's compiler is never loaded."""

import ctypes
import platform
import tempfile
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tvm_ffi

from abc_edge.errors import BackendError, MissingDependencyError
from abc_edge.graph.model import Graph, Model
from abc_edge.image.device_array import Array
from abc_edge.runtime.artifacts import TVM_LIBRARY_FILE, hash_file
from abc_edge.runtime.backends.base import Backend, BackendOptions, HostSession
from abc_edge.runtime.backends.batched import BatchedSession
from abc_edge.utils.gpu import has_gpu

# The pooled allocator would cache a block for every input size, without a bound.
_CPU_DEVICE, _NAIVE_ALLOCATOR = 1, 1

if (_tvm := find_spec("tvm")) is None or _tvm.origin is None:
    raise ModuleNotFoundError(name="tvm")
ctypes.CDLL(str(Path(_tvm.origin).parent / "lib" / "libtvm_runtime.so"), ctypes.RTLD_GLOBAL)


class Library:
    """A compiled Relax module in TVM's virtual machine."""

    def __init__(self, path: Path, threads: int) -> None:
        # The dynamic loader caches libraries by path, and would ignore a new export to `path`.
        with tempfile.TemporaryDirectory() as directory:
            link = Path(directory, f"{hash_file(path)}.so")
            link.symlink_to(path.resolve())
            module = tvm_ffi.load_module(str(link))
        module.get_function("abc_edge_set_threads", query_imports=True)(threads)
        self._virtual_machine, self._lock = module["vm_load_executable"](), threading.Lock()
        self._virtual_machine["vm_initialization"](_CPU_DEVICE, 0, _NAIVE_ALLOCATOR)

    def call(self, function_name: str, *inputs: np.ndarray | tvm_ffi.Shape) -> list[np.ndarray]:
        arguments = [
            tvm_ffi.from_dlpack(_make_dlpack_compatible(x)) if isinstance(x, np.ndarray) else x
            for x in inputs
        ]
        with self._lock:
            outputs = self._virtual_machine[function_name](*arguments)
            return [np.from_dlpack(output) for output in outputs]


def _make_dlpack_compatible(array: np.ndarray) -> np.ndarray:
    return np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"])


class TvmBackend(Backend):
    name = "tvm"
    is_exact = True

    def __init__(self, options: BackendOptions) -> None:
        artifact = options.get_artifact("tvm")
        if artifact is None:
            raise BackendError(
                "the tvm backend runs an artifact: make one with abc-edge export --to tvm"
            )
        host = {"machine": platform.machine(), "tvm": version("apache-tvm")}
        for key, actual in host.items():
            if (expected := artifact.manifest.built_for.get(key)) != actual:
                raise BackendError(
                    f"the artifact is for {key} {expected}, not {actual}: {artifact.remedy}"
                )
        if artifact.manifest.built_for.get("device") == "cuda" and not has_gpu():
            raise MissingDependencyError(
                f"{artifact.directory} was built for CUDA, and there is no GPU here"
            )
        self.description = f"tvm ({host['tvm']}, {options.describe_threads()})"
        self._model = options.model
        path = artifact.get_file(TVM_LIBRARY_FILE, verify_hash=True)
        self._library = Library(path, options.threads)

    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[HostSession]:
        return nullcontext(_TvmSession(images, self._model, self._library))

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        """A compiled library exposes no intermediate tensor. Only its outputs are compared."""
        return {}


class _TvmSession(HostSession, BatchedSession[np.ndarray]):
    def __init__(self, images: Sequence[Array], model: Model, library: Library) -> None:
        HostSession.__init__(self, images)
        BatchedSession.__init__(self, model)
        # Otherwise each batch would copy a read-only or strided image again.
        self.images = [_make_dlpack_compatible(image) for image in self.images]
        self._library = library

    def run(self, graph_name: str, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._library.call(graph_name, *inputs)

    def align(self, source: np.ndarray, outlines: np.ndarray, width: int) -> np.ndarray:
        size = [] if self.model.sampler.reads_features else [tvm_ffi.Shape([width])]
        return self._library.call("align", source[None], outlines, *size)[0]
