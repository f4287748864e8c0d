"""Training, fine-tuning, and importing AdelaiDet's checkpoints. Needs the `train` extra."""

import os

# OpenMP reads this when PyTorch loads. With its default spin count, one other busy process slows
# training thirtyfold. With 0, a second core gains nothing.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

from abc_edge.training.api import fine_tune, train_recipe
from abc_edge.training.config.fine_tuning import FineTuneOptions
from abc_edge.training.engine.distributed import ComputeOptions
from abc_edge.training.importing import import_checkpoint
from abc_edge.training.run import TrainingResult

__all__ = [
    "ComputeOptions",
    "FineTuneOptions",
    "TrainingResult",
    "fine_tune",
    "import_checkpoint",
    "train_recipe",
]
