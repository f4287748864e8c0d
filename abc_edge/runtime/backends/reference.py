"""The NumPy interpreter as a backend. It is slow, and defines the expected results."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from abc_edge.graph.interpreter import run_network
from abc_edge.graph.model import DETECTOR, Graph, Model
from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import (
    Backend,
    BackendOptions,
    DetectorOutput,
    HostSession,
    make_detector_output,
)


class ReferenceBackend(Backend):
    name = "reference"
    description = "reference (NumPy)"
    is_exact = True

    def __init__(self, options: BackendOptions) -> None:
        self._model = options.model

    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[HostSession]:
        return nullcontext(_ReferenceSession(images, self._model))

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        tensors = run_network(graph.network, x)
        return {index: tensors[index] for index in graph.expose_all_tensors().outputs}


class _ReferenceSession(HostSession):
    def __init__(self, images: Sequence[Array], model: Model) -> None:
        super().__init__(images)
        self._model = model

    def detect(
        self, inputs: Sequence[np.ndarray], threshold: float
    ) -> list[DetectorOutput[np.ndarray]]:
        graph = self._model.graphs[DETECTOR]
        return [
            make_detector_output(self._model, [tensors[i] for i in graph.outputs], threshold)
            for tensors in (run_network(graph.network, x) for x in inputs)
        ]

    def recognize(
        self,
        sources: Sequence[np.ndarray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        sampler = self._model.sampler
        located = zip(*sampler.locate_outlines(outlines, source_indices), widths, strict=True)
        crops = (
            sampler.sample_reference(sources[index], outline, width)
            for index, outline, width in located
        )
        return [run_network(self._model.recognizer, crop)[-1][0] for crop in crops]
