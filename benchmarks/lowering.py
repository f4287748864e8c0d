"""Scores a shipped checkpoint in PyTorch, and the integer model that was lowered from it.

Usage: python -m benchmarks.lowering DATASET [SHIPPED_MODEL]
"""

import sys
from pathlib import Path

from abc_edge import Spotter
from abc_edge.datasets.loading import load_dataset
from abc_edge.evaluation.scoring import score_dataset
from abc_edge.runtime.pipelines.factory import create_pipeline
from abc_edge.runtime.spotter import DEFAULT_MODEL
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.checkpoints.transfer import load_network
from benchmarks.torch_backend import TorchBackend


def main() -> None:
    name = sys.argv[2] if len(sys.argv) > 2 else DEFAULT_MODEL
    checkpoint, spotter = load_initial_checkpoint(name), Spotter(name)
    detector, recognizer = (load_network(checkpoint, part) for part in checkpoint.settings.parts)
    backend = TorchBackend(detector, recognizer, spotter.model.sampler)
    pipelines = {"PyTorch": create_pipeline(spotter.model, backend), "lowered": spotter.pipeline}
    samples = load_dataset(Path(sys.argv[1]))
    for label, pipeline in pipelines.items():
        score = score_dataset(pipeline, samples)
        detection, end_to_end = score.detection.hmean, score.end_to_end.hmean
        print(f"{label}: detection {detection:.2f}, end to end {end_to_end:.2f}")


if __name__ == "__main__":
    main()
