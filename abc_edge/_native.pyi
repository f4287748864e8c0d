"""The CPU extension, built from `native/bindings/`. Invalid arguments raise ValueError.

Outlines are float64 (words, control points, 2), in pixels.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_Pair = tuple[float, float]
LineArrays = tuple[np.ndarray, ArrayLike, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The outlines and relative heights of lines, then each member's outline, score, line and span."""

OVERLAP_POINTS_PER_SIDE: int

def list_kernels() -> list[str]:
    """Return the kernels that this processor supports, fastest first."""

def align_pyramid(
    image: np.ndarray,
    outlines: np.ndarray,
    height: int,
    width: int,
    channel_weights: Sequence[float],
    /,
) -> np.ndarray:
    """Sample antialiased float32 crops (words, height, width, channels) from a uint8 image.

    Nonempty `channel_weights` reduce the crops to one channel.
    """

def align_features(
    features: np.ndarray,
    outlines: np.ndarray,
    height: int,
    width: int,
    scale: float,
    sampling_ratio: int,
    aligned: bool,
    /,
) -> np.ndarray:
    """Sample crops (words, height, width, channels) from a float32 map, as AdelaiDet does."""

def run_beam_search(
    probabilities: np.ndarray, is_ctc: bool, beam_width: int, min_probability: float, /
) -> list[tuple[list[int], list[int]]]:
    """Return the labels and one path of each hypothesis, by descending probability."""

def select_candidates(score_map: np.ndarray, min_logit: float, /) -> tuple[np.ndarray, np.ndarray]:
    """Return the (x, y) indices and the predictions of the cells that reach `min_logit`."""

def merge_candidates(
    levels: Sequence[tuple[np.ndarray, np.ndarray, _Pair, _Pair, _Pair, _Pair]],
    stride: int,
    order: int,
    cell_threshold: float,
    outline_threshold: float,
    merge_iou: float,
    max_log_scale: float,
    min_length: float,
    min_height: float,
    /,
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster the cells' outlines by IoU, and return each cluster's mean outline and score."""

def compute_intersection_areas(first: list[np.ndarray], second: list[np.ndarray], /) -> np.ndarray:
    """Return the areas (len(first), len(second)) for polygons of shape (points, 2)."""

def group_by_overlap(
    outlines: np.ndarray, ranks: ArrayLike | None, threshold: float, of_smaller: bool, /
) -> np.ndarray:
    """Cluster outlines greedily, by descending rank or in order, and return each one's leader."""

def suppress(
    outlines: np.ndarray, scores: ArrayLike, threshold: float, of_smaller: bool, /
) -> np.ndarray:
    """Return the leaders of `group_by_overlap`, by descending score."""

def compute_dimensions(outlines: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
    """Return the lengths and heights of outlines with any batch axes."""

def extract_sections(outlines: np.ndarray, starts: ArrayLike, stops: ArrayLike, /) -> np.ndarray:
    """Return a range of the parameter t of each outline. Outlines may have any batch axes."""

def add_margins(outlines: np.ndarray, along: float, across: float, /) -> np.ndarray:
    """Return outlines with any batch axes, extended by margins in units of their heights."""

def compute_centerlines(outlines: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
    """Return complex points (words, 5) and positive heights."""

def link_words(
    outlines: np.ndarray, max_gap: float, max_height_ratio: float, /
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Link outlines into chains, and return the fields of `Chains`."""

def fit_lines(
    outlines: np.ndarray, indices: np.ndarray, counts: np.ndarray, spans: np.ndarray, /
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take the fields of `Chains`, and return those of `FittedLines`."""

def link_lines(
    outlines: np.ndarray, scores: np.ndarray, max_gap: float, max_overlap: float, /
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the outlines of lines, then each member's index, line and span."""

def find_boundaries(lines: LineArrays, /) -> list[tuple[int, float, float]]:
    """Return the line, t and score margin of each member's end that no better member crosses."""

def locate_words(
    lines: LineArrays, words: Sequence[Sequence[tuple[float, float, int]]], /
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outlines and detection scores of the `words` of each line.

    A word is the t of its first and of its last character, and its character count.
    """

def winograd_convolve(x: np.ndarray, weights: np.ndarray, output: np.ndarray, /) -> None:
    """Convolve NHWC `x` with weights (3, 3, inputs, outputs). Defined only with AVX2 and FMA."""

def compute_winograd_weight_gradient(x: np.ndarray, output_gradient: np.ndarray, /) -> np.ndarray:
    """Return the gradient of `winograd_convolve`'s weights. Defined only with AVX2 and FMA."""

class LanguageModel:
    def __init__(self, table: np.ndarray, /) -> None: ...

class GreedyDecoder:
    """Decodes logits (time steps, classes). A letter is a class after case folding."""

    def __init__(
        self, letter_indices: Sequence[int], is_allowed: Sequence[int], is_ctc: bool, /
    ) -> None: ...
    def set_language_model(self, model: LanguageModel, characters: str, /) -> None:
        """Rescore CTC words from now on. `characters` has one for each class before the blank."""

    def compute_letter_probabilities(self, logits: np.ndarray, /) -> np.ndarray:
        """Return the softmax, with each class's probability moved to its letter."""

    def decode(
        self, logits: np.ndarray, path: Sequence[int], /
    ) -> tuple[list[int], list[float], float]:
        """Return the classes, their scores and the confidence of `path`, or of the best path."""

    def decode_words(
        self, logits: np.ndarray, space: int, /
    ) -> list[tuple[list[int], list[float], float, int, int, int, int]]:
        """Split the best CTC path at the class `space`, or nowhere if that is -1.

        Each word has its classes, their scores, its confidence, the steps of its first and last
        character, and the range of steps between its spaces.
        """

class ThreadPool:
    def __init__(self, thread_count: int, /) -> None: ...

class Program:
    """A network that is compiled for one kernel. It is thread-safe, and releases the GIL."""

    def __init__(self, kernel: str, bytecode: bytes, /) -> None: ...
    def list_algorithms(self) -> list[str]:
        """Return "winograd", "binary" or "direct" for each instruction but Input and Outputs."""

    def run(self, pool: ThreadPool, inputs: Sequence[np.ndarray], /) -> list[np.ndarray]:
        """Return all outputs for each contiguous input (rows, columns, channels) in turn."""

    def time_instructions(self, pool: ThreadPool, x: np.ndarray, /) -> list[float]:
        """Return the seconds spent on each instruction but Outputs."""

    def run_on_crops(
        self,
        pool: ThreadPool,
        images: Sequence[np.ndarray],
        outlines: np.ndarray,
        height: int,
        widths: Sequence[int],
        channel_weights: Sequence[float],
        /,
    ) -> list[np.ndarray]:
        """Like `run`, on the crops that `align_pyramid` samples, each with its image and width."""
