"""The PyTorch `edge` networks as a backend, to evaluate them before lowering."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import nn

from abc_edge.graph.model import Graph
from abc_edge.graph.samplers import CropSampler
from abc_edge.image.device_array import Array
from abc_edge.nn.precision import to_input_tensor
from abc_edge.runtime.backends.base import Backend, DetectorOutput, HostSession, select_candidates


class TorchBackend(Backend):
    name = "torch"
    description = "PyTorch"

    def __init__(self, detector: nn.Module, recognizer: nn.Module, sampler: CropSampler) -> None:
        self.detector, self.recognizer, self.sampler = detector.eval(), recognizer.eval(), sampler

    def open_session(self, images: Sequence[Array]) -> AbstractContextManager[HostSession]:
        return nullcontext(_TorchSession(images, self))

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        """Modules hold dequantized floats, which do not correspond to the graph's tensors."""
        return {}


class _TorchSession(HostSession):
    def __init__(self, images: Sequence[Array], backend: TorchBackend) -> None:
        super().__init__(images)
        self._backend = backend

    @torch.no_grad()
    def detect(
        self, inputs: Sequence[np.ndarray], threshold: float
    ) -> list[DetectorOutput[np.ndarray]]:
        maps = (
            self._backend.detector(to_input_tensor(x[None]))[0].permute(1, 2, 0) for x in inputs
        )
        return [DetectorOutput([select_candidates(m.numpy(), threshold)], []) for m in maps]

    @torch.no_grad()
    def recognize(
        self,
        sources: Sequence[np.ndarray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        crops = self._backend.sampler.sample_each(sources, outlines, widths, source_indices)
        return [self._backend.recognizer(to_input_tensor(crop[None]))[0].numpy() for crop in crops]
