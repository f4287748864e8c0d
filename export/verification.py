"""Verification of backends: their words against `native`, their tensors against the reference."""

import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from abc_edge.bezier.overlap import compute_polygon_iou
from abc_edge.errors import MissingDependencyError, OptionError
from abc_edge.image.color import ImageLike, to_bgr
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.artifacts import ModelSource, open_model
from abc_edge.runtime.backends.comparison import Comparison, compare_with_reference
from abc_edge.runtime.backends.registry import (
    BACKENDS,
    get_backend_for_target,
    list_auto_candidates,
)
from abc_edge.runtime.results import Word
from abc_edge.runtime.spotter import DEFAULT_MODEL, Spotter

DEFAULT_MIN_AGREEMENT = 80.0
_BASELINE = "native"
_MATCH_IOU = 0.5


@dataclass(frozen=True)
class BackendReport:
    backend: str
    matching_count: int
    """The words that both this backend and `native` found."""
    word_count: int
    """The words that either found."""
    median_ms: float
    comparison: Comparison

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `abc-edge verify --json` prints."""
        differences, faults = self.comparison.differences, self.comparison.faults
        return {
            "backend": self.backend,
            "agreeing": self.matching_count,
            "words": self.word_count,
            "median_ms": round(self.median_ms, 2),
            "probed_layers": self.comparison.probed_layer_count,
            "first_difference": str(differences[0]) if differences else None,
            "first_fault": str(faults[0]) if faults else None,
        }


@dataclass(frozen=True)
class Verification:
    reports: list[BackendReport]
    unavailable: dict[str, str]
    """For each backend that lacks its package or a GPU, the reason."""
    passed: bool


def verify_backends(
    model: ModelSource = DEFAULT_MODEL,
    images: Iterable[ImageLike] | None = None,
    backends: Sequence[str] | None = None,
    threads: int | None = None,
    size: int | None = None,
    min_agreement: float = DEFAULT_MIN_AGREEMENT,
) -> Verification:
    """Run `images` on each backend, and compare it with `native` and with the reference.

    Args:
        model: As for `Spotter`, and so are `threads` and `size`.
        images: By default, one generated image. Layers are compared on the first.
        backends: Each must be available. By default, an artifact's own, or all that can run.
        min_agreement: The minimum percentage of words that must match those of `native`.
    """
    _, artifact = open_model(model)
    if artifact and not backends:
        name = get_backend_for_target(artifact.manifest.target)
        if not BACKENDS[name].is_auto_candidate:
            raise OptionError(f"{model} is executable code: to load it, add --backend {name}")
        backends = [name]
    spotters, unavailable = {}, {}
    for name in dict.fromkeys([_BASELINE, *(backends or list_auto_candidates())]):
        try:
            spotters[name] = Spotter(model, name, threads, size)
        except MissingDependencyError as error:
            unavailable[name] = str(error)

    counts = {name: np.zeros(2, int) for name in spotters}
    durations: dict[str, list[float]] = {name: [] for name in spotters}
    first_image = None
    for image in map(to_bgr, [make_test_image()] if images is None else images):
        words = {}
        for name, spotter in spotters.items():
            if first_image is None:
                spotter(image)  # Warm-up.
            start_time = time.perf_counter()
            words[name] = spotter(image)
            durations[name].append(1000 * (time.perf_counter() - start_time))
            counts[name] += count_matching_words(words[_BASELINE], words[name])
        first_image = image if first_image is None else first_image
    if first_image is None:
        raise OptionError("expected at least 1 readable image to verify on, got 0")

    reports = [
        BackendReport(
            name,
            int(counts[name][0]),
            int(counts[name][1]),
            statistics.median(durations[name]),
            compare_with_reference(spotter.pipeline.backend, spotter.model, first_image),
        )
        for name, spotter in spotters.items()
    ]
    passed = not (backends and unavailable) and not any(
        report.comparison.faults or 100 * report.matching_count < min_agreement * report.word_count
        for report in reports
    )
    return Verification(reports, unavailable, passed)


def count_matching_words(first: list[Word], second: list[Word]) -> tuple[int, int]:
    """Return the sizes of the intersection and the union, matching by text and IoU above 0.5."""
    iou = compute_polygon_iou(*([word.polygon for word in words] for words in (first, second)))
    unmatched = set(range(len(second)))
    for i, word in enumerate(first):
        matches = (j for j in unmatched if iou[i, j] > _MATCH_IOU and second[j].text == word.text)
        unmatched.discard(next(matches, -1))
    return len(second) - len(unmatched), len(first) + len(unmatched)
