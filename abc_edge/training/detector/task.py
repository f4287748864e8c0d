"""The training task of the `edge` detector."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from abc_edge.graph.model import DETECTOR
from abc_edge.nn.edge.detector import Detector
from abc_edge.nn.precision import to_input_tensor, use_mixed_precision
from abc_edge.nn.pretrained import load_pruned
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.schedule import Phase
from abc_edge.training.data.dataset import DatasetSplits
from abc_edge.training.detector.data import Mosaic, MosaicGenerator
from abc_edge.training.detector.loss import compute_detection_losses
from abc_edge.training.detector.targets import Targets, assign_targets
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.optimizers import NetworkOptimizer, make_muon_optimizer
from abc_edge.training.engine.task import Task

_OUTLINE_LOSS_WEIGHT = 3
_VALIDATION_BATCH_COUNT = 12


class DetectorBatch(NamedTuple):
    images: np.ndarray
    """uint8 (N, height, width, 3)."""
    targets: Targets


class DetectorTask(Task[DetectorBatch]):
    part = DETECTOR
    network: Detector

    def __init__(self, recipe: Recipe, data: DatasetSplits, context: DistributedContext) -> None:
        super().__init__(recipe, data, context)
        config = recipe.detector_network
        if recipe.pretrained_backbone and config.has_pooled_stem and not config.front_widths:
            # The pretrained stem needs no training, and its gradient takes a quarter of a step.
            self.network.backbone.stem.conv.requires_grad_(False).eval()

    def initialize_weights(self) -> None:
        if self.recipe.pretrained_backbone:
            load_pruned(self.network.backbone, self.recipe.pretrained_backbone)

    def make_optimizer(self) -> NetworkOptimizer:
        return make_muon_optimizer(self.network, ("backbone.stem.", "head.predict."))

    def generate_batches(self, phase: Phase, seed: int) -> Iterator[DetectorBatch]:
        fraction = self.schedule.synthetic_fraction
        generator = MosaicGenerator(self.data.training, self.batch_size, fraction)
        return self.context.load_batches(
            lambda worker_seed: map(self._collate, generator.generate_batches(worker_seed)), seed
        )

    def compute_loss(self, batch: DetectorBatch, phase: Phase) -> Tensor:
        score_loss, outline_loss = self._compute_losses(batch)
        return score_loss + _OUTLINE_LOSS_WEIGHT * outline_loss

    def validate(self) -> dict[str, float]:
        """Return both losses on fixed mosaics of the validation scenes."""
        if not (losses := [self._compute_losses(batch) for batch in self._validation_batches]):
            return {}
        score_loss, outline_loss = torch.tensor(losses).mean(0).tolist()
        return {"score_loss": score_loss, "outline_error": outline_loss}

    @cached_property
    def _validation_batches(self) -> list[DetectorBatch]:
        if not self.data.validation.images_with_text:
            return []
        generator = MosaicGenerator(self.data.validation, self.schedule.batch_size, 0)
        batches = islice(generator.generate_batches(0), _VALIDATION_BATCH_COUNT)
        return list(map(self._collate, batches))

    def _compute_losses(self, batch: DetectorBatch) -> tuple[Tensor, Tensor]:
        with use_mixed_precision(self.context.device):
            outputs = self.network(to_input_tensor(batch.images, self.context.device))
        return compute_detection_losses(outputs.float(), batch.targets)

    def _collate(self, mosaics: list[Mosaic]) -> DetectorBatch:
        targets = assign_targets(mosaics, Detector.stride, self.recipe.detector_network.order)
        return DetectorBatch(np.stack([mosaic.image for mosaic in mosaics]), targets)
