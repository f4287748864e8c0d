"""Runs a benchmark: one trial for each model and backend."""

import os
from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path

from abc_edge.bench.machine import describe_machine
from abc_edge.bench.report import FORMAT_VERSION, Report, TrialResult
from abc_edge.bench.sensors import read_power_mode
from abc_edge.bench.trial import Trial, run_trial
from abc_edge.errors import OptionError
from abc_edge.graph.serialization import SHIPPED_MODEL_DIRECTORY
from abc_edge.runtime.backends.registry import list_auto_candidates
from abc_edge.runtime.spotter import get_default_thread_count

_TEST_IMAGE_DESCRIPTION = "a 1280x720 test image with 12 words"


def run_benchmark(
    sources: Sequence[str | PathLike[str]] = (),
    *,
    models: Sequence[str | PathLike[str]] | None = None,
    backends: Sequence[str] | None = None,
    threads: int | None = None,
    size: int | None = None,
    min_seconds: float = 3,
    time_layers: bool = False,
    labels: str | PathLike[str] | None = None,
    input_description: str = "",
) -> Report:
    """Time each model on each backend, and return the report that `abc-edge bench --json` prints.

    A trial that fails raises nothing: its result has an "error" key.

    Args:
        sources: Image and video files. By default, the images of `labels`, or else a test image.
        models: Model names or paths. By default, all shipped models.
        backends: Backend names. By default, those that "auto" chooses from.
        threads: As for `Spotter`.
        size: As for `Spotter`.
        min_seconds: Each trial repeats `sources` for at least this long. With 0, it also omits
            the estimate of the number of cameras.
        time_layers: Whether to time each instruction of the native backend too.
        labels: A labeled dataset on which to compute H-mean.
        input_description: The report's "input" setting. By default, the names of `sources`.

    Raises:
        OptionError: if a source is not a file.
        DataError: if `labels` cannot be loaded.
    """
    paths = [os.fspath(source) for source in sources]
    for path in paths:
        if not os.path.isfile(path):
            raise OptionError(f"{path}: no such file; a camera or URL cannot be timed")
    labels_path = None if labels is None else os.fspath(labels)
    description = input_description or " ".join(paths) or labels_path or _TEST_IMAGE_DESCRIPTION
    if labels_path:
        from abc_edge.datasets.loading import load_dataset

        # Also loaded when there are sources, so that bad labels fail before the first trial.
        dataset = load_dataset(Path(labels_path))
        paths = paths or [str(sample.image_path) for sample in dataset]
    threads = get_default_thread_count() if threads is None else threads
    trials = [
        Trial(
            os.fspath(model),
            backend,
            threads,
            size,
            paths,
            min_seconds,
            time_layers,
            labels_path,
            min_seconds > 0,
        )
        for model in models or list_shipped_models()
        for backend in backends or list_auto_candidates()
    ]
    machine = describe_machine() | {"power mode": read_power_mode()}
    return make_report(description, threads, size, machine, list(map(run_trial, trials)))


def make_report(
    description: str,
    threads: int,
    size: int | None,
    machine: dict[str, str],
    results: list[TrialResult],
) -> Report:
    """Return a report of the current format and date. `description` names the input."""
    date = f"{datetime.now():%Y-%m-%d %H:%M}"
    settings = {"date": date, "input": description, "threads": threads, "size": size}
    return {"version": FORMAT_VERSION, "settings": settings, "machine": machine, "results": results}


def list_shipped_models() -> list[str]:
    return sorted((p.stem for p in SHIPPED_MODEL_DIRECTORY.glob("*.safetensors")), reverse=True)
