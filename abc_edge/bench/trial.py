"""Times one model on one backend in a subprocess, which isolates start-up time and peak memory."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from abc_edge.bench.cpu_load import LoadMeter
from abc_edge.bench.isolation import call_in_subprocess, get_launch_time
from abc_edge.bench.machine import extract_group, read_system_file
from abc_edge.bench.report import OTHER_STAGE, TrialResult
from abc_edge.bench.sensors import SensorMonitor
from abc_edge.bench.stages import TimedBackend, time_layers
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.media_files import is_video_source, read_frames
from abc_edge.runtime.spotter import Spotter

_TEST_IMAGE_REPEAT_COUNT = 3
_WARM_UP_SECONDS = 0.5
_MAX_VIDEO_FRAMES = 300


@dataclass(frozen=True)
class Trial:
    """The parameters of one measurement. `run_benchmark` documents them."""

    model: str
    backend: str
    threads: int
    size: int | None
    sources: list[str]
    min_seconds: float
    time_layers: bool
    labels: str | None
    counts_cameras: bool = False


def run_trial(trial: Trial) -> TrialResult:
    """Run `trial` in a new interpreter, and return its metrics or its "error"."""
    metrics = call_in_subprocess(measure_trial, asdict(trial))
    return {"model": trial.model, "backend": trial.backend, **metrics}


def _generate_frames(sources: list[str]) -> Iterator[np.ndarray]:
    """Yield the frames to time. Each is decoded on demand, outside the timed interval."""
    if not sources:
        yield from [make_test_image(1280, 720)] * _TEST_IMAGE_REPEAT_COUNT
    for source in sources:
        yield from read_frames(source, _MAX_VIDEO_FRAMES)


def measure_trial(**fields: Any) -> TrialResult:
    """Return the metrics of `Trial(**fields)`. The calling process must be new."""
    trial, monitor = Trial(**fields), SensorMonitor()
    cv2.setNumThreads(trial.threads)
    spotter = Spotter(trial.model, trial.backend, trial.threads, trial.size)
    first_frame = next(_generate_frames(trial.sources))
    spotter(first_frame)
    start_up_seconds = time.monotonic() - get_launch_time()
    load_meter = LoadMeter()
    warm_up_deadline = time.monotonic() + _WARM_UP_SECONDS
    while time.monotonic() < warm_up_deadline:
        spotter(first_frame)

    backend = TimedBackend(spotter.pipeline.backend)
    pipeline = replace(spotter.pipeline, backend=backend)
    latencies, word_count = list[float](), 0
    deadline = time.monotonic() + trial.min_seconds
    with monitor:
        while not latencies or time.monotonic() < deadline:
            for frame in _generate_frames(trial.sources):
                start_time = time.perf_counter()
                word_count += len(pipeline(frame))
                latencies.append(time.perf_counter() - start_time)

    metrics: TrialResult = {
        "description": spotter.description,
        "frames": len(latencies),
        "words_a_frame": round(word_count / len(latencies), 1),
        **_summarize_latencies(latencies, backend.seconds),
        "start_up_s": round(start_up_seconds, 2),
        "peak_mb": _read_peak_megabytes(),
        **monitor.summarize_samples(),
    }
    if "watts" in metrics:
        metrics["joules_a_frame"] = round(metrics["watts"] / metrics["fps"], 4)
    if videos := list(filter(is_video_source, trial.sources)):
        metrics["tracked_fps"] = _measure_tracked_fps(spotter, videos)
    if trial.time_layers and spotter.backend == "native" and backend.max_input_shape:
        metrics["layers_ms"] = time_layers(spotter.model, backend.max_input_shape, trial.threads)
    if trial.counts_cameras:
        # Imported here, so that FFmpeg counts in neither the start-up time nor the peak memory.
        from abc_edge.bench.camera_capacity import estimate_camera_counts

        metrics |= estimate_camera_counts(spotter, trial.min_seconds, metrics["fps"])
    metrics["other_cpu_percent"] = load_meter.measure_other_percent()
    if trial.labels:
        metrics |= _measure_accuracy(spotter, Path(trial.labels))
    return metrics


def _summarize_latencies(latencies: list[float], stage_seconds: dict[str, float]) -> TrialResult:
    """Summarize the seconds of each frame, and each stage's total seconds over all frames."""
    median, p95, p99 = (1000 * np.percentile(latencies, (50, 95, 99))).round(2).tolist()
    frame_count, total_seconds = len(latencies), sum(latencies)
    stages = {**stage_seconds, OTHER_STAGE: total_seconds - sum(stage_seconds.values())}
    return {
        "median_ms": median,
        "p95_ms": p95,
        "p99_ms": p99,
        "fps": round(frame_count / total_seconds, 2),
        "stages_ms": {name: round(1000 * s / frame_count, 2) for name, s in stages.items()},
    }


def _read_peak_megabytes() -> int | None:
    # The `ru_maxrss` of `getrusage` would start from the parent process's peak.
    kilobytes = extract_group(r"VmHWM:\s*(\d+)", read_system_file(Path("/proc/self/status")))
    return round(int(kilobytes) / 1024) if kilobytes else None


def _measure_tracked_fps(spotter: Spotter, videos: list[str]) -> float:
    """Return the frame rate of `Spotter.stream` on `videos`, including decoding."""
    start_time, frame_count = time.perf_counter(), 0
    for video in videos:
        with spotter.stream(video) as stream:
            frame_count += sum(1 for _ in islice(stream, _MAX_VIDEO_FRAMES))
    return round(frame_count / (time.perf_counter() - start_time), 1)


def _measure_accuracy(spotter: Spotter, labels: Path) -> TrialResult:
    from abc_edge.datasets.loading import load_dataset
    from abc_edge.evaluation.scoring import score_dataset

    score = score_dataset(spotter, load_dataset(labels))
    return {
        "detection": round(score.detection.hmean, 1),
        "end_to_end": round(score.end_to_end.hmean, 1),
    }
