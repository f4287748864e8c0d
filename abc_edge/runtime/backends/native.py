"""The CPU executor of `native/`, on this machine's fastest kernel."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from abc_edge import _native
from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.errors import BackendError
from abc_edge.graph import nodes
from abc_edge.graph.model import DETECTOR, RECOGNIZER, Graph
from abc_edge.graph.samplers import ImageSampler
from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import (
    Backend,
    BackendOptions,
    DetectorOutput,
    HostSession,
    make_detector_output,
)
from abc_edge.runtime.backends.sparse_coordconv import GraphRunner, open_with_sparse_coordconv

KERNEL_VARIABLE = "ABC_EDGE_KERNEL"


def select_kernel() -> str:
    """Return the kernel that `ABC_EDGE_KERNEL` names, or else this processor's fastest."""
    supported = _native.list_kernels()
    kernel = os.environ.get(KERNEL_VARIABLE) or supported[0]
    if kernel not in supported:
        raise BackendError(
            f"{KERNEL_VARIABLE} names {kernel!r}, but this processor runs {', '.join(supported)}"
        )
    return kernel


def build_program(
    network: nodes.Network, input_type: nodes.TensorType, kernel: str, outputs: Sequence[int] = ()
) -> _native.Program:
    """Compile `network` for `kernel`. The program returns `outputs`, or else the last tensor."""
    instructions = compile_network(network, input_type, outputs)
    return _native.Program(kernel, encode_instructions(instructions))


def open_native(options: BackendOptions) -> Backend:
    pool = _native.ThreadPool(options.threads)

    def compile_graph(graph: Graph) -> GraphRunner:
        program = _build_graph(graph)
        return lambda x: program.run(pool, [x])[0]

    return open_with_sparse_coordconv(options, partial(NativeBackend, pool=pool), compile_graph)


def _build_graph(graph: Graph) -> _native.Program:
    return build_program(graph.network, graph.input_type, select_kernel(), graph.outputs)


class NativeBackend(Backend):
    name = "native"
    is_exact = True

    def __init__(self, options: BackendOptions, pool: _native.ThreadPool) -> None:
        self.description = f"native ({select_kernel()}, {options.describe_threads()})"
        self.model, self.pool = options.model, pool
        self.programs = {name: _build_graph(graph) for name, graph in self.model.graphs.items()}

    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[HostSession]:
        return nullcontext(_NativeSession(images, self))

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        graph = graph.expose_all_tensors()
        return dict(zip(graph.outputs, _build_graph(graph).run(self.pool, [x]), strict=True))


class _NativeSession(HostSession):
    def __init__(self, images: Sequence[Array], backend: NativeBackend) -> None:
        super().__init__(images)
        self._model, self._pool, self._programs = backend.model, backend.pool, backend.programs

    def detect(
        self, inputs: Sequence[np.ndarray], threshold: float
    ) -> list[DetectorOutput[np.ndarray]]:
        outputs = self._programs[DETECTOR].run(self._pool, inputs)
        count = len(outputs) // len(inputs)
        return [
            make_detector_output(self._model, outputs[start : start + count], threshold)
            for start in range(0, len(outputs), count)
        ]

    def recognize(
        self,
        sources: Sequence[np.ndarray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        program, sampler = self._programs[RECOGNIZER], self._model.sampler
        if isinstance(sampler, ImageSampler):
            # The executor fuses this sampler: each worker thread samples its own crops.
            height, weights = sampler.crop_height, sampler.node.channel_weights
            images = [sources[i] for i in sampler.locate_outlines(outlines, source_indices)[0]]
            outputs = program.run_on_crops(self._pool, images, outlines, height, widths, weights)
        else:
            crops = sampler.sample_each(sources, outlines, widths, source_indices)
            outputs = program.run(self._pool, crops)
        return [logits[0] for logits in outputs]
