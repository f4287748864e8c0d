"""The retry stage: words with a low confidence are read on their own, and lines upside down."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from abc_edge.bezier import add_margins, rotate_180
from abc_edge.bezier.overlap import group_by_overlap
from abc_edge.graph.config import RecognitionConfig
from abc_edge.graph.limits import MIN_FLIPPED_LENGTH
from abc_edge.runtime.decoding.decoder import Transcription
from abc_edge.runtime.pipelines.edge.linking import Lines
from abc_edge.runtime.pipelines.edge.scheduling import Stage
from abc_edge.runtime.pipelines.edge.splitting import LineWords
from abc_edge.runtime.pipelines.records import Detections, Transcriptions

ReadLines = Callable[[Lines, np.ndarray], Stage[LineWords]]
"""Reads lines from crops, which are their outlines with margins."""

_MIN_FLIPPED_LENGTH_FRACTION = 0.7
# A shorter text is mostly texture, which no retry improves. The second length applies to a word
# whose detection score is below _MIN_RETRY_SCORE, as that of a long word in fragments can be.
_MIN_RETRY_LENGTH, _MIN_LOW_SCORE_LENGTH, _MIN_RETRY_SCORE = 2, 6, 0.5
# A confident word of this length shows that an image is upright. Then a line is flipped only if the
# detector gives it this score, and its confidence is below this fraction of `flip_threshold`.
_MIN_UPRIGHT_LENGTH, _MIN_FLIP_SCORE, _FLIP_THRESHOLD_FRACTION = 4, 0.6, 0.5


@dataclass
class _LineSummary:
    length: int = 0
    """The number of characters."""
    weight: float = 0
    """The sum, over the characters, of the confidence of their words."""

    @property
    def confidence(self) -> float:
        return self.weight / max(self.length, 1)


def retry_low_confidence(
    lines: Lines, words: LineWords, read_lines: ReadLines, config: RecognitionConfig
) -> Stage[Transcriptions]:
    """Return `words`, with those replaced that are read better from another crop.

    The detector does not predict at which end a line starts, so a flip also reverses the outlines.
    """
    first = words.transcriptions
    if not (candidates := _find_low_confidence(first, config)):
        return first
    summaries, scores = _summarize_lines(words), first.detections.scores.tolist()
    candidate_lines = sorted({words.line_indices[index] for index in candidates})
    flipped = _select_flips(candidate_lines, lines, summaries, first.items, config)
    retried = [
        index
        for index in candidates
        if len(first.items[index].text)
        >= (_MIN_RETRY_LENGTH if scores[index] >= _MIN_RETRY_SCORE else _MIN_LOW_SCORE_LENGTH)
    ]
    if not (retried or flipped):
        return first
    isolated = first.detections.select(retried)
    second_lines = _join_with_flipped(isolated, lines, flipped)
    crops = config.add_margins(second_lines.outlines)
    crops[: len(retried)] = add_margins(isolated.outlines, *config.retry_margins)
    retries = yield from read_lines(second_lines, crops)

    # From a word or a line of the first pass to the line of the second pass that replaces it.
    better_words, better_lines = {}, {}
    second_summaries, best_weights = _summarize_lines(retries), [0.0] * len(lines)
    for second_line, index in enumerate(retried):
        line, item = words.line_indices[index], first.items[index]
        retry = second_summaries[second_line]
        best_weights[line] = max(best_weights[line], retry.weight)
        # A much shorter text is a fragment, whose confidence says nothing about the whole word.
        if retry.confidence > _get_confidence(item) and retry.length + 1 >= len(item.text):
            better_words[index] = second_line
    for second_line, line in enumerate(flipped, len(retried)):
        flip, summary = second_summaries[second_line], summaries[line]
        if (
            flip.confidence * config.flip_threshold > summary.confidence
            and flip.weight > best_weights[line]
            and flip.length
            >= max(_MIN_FLIPPED_LENGTH_FRACTION * summary.length, MIN_FLIPPED_LENGTH)
        ):
            better_lines[line] = second_line
    replacements = [
        better_lines.get(line, better_words.get(index))
        for index, line in enumerate(words.line_indices)
    ]
    kept = [index for index, line in enumerate(replacements) if line is None]
    used_lines = set(replacements)
    added = [
        i for i, line in enumerate(retries.line_indices, len(first.items)) if line in used_lines
    ]
    return first.concatenate(retries.transcriptions).select(kept + added) if added else first


def _get_confidence(item: Transcription) -> float:
    return item.confidence if item.text else 0


def _find_low_confidence(words: Transcriptions, config: RecognitionConfig) -> list[int]:
    """Return the indices of the words that are neither confident nor duplicates of such a word."""
    is_confident = [_get_confidence(item) >= config.retry_threshold for item in words.items]
    if all(is_confident):
        return []
    outlines, scores = words.detections.outlines, words.detections.scores
    leaders = group_by_overlap(outlines, config.max_overlap, ranks=scores + is_confident).tolist()
    return [i for i, leader in enumerate(leaders) if not (is_confident[i] or is_confident[leader])]


def _select_flips(
    candidates: list[int],
    lines: Lines,
    summaries: Sequence[_LineSummary],
    items: Sequence[Transcription],
    config: RecognitionConfig,
) -> list[int]:
    """Return the lines among `candidates` that may be upside down."""
    threshold = config.flip_threshold
    if any(
        len(item.text) >= _MIN_UPRIGHT_LENGTH and item.confidence >= config.retry_threshold
        for item in items
    ):
        threshold *= _FLIP_THRESHOLD_FRACTION
        well_detected = set(lines.line_indices[lines.members.scores >= _MIN_FLIP_SCORE].tolist())
        candidates = [line for line in candidates if line in well_detected]
    return [line for line in candidates if summaries[line].confidence < threshold]


def _join_with_flipped(isolated: Detections, lines: Lines, flipped: list[int]) -> Lines:
    """Return a line for each of `isolated`, then the `flipped` of `lines` for upside-down text."""
    line_indices, spans = list(range(len(isolated))), [(0.0, 1.0)] * len(isolated)
    if not flipped:
        return Lines(isolated.outlines, isolated, np.array(line_indices), np.array(spans))
    new_indices = {line: index for index, line in enumerate(flipped, len(isolated))}
    old_indices, old_spans = lines.line_indices.tolist(), lines.spans.tolist()
    selected = [i for i, line in enumerate(old_indices) if line in new_indices]
    line_indices += [new_indices[old_indices[i]] for i in selected]
    spans += [(1 - old_spans[i][1], 1 - old_spans[i][0]) for i in selected]
    members = lines.members.select(selected)
    return Lines(
        np.concatenate([isolated.outlines, rotate_180(lines.outlines[flipped])]),
        isolated.concatenate(Detections(rotate_180(members.outlines), members.scores)),
        np.array(line_indices),
        np.array(spans),
    )


def _summarize_lines(words: LineWords) -> list[_LineSummary]:
    summaries = [_LineSummary() for _ in range(words.line_indices[-1] + 1)]
    for line, item in zip(words.line_indices, words.transcriptions.items, strict=True):
        summaries[line].length += len(item.text)
        summaries[line].weight += len(item.text) * item.confidence
    return summaries
