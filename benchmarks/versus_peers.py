"""Times and scores abc_edge and its peers on the same cores, alternating on each image.

Usage: python -m benchmarks.versus_peers DATASET...     (setup: docs/reference/benchmarks.md)
Of a directory named train, only the validation split is used.
"""

import argparse
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from abc_edge import Spotter
from abc_edge.cli.terminal import format_table
from abc_edge.datasets.annotations import AnnotatedImage
from abc_edge.evaluation.scoring import Score
from abc_edge.image.io import read_image
from benchmarks.calibration import load_held_out
from benchmarks.peers import Engine, create_rapidocr_engine, create_tiny_engine, wrap_spotter
from benchmarks.token_scoring import TokenScore

# An engine's threads spin after a call, and would take a core from the next engine.
_PAUSE_SECONDS = {"rapidocr": 0.1, "tiny-640": 0.02}
_DEFAULT_ENGINES = "edge-w4a4", "edge-w1a1", "tiny-640", "rapidocr"


def create_engine(name: str, thread_count: int) -> Engine:
    if name == "rapidocr":
        return create_rapidocr_engine(thread_count)
    if name == "tiny-640":
        return create_tiny_engine()
    return wrap_spotter(Spotter(name, "native", thread_count))


def compare_engines(engines: Mapping[str, Engine], samples: Sequence[AnnotatedImage]) -> str:
    """Return a table with a row for each engine."""
    latencies_ms: dict[str, list[float]] = {name: [] for name in engines}
    scores = {name: (Score(), TokenScore()) for name in engines}
    for engine in engines.values():
        engine(read_image(samples[0].image_path))  # Warm-up.
    random = Random(0)
    for sample in samples:
        image = read_image(sample.image_path)
        labels = [label.text for label in sample.annotations if label.text]
        # The first engine runs on a core that is already awake.
        for name, engine in random.sample(list(engines.items()), len(engines)):
            start_time = time.perf_counter()
            output = engine(image)
            latencies_ms[name].append(1000 * (time.perf_counter() - start_time))
            time.sleep(_PAUSE_SECONDS.get(name, 0.005))
            scores[name][0].add_image(sample.annotations, output.words or ())
            scores[name][1].add_image(labels, output.lines)

    rows = []
    for name, (score, token_score) in scores.items():
        metrics = {"detection": score.detection.hmean, "end to end": score.end_to_end.hmean}
        metrics |= token_score.compute_metrics()
        percentiles = np.percentile(latencies_ms[name], (50, 95))
        metrics |= zip(("median ms", "95th percentile"), percentiles, strict=True)
        rows.append((name, *(f"{value:.1f}" for value in metrics.values())))
    return format_table([("", *metrics), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--engines", nargs="+", default=_DEFAULT_ENGINES, help="or model paths")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="use every Nth image")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[: arguments.cores]
    os.sched_setaffinity(0, cores)
    cv2.setNumThreads(len(cores))
    engines = {name: create_engine(name, len(cores)) for name in arguments.engines}
    for dataset in arguments.datasets:
        samples = list(load_held_out([dataset]))[:: arguments.every]
        print(f"{dataset}: {len(samples)} images on {len(cores)} cores")
        print(compare_engines(engines, samples), flush=True)


if __name__ == "__main__":
    main()
