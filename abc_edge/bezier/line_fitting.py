"""One outline for a chain of word outlines, by least squares."""

from dataclasses import dataclass

import numpy as np

from abc_edge import _native
from abc_edge.bezier.linking import Chains


@dataclass(frozen=True, eq=False)
class FittedLines:
    outlines: np.ndarray
    """(chains, control points, 2)."""
    residuals: np.ndarray
    """(chains,): the largest distance of a word's center line from its line's, in word heights."""
    spans: np.ndarray
    """(members, 2): the curve parameters t at which each member starts and ends."""


def fit_lines(outlines: np.ndarray, chains: Chains) -> FittedLines:
    """Fit an outline around each chain of `outlines`.

    A line is straight unless its words deviate from that. Its height covers its tallest word.
    """
    return FittedLines(*_native.fit_lines(outlines, chains.indices, chains.counts, chains.spans))
