"""Preparation of a machine: builds, tests and times the backends, and saves the fastest."""

import statistics
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from abc_edge.errors import BackendError, MissingDependencyError, OptionError
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.artifacts import ModelSource, open_model
from abc_edge.runtime.backends.comparison import run_self_test
from abc_edge.runtime.backends.registry import BACKENDS, list_auto_candidates
from abc_edge.runtime.backends.selection import save_backend_selection
from abc_edge.runtime.spotter import DEFAULT_MODEL, Spotter

_SECONDS_PER_BACKEND = 1


@dataclass(frozen=True)
class Preparation:
    model_name: str
    selection: str | None
    """The backend that `auto` now selects, or None if none could run."""
    median_ms: dict[str, float]
    """The time per image of each backend that passed its self-test."""
    errors: dict[str, BackendError]
    passed: bool
    """False if a backend has a fault, or one that was requested is unavailable."""


def prepare_backends(
    model: ModelSource = DEFAULT_MODEL,
    backends: Sequence[str] | None = None,
    threads: int | None = None,
) -> Preparation:
    """Make `auto` select the fastest of `backends` for `model`. By default, try all candidates."""
    candidates = list_auto_candidates()
    if unknown := set(backends or ()) - set(candidates):
        raise OptionError(f"auto selects among {', '.join(candidates)}, got {unknown.pop()!r}")
    loaded_model, _ = open_model(model)
    median_ms, errors = {}, {}
    for name in backends or candidates:
        try:
            spotter = Spotter(model, name, threads)
            if not BACKENDS[name].needs_self_test:  # Otherwise opening it has run the test.
                run_self_test(spotter.pipeline.backend, spotter.model)
            median_ms[name] = _measure_median_ms(spotter)
        except BackendError as error:
            errors[name] = error
    selection = min(median_ms, key=median_ms.__getitem__, default=None)
    if selection:
        save_backend_selection(loaded_model, selection)
    passed = all(
        not backends and isinstance(error, MissingDependencyError) for error in errors.values()
    )
    return Preparation(loaded_model.name, selection, median_ms, errors, passed)


def _measure_median_ms(spotter: Spotter) -> float:
    spot = partial(spotter, make_test_image(1280, 720))
    # A GPU backend records its CUDA graphs on the second image.
    warm_seconds = timeit.repeat(spot, number=1, repeat=2)[-1]
    run_count = max(int(_SECONDS_PER_BACKEND / warm_seconds), 1)
    return 1000 * statistics.median(timeit.repeat(spot, number=1, repeat=run_count))
