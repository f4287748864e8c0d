"""The constraint stage, in which a pattern or a lexicon entry may span words or two rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from abc_edge.bezier import change_order, to_polygon
from abc_edge.bezier.line_fitting import fit_lines
from abc_edge.bezier.linking import Chains, compute_centerlines, link_outlines, normalize_vectors
from abc_edge.runtime.decoding.decoder import Decoder, Transcription
from abc_edge.runtime.pipelines.constraints import apply_constraints
from abc_edge.runtime.pipelines.records import Detections, Transcriptions

_MAX_SPAN_WORDS = 6
# In text heights: between the words of a span, and between the centers of two rows.
_MAX_GAP, _ROW_DISTANCES = 2.0, (0.7, 2.0)
_MAX_ROW_HEIGHT_RATIO = 2.0
# A span must explain more than its words do on their own, so that two values stay apart.
_SPAN_WEIGHT = 0.98


class _Span(NamedTuple):
    gain: float
    indices: list[int]
    item: Transcription
    members: slice | None
    """Its members in the chains, or None for two rows."""


def apply_spanning_constraints(words: Transcriptions, decoder: Decoder) -> Transcriptions:
    """Return the words and the runs of words that `decoder` accepts. No word is in two of them."""
    if len(words.items) < 2 or not decoder.spans_words:
        return apply_constraints(words, decoder)
    outlines, scores = words.detections.outlines, words.detections.scores
    chains = link_outlines(outlines, _MAX_GAP)
    singles = [decoder.apply_constraints(item) for item in words.items]
    single_gains = np.array(list(map(_compute_gain, singles)))
    spans = []
    for indices, members in [*_iterate_runs(chains), *_iterate_row_pairs(outlines, chains)]:
        item = decoder.apply_constraints(decoder.join_words([words.items[i] for i in indices]))
        gain = _SPAN_WEIGHT * _compute_gain(item) - single_gains[indices].sum()
        if item and gain > 0:
            spans.append(_Span(gain, indices, item, members))

    results, is_free = [], np.ones(len(singles), bool)
    for span in sorted(spans, key=lambda span: -span.gain):
        if is_free[span.indices].all():
            is_free[span.indices] = False
            outline = _outline_span(outlines, chains, span)
            results.append((outline, scores[span.indices].mean(), span.item))
    results += [
        (outlines[i], scores[i], item) for i, item in enumerate(singles) if item and is_free[i]
    ]
    if not results:
        return words.select([])
    new_outlines, new_scores, items = zip(*results, strict=True)
    return Transcriptions(Detections(np.array(new_outlines), np.array(new_scores)), items)


def _compute_gain(item: Transcription | None) -> float:
    """Return the expected number of correct characters."""
    return item.confidence * len(item.text.replace(" ", "")) if item else 0


def _iterate_runs(chains: Chains) -> Iterator[tuple[list[int], slice | None]]:
    for first, count in zip(chains.starts.tolist(), chains.counts.tolist(), strict=True):
        for start in range(first, first + count - 1):
            for stop in range(start + 2, min(start + _MAX_SPAN_WORDS, first + count) + 1):
                yield chains.indices[start:stop].tolist(), slice(start, stop)


def _iterate_row_pairs(
    outlines: np.ndarray, chains: Chains
) -> Iterator[tuple[list[int], slice | None]]:
    """Yield the words of each short line together with those of a line directly below it."""
    rows, is_short = chains.to_lists(), chains.counts < _MAX_SPAN_WORDS
    centerlines, heights = compute_centerlines(fit_lines(outlines, chains).outlines)
    chords, centers = centerlines[:, -1] - centerlines[:, 0], centerlines.mean(1)
    for upper in np.flatnonzero(is_short):
        offsets = (centers - centers[upper]) / normalize_vectors(chords[upper])
        distances = 2 * offsets.imag / (heights + heights[upper])
        is_below = (
            (chains.counts + chains.counts[upper] <= _MAX_SPAN_WORDS)
            & (distances > _ROW_DISTANCES[0])
            & (distances < _ROW_DISTANCES[1])
            & (np.abs(offsets.real) < np.maximum(np.abs(chords), abs(chords[upper])) / 2)
            & (np.abs(np.log(heights / heights[upper])) < np.log(_MAX_ROW_HEIGHT_RATIO))
        )
        for lower in np.flatnonzero(is_below):
            yield rows[upper] + rows[lower], None


def _outline_span(outlines: np.ndarray, chains: Chains, span: _Span) -> np.ndarray:
    """Return the curve around a run of words, or the rectangle around two rows."""
    if span.members is not None:
        run = Chains(
            np.array(span.indices), np.array([len(span.indices)]), chains.spans[span.members]
        )
        return fit_lines(outlines, run).outlines[0]
    corners = to_polygon(outlines[span.indices], 2) @ [1, 1j]
    direction = normalize_vectors((corners @ [-1, 1, 1, -1]).sum())
    xs, ys = (corners / direction).real, (corners / direction).imag
    left, right, top, bottom = xs.min(), xs.max(), 1j * ys.min(), 1j * ys.max()
    box = np.array([left + top, right + top, right + bottom, left + bottom]) * direction
    return change_order(np.stack([box.real, box.imag], 1), outlines.shape[1] // 2 - 1)
