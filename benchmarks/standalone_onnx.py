"""Scores the standalone ONNX graph and `Spotter` on validation sets.

Usage: python -m benchmarks.standalone_onnx DATASET... [--model MODEL] [--every N]
Of a directory named train, only the validation images are scored.
"""

import argparse
import statistics
import time
from pathlib import Path

from abc_edge import Spotter
from abc_edge.cli.terminal import format_table
from abc_edge.compiler.onnx.standalone import build_standalone_graph
from abc_edge.datasets.loading import Split, load_dataset
from abc_edge.evaluation.scoring import Score
from abc_edge.export.standalone import StandaloneReader
from abc_edge.graph.model import EdgeModel
from abc_edge.image.io import read_image
from abc_edge.runtime.spotter import DEFAULT_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--every", type=int, default=1, help="use every Nth image")
    arguments = parser.parse_args()
    spotter = Spotter(arguments.model, "native", threads=1)
    if not isinstance(spotter.model, EdgeModel):
        parser.error("only an edge model has a standalone graph")
    standalone = StandaloneReader(build_standalone_graph(spotter.model).SerializeToString())
    rows: list[tuple[str, ...]] = [
        ("", "images", "Spotter", "standalone", "Spotter, CPU ms", "standalone, CPU ms")
    ]
    for directory in arguments.datasets:
        split: Split = "validation" if directory.name == "train" else "all"
        samples = load_dataset(directory, split)[:: arguments.every]
        hmeans, medians_ms = [], []
        for read_words in (spotter, standalone):
            score, durations = Score(), []
            for sample in samples:
                image = read_image(sample.image_path)
                start_time = time.process_time()
                words = read_words(image)
                durations.append(time.process_time() - start_time)
                score.add_image(sample.annotations, words)
            hmeans.append(f"{score.end_to_end.hmean:.1f}")
            medians_ms.append(f"{1000 * statistics.median(durations):.0f}")
        rows.append((directory.parent.name, str(len(samples)), *hmeans, *medians_ms))
    print(format_table(rows))


if __name__ == "__main__":
    main()
