"""Timing of a pipeline's stages and of the native executor's layers."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from abc_edge import _native
from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.graph import nodes
from abc_edge.graph.model import DETECTOR, RECOGNIZER, Graph, Model
from abc_edge.image.device_array import Array
from abc_edge.image.resizing import ResizePlan
from abc_edge.runtime.backends.base import Backend, DetectorOutput, Session
from abc_edge.runtime.backends.native import select_kernel

_SECONDS_PER_GRAPH = 1.0


class TimedBackend(Backend):
    """Wraps a backend, and accumulates the time of its calls by stage.

    A GPU resizes asynchronously, so that time appears under "detect".
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.seconds = defaultdict[str, float](float)
        self.max_input_shape: tuple[int, ...] = ()

    @contextmanager
    def open_session(self, images: Sequence[Array]) -> Iterator[Session[Array]]:
        with self._backend.open_session(images) as session:
            yield _TimedSession(session, self)

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        return self._backend.probe(name, graph, x)

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        start_time = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start_time


class _TimedSession(Session[Array]):
    def __init__(self, session: Session[Array], backend: TimedBackend) -> None:
        self._session, self._backend, self.images = session, backend, session.images

    def resize(self, image: Array, plan: ResizePlan) -> Array:
        with self._backend.time_stage("resize"):
            return self._session.resize(image, plan)

    def rotate(self, image: Array, quarter_turns: int) -> Array:
        with self._backend.time_stage("resize"):
            return self._session.rotate(image, quarter_turns)

    def download(self, image: Array) -> np.ndarray:
        return self._session.download(image)

    def detect(self, inputs: Sequence[Array], threshold: float) -> list[DetectorOutput[Array]]:
        backend = self._backend
        backend.max_input_shape = max(backend.max_input_shape, inputs[0].shape, key=math.prod)
        with backend.time_stage("detect"):
            return self._session.detect(inputs, threshold)

    def recognize(
        self,
        sources: Sequence[Array],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        with self._backend.time_stage("read"):
            return self._session.recognize(sources, outlines, widths, source_indices)


def time_layers(model: Model, input_shape: tuple[int, ...], threads: int) -> dict[str, float]:
    """Return the median milliseconds of each native instruction, for one image and one crop."""
    pool, rng = _native.ThreadPool(threads), np.random.default_rng(0)
    crop_type = nodes.infer_types(model.recognizer, model.crop_type)[1]
    inputs = {
        DETECTOR: rng.integers(0, 256, input_shape).astype(model.input_type.dtype),
        RECOGNIZER: rng.integers(0, 256, crop_type.shape).astype(crop_type.dtype),
    }
    milliseconds: dict[str, float] = {}
    for graph_name, x in inputs.items():
        instructions = compile_network(*model.graphs[graph_name])
        program = _native.Program(select_kernel(), encode_instructions(instructions))
        runs, deadline = [], time.perf_counter() + _SECONDS_PER_GRAPH
        while time.perf_counter() < deadline:
            runs.append(program.time_instructions(pool, x))
        for instruction, seconds in zip(instructions, np.median(runs, 0).tolist(), strict=False):
            name = f"{graph_name} {instruction.name or instruction.kind}"
            milliseconds[name] = round(milliseconds.get(name, 0) + 1000 * seconds, 4)
    return milliseconds
