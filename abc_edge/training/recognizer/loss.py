"""The losses of the `edge` recognizer. Logits are float32 (N, steps, classes), blank last."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from abc_edge.nn.precision import copy_like, copy_to_device
from abc_edge.text.bidi import compute_visual_order
from abc_edge.training.data.conventions import PUNCTUATION
from abc_edge.training.recognizer.samples import Label

_TEMPERATURE = 2
# The loss is that of a crop of this many steps.
_STEPS_PER_LOSS_UNIT = 16


class RecognitionLoss:
    """CTC that does not penalize what a label omits: case, punctuation or spaces."""

    def __init__(self, alphabet: str) -> None:
        self._class_ids = ids = {character: index for index, character in enumerate(alphabet)}
        self._blank = len(alphabet)
        self._lowercase_ids = np.array(
            [*(ids.get(c.lower(), ids[c]) for c in alphabet), self._blank]
        )

    def __call__(
        self, logits: Tensor, labels: Sequence[Label], teacher_logits: np.ndarray | None = None
    ) -> Tensor:
        """Return the CTC and distillation losses per step, so that no crop width is favored."""
        losses = self.compute_ctc_losses(logits, labels)
        if teacher_logits is not None:
            losses = losses + compute_distillation_losses(logits, teacher_logits)
        return losses.mean() * _STEPS_PER_LOSS_UNIT / logits.shape[1]

    def compute_ctc_losses(self, logits: Tensor, labels: Sequence[Label]) -> Tensor:
        """Return (N,): the negative log likelihood of each label, or 0 if it is too long.

        An omitted mark counts as a blank or, between two labeled words, as their space.
        """
        log_probabilities = logits.log_softmax(2)
        losses = self._compute_pooled_losses(log_probabilities, labels, self._blank)
        rows = [
            i
            for i, label in enumerate(labels)
            if not label.conventions.has_punctuation and " " in label.text
        ]
        if not rows:
            return losses
        lines, indices = (
            [labels[row] for row in rows],
            copy_to_device(np.array(rows), logits.device),
        )
        others = self._compute_pooled_losses(
            log_probabilities[indices], lines, self._class_ids[" "]
        )
        return losses.scatter_reduce(0, indices, others, "amin")

    def _compute_pooled_losses(
        self, log_probabilities: Tensor, labels: Sequence[Label], mark_class: int
    ) -> Tensor:
        """Return the CTC losses after summing the classes that each label does not tell apart."""
        class_maps = np.stack([self._make_class_map(label, mark_class) for label in labels])
        device = log_probabilities.device
        if not all(all(label.conventions) for label in labels):
            indices = copy_to_device(class_maps, device)[:, None].expand_as(log_probabilities)
            pooled = torch.full_like(log_probabilities, 1e-30)
            log_probabilities = pooled.scatter_add(2, indices, log_probabilities.exp()).log()
        targets = [
            class_map[self._class_ids[label.text[index]]]
            for label, class_map in zip(labels, class_maps, strict=True)
            for index in compute_visual_order(label.text)
        ]
        return F.ctc_loss(
            log_probabilities.transpose(0, 1),
            copy_to_device(np.array(targets, np.int64), device),
            torch.full((len(labels),), log_probabilities.shape[1]),
            torch.tensor([len(label.text) for label in labels]),
            blank=self._blank,
            reduction="none",
            zero_infinity=True,
        )

    def _make_class_map(self, label: Label, mark_class: int) -> np.ndarray:
        class_map = (
            np.arange(self._blank + 1) if label.conventions.has_case else self._lowercase_ids.copy()
        )
        if not label.conventions.has_punctuation:
            marks = self._class_ids.keys() & set(PUNCTUATION) - set(label.text)
            class_map[[self._class_ids[mark] for mark in marks]] = mark_class
        if not (label.conventions.has_spaces or " " in label.text) and " " in self._class_ids:
            class_map[self._class_ids[" "]] = self._blank
        return class_map


def compute_distillation_losses(logits: Tensor, teacher_logits: np.ndarray) -> Tensor:
    """Return (N,): the KL divergence from the teacher's distributions, summed over the steps."""
    student, teacher = (
        (scores / _TEMPERATURE).log_softmax(2)
        for scores in (logits, copy_like(teacher_logits, logits))
    )
    return F.kl_div(student, teacher, reduction="none", log_target=True).sum((1, 2)) * _TEMPERATURE
