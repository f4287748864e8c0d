"""The recognition stage: outlines of any length to logits."""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from abc_edge.bezier import compute_dimensions
from abc_edge.bezier.curves import extract_section
from abc_edge.graph.config import RecognitionConfig
from abc_edge.image.device_array import Array
from abc_edge.runtime.pipelines.edge.linking import Lines
from abc_edge.runtime.pipelines.edge.scheduling import RecognizeRequest, Stage
from abc_edge.runtime.pipelines.edge.stacking import find_stacked_runs, insert_letters, make_cells
from abc_edge.text.charsets import STACKED_CHARACTER

STEP_WIDTH = 4
"""Crop pixels per time step. A crop has two more pixels, since the stem has no padding."""
# A line is squeezed into the widest crop by at most this factor. A longer one is read in windows.
_MAX_SQUEEZE = 1.15
_MAX_OVERLAP_STEPS = 24


@dataclass(frozen=True, eq=False)
class LineLogits:
    """Lines with their logits, and the map between a line's time steps and its parameter t."""

    lines: Lines
    logits: list[np.ndarray]
    relative_heights: list[float]
    """Each line's height in units of t."""
    steps_per_line: list[float]
    """Each line's steps from t = 0 to t = 1, which excludes the margins."""

    def to_step(self, line: int, parameter: float) -> float:
        return (parameter - 0.5) * self.steps_per_line[line] + len(self.logits[line]) / 2

    def to_parameter(self, line: int, step: float) -> float:
        return (step - len(self.logits[line]) / 2) / self.steps_per_line[line] + 0.5


def recognize_lines(
    image: Array, lines: Lines, crops: np.ndarray, config: RecognitionConfig, alphabet: str
) -> Stage[LineLogits]:
    """Recognize `crops`, which are the outlines of `lines` with equal margins at both ends."""
    logits = yield from recognize_outlines(image, crops, config, alphabet)
    lengths, heights = np.maximum(compute_dimensions(lines.outlines), 1e-6)
    fractions = (lengths / np.maximum(compute_dimensions(crops)[0], 1e-6)).tolist()
    steps_per_line = [len(x) * fraction for x, fraction in zip(logits, fractions, strict=True)]
    return LineLogits(lines, logits, (heights / lengths).tolist(), steps_per_line)


def recognize_outlines(
    image: Array, outlines: np.ndarray, config: RecognitionConfig, alphabet: str
) -> Stage[list[np.ndarray]]:
    """Return the logits (steps, channels) of outlines that already include their margins.

    `alphabet` has the characters of the channels before the blank.
    """
    blank, stacked_class = len(alphabet), alphabet.find(STACKED_CHARACTER)
    logits = yield from _recognize_windows(image, outlines, config, blank)
    if stacked_class < 0:
        return logits
    all_runs = (find_stacked_runs(rows, stacked_class, blank) for rows in logits)
    if not (runs := {index: found for index, found in enumerate(all_runs) if len(found)}):
        return logits
    cells = [
        make_cells(outlines[index], found.mean(1) / len(logits[index]), config.margin_across)
        for index, found in runs.items()
    ]
    crops = config.add_margins(np.concatenate(cells))
    cell_logits = iter((yield _make_request(image, crops, config.select_crop_widths(crops))))
    for index, found in runs.items():
        letters = list(islice(cell_logits, len(found)))
        logits[index] = insert_letters(logits[index], found, letters, stacked_class, blank)
    return logits


def _recognize_windows(
    image: Array, outlines: np.ndarray, config: RecognitionConfig, blank: int
) -> Stage[list[np.ndarray]]:
    natural_widths, max_width = config.compute_natural_widths(outlines), config.crop_widths[-1]
    widths = config.round_crop_widths(natural_widths)
    window_steps = max_width // STEP_WIDTH
    overlap_steps = min(_MAX_OVERLAP_STEPS, window_steps // 3)
    is_long = natural_widths > _MAX_SQUEEZE * max_width
    if not (overlap_steps and is_long.any()):
        return (yield _make_request(image, outlines, widths))

    hop = STEP_WIDTH * (window_steps - overlap_steps)
    counts = np.where(is_long, np.ceil((natural_widths / _MAX_SQUEEZE - max_width) / hop) + 1, 1)
    counts = counts.astype(int)
    owners = np.repeat(np.arange(len(outlines)), counts)
    first_windows = np.cumsum(counts) - counts
    lefts = hop * (np.arange(len(owners)) - first_windows[owners])
    total_widths = (max_width + hop * (counts - 1))[owners]
    windows = extract_section(
        outlines[owners], lefts / total_widths, (lefts + max_width) / total_widths
    )
    logits = yield _make_request(image, windows, widths[owners])
    return [
        _join_windows(logits[first : first + count], overlap_steps, blank)
        for first, count in zip(first_windows, counts, strict=True)
    ]


def _make_request(image: Array, outlines: np.ndarray, widths: np.ndarray) -> RecognizeRequest:
    # Some backends take float32 outlines, and all must sample the same coordinates.
    return RecognizeRequest(image, outlines.astype(np.float32).astype(np.float64), widths.tolist())


def _join_windows(windows: list[np.ndarray], overlap_steps: int, blank: int) -> np.ndarray:
    """Concatenate overlapping logits, cut where both windows are between two characters."""
    parts, start, margin = [], 0, overlap_steps // 4
    for window, following in pairwise(windows):
        shared = np.stack([window[-overlap_steps:], following[:overlap_steps]])
        blank_margins = (shared[..., blank] - shared[..., :blank].max(2)).min(0)
        cut = margin + int(blank_margins[margin : overlap_steps - margin].argmax())
        parts.append(window[start : len(window) - overlap_steps + cut])
        start = cut
    return np.concatenate([*parts, windows[-1][start:]])
