"""A model's ONNX graphs, or an ONNX artifact, on ONNX Runtime's CPU provider."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import onnxruntime

from abc_edge.compiler.onnx import OnnxTarget, build_onnx_graphs, list_graph_names
from abc_edge.compiler.onnx.network import expose_intermediate_tensors, to_onnx
from abc_edge.errors import ModelError
from abc_edge.graph.model import Graph
from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import Backend, BackendOptions, HostSession
from abc_edge.runtime.backends.batched import BatchedSession
from abc_edge.runtime.backends.sparse_coordconv import GraphRunner, open_with_sparse_coordconv

_LOG_FATAL_ONLY = 4


def open_onnx_runtime(options: BackendOptions) -> Backend:
    def compile_graph(graph: Graph) -> GraphRunner:
        session = create_session(to_onnx(*graph).SerializeToString(), options.threads)
        return lambda x: run_session(session, x[None])[0][0]

    if options.get_artifact("onnx"):
        return OnnxRuntimeBackend(options)
    return open_with_sparse_coordconv(options, OnnxRuntimeBackend, compile_graph)


def create_session(onnx_bytes: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_FATAL_ONLY
    # Each graph has its own thread pool, which would spin while another graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory pattern would be cached for every input size, without a bound.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(onnx_bytes, options, ["CPUExecutionProvider"])


def run_session(session: onnxruntime.InferenceSession, *inputs: np.ndarray) -> list[np.ndarray]:
    """Run `session` on `inputs`, which are in the graph's order."""
    names = (argument.name for argument in session.get_inputs())
    return session.run(None, dict(zip(names, inputs, strict=True)))


class OnnxRuntimeBackend(Backend):
    """Runs all graphs of an artifact. Without one, crops come from the faster native sampler."""

    name = "onnxruntime"

    def __init__(self, options: BackendOptions, target: OnnxTarget = "onnx") -> None:
        self.description = f"onnxruntime (CPU, {options.describe_threads()})"
        self.model, self.artifact = options.model, options.get_artifact(target)
        self.sessions: dict[str, onnxruntime.InferenceSession] = {}
        if self.artifact is None:
            for name, graph in build_onnx_graphs(self.model, target, self.model.graphs).items():
                self.sessions[name] = create_session(graph.SerializeToString(), options.threads)
            return
        for name in list_graph_names(self.model, target):
            path = self.artifact.get_file(f"{name}.onnx")
            try:
                self.sessions[name] = create_session(path.read_bytes(), options.threads)
            except Exception as error:  # ONNX Runtime's exceptions have no common base class.
                raise ModelError(f"{path}: damaged ({error}); {self.artifact.remedy}") from error

    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[HostSession]:
        return nullcontext(_OnnxRuntimeSession(images, self))

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        if self.artifact:
            onnx_bytes = self.artifact.get_file(f"{name}.onnx").read_bytes()
        else:
            onnx_bytes = to_onnx(*graph).SerializeToString()
        probe_bytes, indices = expose_intermediate_tensors(onnx_bytes)
        outputs = run_session(create_session(probe_bytes, 1), x[None]) if indices else []
        return {index: batch[0] for index, batch in zip(indices, outputs, strict=True)}


class _OnnxRuntimeSession(HostSession, BatchedSession[np.ndarray]):
    def __init__(self, images: Sequence[Array], backend: OnnxRuntimeBackend) -> None:
        HostSession.__init__(self, images)
        BatchedSession.__init__(self, backend.model)
        self._backend = backend

    def run(self, graph_name: str, *inputs: np.ndarray) -> list[np.ndarray]:
        return run_session(self._backend.sessions[graph_name], *inputs)

    def align(self, source: np.ndarray, outlines: np.ndarray, width: int) -> np.ndarray:
        if self._backend.artifact:
            return super().align(source, outlines, width)
        return self.model.sampler.sample(source, outlines, width)
