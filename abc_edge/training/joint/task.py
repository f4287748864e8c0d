"""The task that trains the paper's detector and recognizer together."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from random import Random

import torch
from torch import Tensor

from abc_edge.graph.model import normalize_and_pad
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.precision import to_input_tensor
from abc_edge.nn.pretrained import load_pretrained
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.schedule import Phase
from abc_edge.training.config.settings import JOINT
from abc_edge.training.data.dataset import DatasetSplits
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.optimizers import NetworkOptimizer, make_sgd_optimizer
from abc_edge.training.engine.task import Task
from abc_edge.training.joint.data import JointSample, SampleGenerator
from abc_edge.training.joint.loss import compute_joint_losses

_MAX_VALIDATION_IMAGES = 16


class JointTask(Task[list[JointSample]]):
    part = JOINT
    network: AbcNet

    def __init__(self, recipe: Recipe, data: DatasetSplits, context: DistributedContext) -> None:
        super().__init__(recipe, data, context)
        length, order = self.network.preset.max_text_length, recipe.detector_network.order
        self._generator = SampleGenerator(recipe.alphabet, length, order, recipe.augmentation)
        if context.world_size > 1 and context.device.type == "cuda":
            self.network.synchronize_batch_norms()

    def initialize_weights(self) -> None:
        if self.recipe.pretrained_backbone:
            load_pretrained(self.network.detector.backbone, self.recipe.pretrained_backbone)

    def make_optimizer(self) -> NetworkOptimizer:
        return make_sgd_optimizer(self.network)

    def generate_batches(self, phase: Phase, seed: int) -> Iterator[list[JointSample]]:
        scenes = self.data.training.images_with_text
        generate = partial(self._generator.generate_batches, scenes, self.batch_size)
        return self.context.load_batches(generate, seed)

    def split_batch(self, batch: list[JointSample]) -> list[list[JointSample]]:
        min_local_size = max(self.schedule.batch_size // self.context.world_size, 1)
        count = math.ceil(min_local_size / (self.schedule.micro_batch_size or min_local_size))
        return [batch[start::count] for start in range(count)]

    def compute_loss(self, batch: list[JointSample], phase: Phase) -> Tensor:
        is_v2 = self.network.preset.architecture == "v2"
        adaptive = is_v2 if phase.adaptive is None else phase.adaptive
        losses = self._compute_losses(batch, adaptive, self.context.reduce_mean)
        return torch.stack(list(losses.values())).sum()

    def validate(self) -> dict[str, float]:
        """Return the mean losses on the first validation images, with a fixed augmentation."""
        scenes = self.data.validation.images_with_text[:_MAX_VALIDATION_IMAGES]
        means: dict[str, float] = {}
        for scene in scenes:
            batch = [self._generator.make_sample(scene, Random(0))]
            for key, loss in self._compute_losses(batch, False, lambda tensor: tensor).items():
                means[key] = means.get(key, 0) + loss.item() / len(scenes)
        return means

    def _compute_losses(
        self, batch: list[JointSample], adaptive: bool, reduce_mean: Callable[[Tensor], Tensor]
    ) -> dict[str, Tensor]:
        images, truths = zip(*batch, strict=True)
        padded = normalize_and_pad(images, self.network.preset.detection)
        inputs = to_input_tensor(padded, self.context.device)
        return compute_joint_losses(self.network, inputs, truths, adaptive, reduce_mean)
