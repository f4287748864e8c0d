"""The second factor of the output layer of a recognizer with thousands of classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abc_edge.graph.nodes import INT8_LIMIT
from abc_edge.utils.schema import require

MAX_EMBEDDING_SIZE = 1024


@dataclass(frozen=True, eq=False)
class ClassEmbeddings:
    """Divides the probability of the unknown class among the embedded classes of an alphabet.

    At each time step, the recognizer outputs its logits and then a query of `size` values. The
    embedded classes have the probabilities softmax(scales * (weights @ query) + biases).
    """

    weights: np.ndarray
    """int8 (classes, size)."""
    scales: np.ndarray
    """float32 (classes,)."""
    biases: np.ndarray
    """float32 (classes,)."""

    def __post_init__(self) -> None:
        weights = self.weights
        require(
            weights.dtype == np.int8 and weights.ndim == 2 and 0 < self.size <= MAX_EMBEDDING_SIZE,
            f"expected int8 class embeddings of 1 to {MAX_EMBEDDING_SIZE} columns, "
            f"got {weights.dtype} {weights.shape}",
        )
        for name, array in (("scales", self.scales), ("biases", self.biases)):
            require(
                (array.dtype, array.shape) == (np.float32, weights.shape[:1])
                and bool(np.isfinite(array).all()),
                f"expected {len(weights)} finite float32 {name} of class embeddings, "
                f"got {array.dtype} {array.shape}",
            )

    @classmethod
    def quantize(cls, weights: np.ndarray, biases: np.ndarray) -> "ClassEmbeddings":
        """Return the embeddings of float32 `weights`, with one scale per class."""
        scales = np.maximum(np.abs(weights).max(1), np.float32(1e-12)) / np.float32(INT8_LIMIT)
        return cls(np.rint(weights / scales[:, None]).astype(np.int8), scales, biases)

    @property
    def size(self) -> int:
        return int(self.weights.shape[-1])

    @cached_property
    def matrix(self) -> np.ndarray:
        """float32 (size, classes): the dequantized weights."""
        return np.ascontiguousarray((self.weights * self.scales[:, None]).T)

    def compute_logits(self, queries: np.ndarray) -> np.ndarray:
        """Map float32 queries (steps, size) to logits (steps, classes)."""
        return queries @ self.matrix + self.biases
