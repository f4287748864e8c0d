"""The paper's losses, as AdelaiDet computes them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from abc_edge.nn.abcnet.align import align_levels
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.precision import copy_like, copy_to_device, use_mixed_precision
from abc_edge.runtime.pipelines.abcnet.detection import BOX, CENTERNESS, CURVES, SCORE
from abc_edge.training.joint.targets import (
    FcosTargets,
    GroundTruth,
    add_detected_words,
    assign_targets,
)

_FOCAL_ALPHA = 0.25
_RECOGNITION_WEIGHT = 0.05


def compute_joint_losses(
    network: AbcNet,
    images: Tensor,
    truths: Sequence[GroundTruth],
    adaptive: bool,
    reduce_mean: Callable[[Tensor], Tensor] = lambda tensor: tensor,
) -> dict[str, Tensor]:
    """Return the five weighted losses by log key. Only training mode uses mixed precision.

    With `adaptive`, detections are recognized as well as labels. `reduce_mean` averages the
    normalizers over all processes.
    """
    preset, recognizer = network.preset, network.recognizer
    with use_mixed_precision(images.device, network.training):
        maps, features = network.detector(images)
        if adaptive:
            words = add_detected_words(truths, maps, preset.detection)
        else:
            words = [(truth.outlines, truth.class_ids) for truth in truths]
        outlines, ids = zip(*words, strict=True)
        target_ids = np.concatenate(ids).astype(np.int64)
        grid = preset.recognition.crop_height, preset.recognition.crop_width
        logits = recognizer.encode(align_levels(features, outlines, *grid))
        if recognizer.attention is not None:
            logits = recognizer.attention(logits, copy_to_device(target_ids, images.device))
    targets = assign_targets(truths, [level.shape[2:] for level in maps], preset.detection.strides)
    cells = torch.cat([level.flatten(2) for level in maps], 2).transpose(1, 2).flatten(0, 1).float()
    compute_loss = _compute_attention_loss if preset.uses_attention else _compute_ctc_loss
    recognition_loss = _RECOGNITION_WEIGHT * compute_loss(logits.float(), target_ids)
    return _compute_fcos_losses(cells, targets, reduce_mean) | {"reading_loss": recognition_loss}


def _compute_fcos_losses(
    cells: Tensor, targets: FcosTargets, reduce_mean: Callable[[Tensor], Tensor]
) -> dict[str, Tensor]:
    """`cells` are the predictions (cells, channels)."""
    boxes, curves, is_scored = (
        copy_like(a, cells) for a in (targets.boxes, targets.curves, targets.is_scored)
    )
    indices = copy_to_device(targets.positive_indices, cells.device)
    positives = cells[indices]
    opposite_sides = boxes.unflatten(1, (2, 2))
    centerness = (opposite_sides.amin(1) / opposite_sides.amax(1)).prod(1).sqrt()
    count, total = reduce_mean(torch.stack([cells.new_full((), len(indices)), centerness.sum()]))
    count, weights = count.clamp(min=1), centerness / total.clamp(min=1e-6)

    logits = cells[:, SCORE]
    labels = torch.zeros_like(logits).index_fill_(0, indices, 1)
    cross_entropy = F.binary_cross_entropy_with_logits(logits, labels, is_scored, reduction="none")
    alpha = torch.where(labels > 0, _FOCAL_ALPHA, 1 - _FOCAL_ALPHA)
    centerness_loss = F.binary_cross_entropy_with_logits(
        positives[:, CENTERNESS], centerness, reduction="sum"
    )
    curve_errors = F.smooth_l1_loss(positives[:, CURVES], curves, reduction="none").mean(1)
    return {
        "score_loss": (alpha * (logits.sigmoid() - labels).square() * cross_entropy).sum() / count,
        "centreness_loss": centerness_loss / count,
        "box_loss": (weights * (1 - _compute_giou(positives[:, BOX].relu(), boxes))).sum(),
        "curve_loss": (weights * curve_errors).sum(),
    }


def _compute_giou(a: Tensor, b: Tensor) -> Tensor:
    """Return the generalized IoU of boxes (N, 4), given as distances from a point to each side."""

    def compute_area(sides: Tensor) -> Tensor:
        # The gradient of `prod` would wait for the device, to test for zeros.
        return (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])

    intersection, hull = compute_area(torch.minimum(a, b)), compute_area(torch.maximum(a, b))
    union = compute_area(a) + compute_area(b) - intersection
    return (intersection + 1) / (union + 1) - (hull - union) / hull


def _compute_attention_loss(logits: Tensor, target_ids: np.ndarray) -> Tensor:
    """Sum the cross-entropy over all steps, including those after the end of the text."""
    targets = copy_to_device(target_ids, logits.device)
    return F.cross_entropy(logits.transpose(1, 2), targets) * target_ids.shape[1]


def _compute_ctc_loss(logits: Tensor, target_ids: np.ndarray) -> Tensor:
    count, step_count, class_count = logits.shape
    is_character = target_ids != class_count - 1
    return F.ctc_loss(
        logits.log_softmax(2).transpose(0, 1),
        copy_to_device(target_ids[is_character], logits.device),
        torch.full((count,), step_count),
        torch.from_numpy(is_character.sum(1)),
        blank=class_count - 1,
        zero_infinity=True,
    )
