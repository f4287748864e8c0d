"""Linking of word outlines into chains, one for each line of text.

Points and directions are complex numbers, x + iy, so that division by a direction rotates.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from abc_edge import _native


@dataclass(frozen=True, eq=False)
class Chains:
    """The members of all chains, one chain after another, each in reading direction."""

    indices: np.ndarray
    """(members,): the index of each member's outline."""
    counts: np.ndarray
    """(chains,): the number of members in each chain, which is at least 1."""
    spans: np.ndarray
    """(members, 2): where each starts and ends along its chain, in pixels from any origin."""

    @cached_property
    def starts(self) -> np.ndarray:
        """(chains,): the index of each chain's first member."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def chain_indices(self) -> np.ndarray:
        """(members,): the chain of each member."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def to_lists(self) -> list[list[int]]:
        """Return the outline indices of each chain."""
        indices = iter(self.indices.tolist())
        return [list(islice(indices, count)) for count in self.counts.tolist()]


def link_outlines(outlines: np.ndarray, max_gap: float, max_height_ratio: float = 2.0) -> Chains:
    """Link collinear outlines (words, control points, 2) that overlap or follow each other.

    Chains grow from the first unlinked outline, so better outlines should come first. `max_gap` is
    in word heights, and a negative value is the minimum overlap.
    """
    return Chains(*_native.link_words(outlines, max_gap, max_height_ratio))


def compute_centerlines(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return complex centerline points (word_count, 5) and positive heights (word_count,)."""
    return _native.compute_centerlines(outlines)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale complex `vectors` to unit length. Zero becomes 1."""
    return np.exp(1j * np.angle(vectors))
