"""Evaluation of CoordConv only near the words, for backends whose features are in host memory.

CoordConv is two fifths of ABCNet v2's computation, and BezierAlign reads few of its cells. This
module removes such towers from a detector's graph, and runs them on windows around the outlines.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from abc_edge.bezier import to_polygon
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node
from abc_edge.graph.model import Graph, Model
from abc_edge.graph.samplers import CropSampler
from abc_edge.image.device_array import Array
from abc_edge.runtime.backends.base import (
    Backend,
    BackendOptions,
    DetectorOutput,
    HostSession,
    Session,
)

GraphRunner = Callable[[np.ndarray], np.ndarray]


class _Tower(NamedTuple):
    """The subgraph `features = level + layers(concatenate(level, coordinates))`."""

    level: int
    layers: nodes.Network

    @property
    def radius(self) -> int:
        """The radius of the receptive field, in cells."""
        return sum(node.padding for node in self.layers if isinstance(node, nodes.FloatConvolution))


def open_with_sparse_coordconv(
    options: BackendOptions,
    open_backend: Callable[[BackendOptions], Backend],
    compile_graph: Callable[[Graph], GraphRunner],
) -> Backend:
    """Open a backend. If every feature map ends in a CoordConv tower, evaluate those sparsely."""
    model = options.model
    towers = [tower for index in model.feature_maps if (tower := _find_tower(model, index))]
    if not towers or len(towers) < len(model.feature_maps):
        return open_backend(options)
    levels = tuple(tower.level for tower in towers)
    pruned_model = replace(
        model,
        detector=model.detector[: max(model.score_maps + levels)],
        recognizer=(model.recognizer[0].replace(sources=levels), *model.recognizer[1:]),
    )
    input_type = replace(model.crop_type, channels=model.crop_type.channels + 2)
    runners = [
        (tower.radius, compile_graph(Graph(tower.layers, input_type, (len(tower.layers),))))
        for tower in towers
    ]
    return _SparseBackend(open_backend(replace(options, model=pruned_model)), model, runners)


def _find_tower(model: Model, feature_index: int) -> _Tower | None:
    network = model.detector
    residual_sum = network[feature_index - 1]
    if not isinstance(residual_sum, nodes.Add) or residual_sum.weights != (1, 1):
        return None
    (level, index), layers = residual_sum.inputs, list[nodes.Node]()
    while index and _is_local(node := network[index - 1]):
        layers.insert(0, node)
        index = node.inputs[0]
    if not (layers and level and index and isinstance(node, nodes.Concatenate)):
        return None
    if node.inputs[0] != level or not isinstance(network[node.inputs[1] - 1], nodes.Coordinates):
        return None
    return _Tower(level, tuple(layer.replace(inputs=(i,)) for i, layer in enumerate(layers)))


def _is_local(node: nodes.Node) -> bool:
    if isinstance(node, nodes.FloatConvolution):
        return node.stride == (1, 1) and set(node.weights.shape[1:3]) == {2 * node.padding + 1}
    return isinstance(node, nodes.Activation)


class _SparseBackend(Backend):
    def __init__(
        self, backend: Backend, model: Model, runners: list[tuple[int, GraphRunner]]
    ) -> None:
        self._backend, self._sampler, self._runners = backend, model.sampler, runners
        self.name, self.description = backend.name, backend.description

    @contextmanager
    def open_session(self, images: Sequence[Array]) -> Iterator[HostSession]:
        with self._backend.open_session(images) as session:
            yield _SparseSession(session, self._sampler, self._runners)

    def probe(self, name: str, graph: Graph, x: np.ndarray) -> dict[int, np.ndarray]:
        return self._backend.probe(name, graph, x)


class _SparseSession(HostSession):
    def __init__(
        self,
        session: Session[np.ndarray],
        sampler: CropSampler,
        runners: list[tuple[int, GraphRunner]],
    ) -> None:
        super().__init__(session.images)
        self._session, self._sampler, self._runners = session, sampler, runners

    def detect(
        self, inputs: Sequence[np.ndarray], threshold: float
    ) -> list[DetectorOutput[np.ndarray]]:
        return self._session.detect(inputs, threshold)

    def recognize(
        self,
        sources: Sequence[np.ndarray],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        indices, cells = self._sampler.locate_outlines(outlines, source_indices)
        features = [
            apply_tower_near(level, cells[np.equal(indices, i)], *self._runners[i])
            for i, level in enumerate(sources)
        ]
        return self._session.recognize(features, outlines, widths, source_indices)


def apply_tower_near(
    level: np.ndarray, outlines: np.ndarray, radius: int, tower: GraphRunner
) -> np.ndarray:
    """Return `level + tower(level and its coordinates)`, valid only where `outlines` are sampled.

    `level` is float32 (rows, columns, channels), and `outlines` are in its cells. The other cells
    are zero pages that are never written, so they take no physical memory.
    """
    features, size = np.zeros(level.shape, np.float32), np.array(level.shape[1::-1])
    mask = np.zeros(level.shape[:2], np.uint8)
    polygons = np.clip(to_polygon(outlines, 129), 0, size)
    # A bilinear sample reads the cells on both sides of it.
    for low, high in zip(polygons.min(1) - 1.5, polygons.max(1) + 2.5, strict=True):
        left, top = np.maximum(low - radius, 0).astype(int)
        right, bottom = (high + radius).astype(int)
        mask[top:bottom, left:right] = 1
    boxes = cv2.connectedComponentsWithStats(mask)[2][1:, :4]
    if boxes[:, 2:].prod(1).sum() > size.prod():
        boxes = np.array([[0, 0, *size]])
    coordinates = evaluate_node(nodes.Coordinates("", (0,)), level)
    for left, top, width, height in boxes.tolist():
        window = np.s_[top : top + height, left : left + width]
        result = level[window] + tower(np.dstack([level[window], coordinates[window]]))
        # Within `radius` of an inner edge the tower read padding. Another window may cover that.
        x0, y0 = radius * (left > 0), radius * (top > 0)
        x1 = width - radius * (left + width < size[0])
        y1 = height - radius * (top + height < size[1])
        features[window][y0:y1, x0:x1] = result[y0:y1, x0:x1]
    return features
