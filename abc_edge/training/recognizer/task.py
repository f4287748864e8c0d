"""The training task of the `edge` recognizer."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from abc_edge.graph.model import DETECTOR, RECOGNIZER, EdgeModel
from abc_edge.nn.edge.recognizer import CtcRecognizer
from abc_edge.nn.lowering.edge import lower_class_embeddings
from abc_edge.nn.precision import to_input_tensor, use_mixed_precision
from abc_edge.nn.quantization.quantizers import set_bits
from abc_edge.runtime.decoding.decoder import CtcDecoder
from abc_edge.text.charsets import split_alphabet
from abc_edge.training.checkpoints.transfer import list_row_characters
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.schedule import Phase
from abc_edge.training.data.dataset import DatasetSplits
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.optimizers import NetworkOptimizer, make_muon_optimizer
from abc_edge.training.engine.task import Task
from abc_edge.training.recognizer.adaptive import iterate_detected_words
from abc_edge.training.recognizer.class_embeddings import (
    BatchClassSelector,
    compute_glyph_embeddings,
)
from abc_edge.training.recognizer.data import CropBatch, CropGenerator, make_validation_batches
from abc_edge.training.recognizer.distillation import Teacher
from abc_edge.training.recognizer.loss import RecognitionLoss
from abc_edge.training.results import lower_networks


class RecognizerTask(Task[CropBatch]):
    part = RECOGNIZER
    network: CtcRecognizer

    def __init__(
        self,
        recipe: Recipe,
        data: DatasetSplits,
        context: DistributedContext,
        load_detector: Callable[[], nn.Module],
    ) -> None:
        """`load_detector` returns the quantized detector for an adaptive phase."""
        super().__init__(recipe, data, context)
        self._load_detector = load_detector
        self._loss = RecognitionLoss(recipe.alphabet)
        self._select_classes = None
        if embeddings := self.network.class_embeddings:
            self._select_classes = BatchClassSelector(recipe.alphabet, embeddings)
        self._teacher = None
        if recipe.teacher:
            self._teacher = Teacher(recipe.teacher, recipe)

    def initialize_weights(self) -> None:
        if (layer := self.network.class_embeddings) and self.recipe.cjk_fonts:
            characters = split_alphabet(self.recipe.alphabet)[1]
            fonts = self.data.training.synthetic_text.cjk_fonts
            weights = compute_glyph_embeddings(characters, fonts, layer.in_features)
            layer.weight.detach().copy_(torch.from_numpy(weights))

    def make_optimizer(self) -> NetworkOptimizer:
        return make_muon_optimizer(self.network, ("features.2.", *CtcRecognizer.class_layers))

    def generate_batches(self, phase: Phase, seed: int) -> Iterator[CropBatch]:
        self._generator.set_detected_samples(
            iterate_detected_words(self.data.training, self._lower_model())
            if phase.adaptive
            else ()
        )
        return self.context.load_batches(self._generate_in_worker, seed)

    def compute_loss(self, batch: CropBatch, phase: Phase) -> Tensor:
        logits = self._compute_logits(batch.crops)
        if self._select_classes:
            logits, alphabet = self._select_classes(logits, [label.text for label in batch.labels])
            return RecognitionLoss(alphabet)(logits, batch.labels)
        return self._loss(logits, batch.labels, batch.teacher_logits)

    def validate(self) -> dict[str, float]:
        """Return the accuracy on labeled outlines, from 0 to 1, without what the labels omit."""
        embeddings, matches = lower_class_embeddings(self.network), []
        decoder = CtcDecoder(self.recipe.alphabet, class_embeddings=embeddings)
        for batch in self._validation_batches:
            all_logits = self._compute_logits(batch.crops).cpu().numpy()
            for logits, label in zip(all_logits, batch.labels, strict=True):
                expected, actual = map(
                    label.conventions.normalize_text, (label.text, decoder(logits).text)
                )
                matches.append(expected == actual)
        return {"words_right": float(np.mean(matches))} if matches else {}

    @contextmanager
    def restrict_parameters(self, phase: Phase) -> Iterator[None]:
        """With `only_characters`, also zero the gradient rows of all other classes."""
        with super().restrict_parameters(phase), ExitStack() as hooks:
            if phase.only_characters:
                parameters = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
                row_characters = list_row_characters(self.network, self.recipe.alphabet, parameters)
                for name, characters in row_characters.items():
                    parameter = parameters[name]
                    mask = torch.zeros_like(parameter)
                    mask[[i for i, c in enumerate(characters) if c in phase.only_characters]] = 1
                    hooks.enter_context(parameter.register_hook(mask.mul))
            yield

    def _is_trained(self, parameter_name: str, phase: Phase) -> bool:
        if phase.only_characters and not parameter_name.startswith(CtcRecognizer.class_layers):
            return False
        return super()._is_trained(parameter_name, phase)

    @cached_property
    def _generator(self) -> CropGenerator:
        fraction = self.schedule.synthetic_fraction
        return CropGenerator(self.data.training, self.recipe, self.batch_size, fraction)

    @cached_property
    def _validation_batches(self) -> list[CropBatch]:
        return make_validation_batches(self.data.validation, self.recipe)

    def _generate_in_worker(self, seed: int) -> Iterator[CropBatch]:
        for batch in self._generator.generate_batches(seed):
            logits = self._teacher.compute_logits(batch.crops) if self._teacher else None
            yield batch._replace(teacher_logits=logits)

    def _lower_model(self) -> EdgeModel:
        """Return a model for running the detector. Its recognizer only makes it complete."""
        recipe, recognizer = self.recipe, deepcopy(self.network).cpu().eval()
        set_bits(recognizer, 8)
        networks = {DETECTOR: self._load_detector(), RECOGNIZER: recognizer}
        model = lower_networks(networks, recipe, recipe.alphabet, recipe.name)
        assert isinstance(model, EdgeModel)
        return model

    def _compute_logits(self, crops: np.ndarray) -> Tensor:
        with use_mixed_precision(self.context.device):
            return self.network(to_input_tensor(crops, self.context.device)).float()
