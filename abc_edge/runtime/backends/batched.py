"""The session logic of targets that have one function per exported graph, with a batch axis."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby, islice
from typing import Any, cast

import numpy as np

from abc_edge.graph.config import MAX_BATCH_SIZE
from abc_edge.graph.model import DETECTOR, RECOGNIZER, Model
from abc_edge.image.device_array import ArrayT
from abc_edge.runtime.backends.base import DetectorOutput, Session, select_candidates


class BatchedSession(Session[ArrayT]):
    """A subclass supplies `run`. The defaults of the other hooks follow the ONNX graphs."""

    can_concatenate = False
    """Whether the session has `concatenate`, so that several images share a run of a network."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._pyramids: dict[int, tuple[ArrayT, list[ArrayT]]] = {}

    @abstractmethod
    def run(self, graph_name: str, *inputs: ArrayT | np.ndarray) -> list[ArrayT]:
        """Run an exported graph. Its outputs stay on the device."""

    def download_all(self, arrays: Sequence[ArrayT]) -> list[np.ndarray]:
        """Return `arrays` in host memory. A device overrides this, to wait only once."""
        return [self.download(array) for array in arrays]

    def round_batch_size(self, word_count: int) -> int:
        """Return the batch size in which to run `word_count` crops."""
        return word_count

    def get_detector_batch_limit(self, input_shape: tuple[int, ...]) -> int:
        """Return the most inputs of `input_shape` that one run of the detector takes."""
        return 1

    def concatenate(self, parts: Sequence[tuple[ArrayT, int]], batch_size: int) -> ArrayT:
        """Join the first `count` items of each (batch, count). Any further items are undefined."""
        raise NotImplementedError

    def align(self, source: ArrayT, outlines: np.ndarray, width: int) -> ArrayT:
        """Return crops (words, height, width, channels). `outlines` are in cells of `source`."""
        points = outlines.astype(np.float32)
        if self.model.sampler.reads_features:
            return self.run("align", add_batch_axis(source), points)[0]
        if id(source) not in self._pyramids:
            # The entry references `source`, so that no other array can reuse its id.
            self._pyramids[id(source)] = source, self.run("pyramid", add_batch_axis(source))
        positions = (np.arange(2 * width, dtype=np.float32) + 0.5) / (2 * width)
        return self.run("align", *self._pyramids[id(source)][1], points, positions)[0]

    def detect(self, inputs: Sequence[ArrayT], threshold: float) -> list[DetectorOutput[ArrayT]]:
        batches = _group_indices([x.shape for x in inputs], self.get_detector_batch_limit)
        results = [
            self.run(
                DETECTOR,
                self._join_batches([(add_batch_axis(inputs[i]), 1) for i in batch], len(batch)),
            )
            for batch in batches
        ]
        count = len(self.model.score_maps)
        score_maps = iter(self.download_all([x for outputs in results for x in outputs[:count]]))
        detections: dict[int, DetectorOutput[ArrayT]] = {}
        for batch, outputs in zip(batches, results, strict=True):
            for index, *maps in zip(batch, *islice(score_maps, count), strict=True):
                detections[index] = DetectorOutput(
                    [select_candidates(score_map, threshold) for score_map in maps],
                    [remove_batch_axis(x) for x in outputs[count:]],
                )
        return [detections[index] for index in range(len(inputs))]

    def recognize(
        self,
        sources: Sequence[ArrayT],
        outlines: np.ndarray,
        widths: Sequence[int],
        source_indices: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        sources_of_outlines, cells = self.model.sampler.locate_outlines(outlines, source_indices)
        keys = widths if self.can_concatenate else zip(sources_of_outlines, widths, strict=True)
        batches, results = _group_indices(keys, lambda _: MAX_BATCH_SIZE), []
        for batch in batches:
            batch.sort(key=sources_of_outlines.__getitem__)
            parts = []
            for source_index, members in groupby(batch, sources_of_outlines.__getitem__):
                indices = list(members)
                padded = cells[np.resize(indices, self.round_batch_size(len(indices)))]
                crops = self.align(sources[source_index], padded, widths[batch[0]])
                parts.append((crops, len(indices)))
            crops = self._join_batches(parts, self.round_batch_size(len(batch)))
            results.append(self.run(RECOGNIZER, crops)[0])
        logits: dict[int, np.ndarray] = {}
        for batch, result in zip(batches, self.download_all(results), strict=True):
            logits.update(zip(batch, result[:, 0], strict=False))
        return [logits[index] for index in range(len(outlines))]

    def _join_batches(self, parts: Sequence[tuple[ArrayT, int]], batch_size: int) -> ArrayT:
        return parts[0][0] if len(parts) == 1 else self.concatenate(parts, batch_size)


def _group_indices(keys: Iterable[Hashable], get_limit: Callable[[Any], int]) -> list[list[int]]:
    """Return batches of the indices of equal `keys`, each of at most `get_limit(key)` indices."""
    groups: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return [
        indices[start : start + limit]
        for key, indices in groups.items()
        for limit in [get_limit(key)]
        for start in range(0, len(indices), limit)
    ]


def add_batch_axis(array: ArrayT) -> ArrayT:
    return cast(ArrayT, array.reshape((1, *array.shape)))


def remove_batch_axis(array: ArrayT) -> ArrayT:
    return cast(ArrayT, array.reshape(array.shape[1:]))
