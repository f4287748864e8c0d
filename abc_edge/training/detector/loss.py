"""The losses of the `edge` detector."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from abc_edge.bezier import sample_sides, to_polygon
from abc_edge.graph.config import MAX_LOG_SCALE
from abc_edge.nn.edge.detector import Detector
from abc_edge.nn.precision import copy_like, copy_to_device
from abc_edge.training.detector.targets import Targets

_POINTS_PER_SIDE = 7
# The detector cannot tell the reading direction, so it predicts words as running right or up, and
# must swap their ends at some angle. Within this range, which few words have, both orders count.
_AMBIGUOUS_DEGREES = (48, 76)


def compute_detection_losses(outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Return the score's quality focal loss (Li et al., 2020), and the outline loss.

    `outputs` are float32 (images, channels, rows, columns).
    """
    image_indices, rows, columns = copy_to_device(targets.cells, outputs.device).T
    positives = outputs[image_indices, :, rows, columns]
    errors = _compute_outline_errors(positives, targets)
    weights, size_weights = (
        copy_like(array, outputs) for array in (targets.cell_weights, targets.size_weights)
    )
    total_weight = weights.sum().clamp(min=50)
    outline_loss = (torch.log1p(2 * errors) / 2 * weights * size_weights).sum() / total_weight
    quality = size_weights / (1 + (errors.detach() / 0.4).square())
    # Indexing with the mask would wait for the device, to count its cells.
    background_losses = _compute_focal_loss(outputs[:, 0], torch.zeros_like(outputs[:, 0]))
    score_loss = (_compute_focal_loss(positives[:, 0], quality) * weights).sum()
    score_loss = score_loss + (background_losses * copy_like(targets.is_background, outputs)).sum()
    return 2 * score_loss / total_weight, outline_loss


def _compute_outline_errors(positives: Tensor, targets: Targets) -> Tensor:
    """Return, for each positive cell, the mean error of its outline's points, in word heights."""
    centers = copy_like((targets.cells[:, None, :0:-1] + 0.5) * Detector.stride, positives)
    scales = positives[:, 1, None, None].clamp(max=MAX_LOG_SCALE).exp()
    control_points = positives[:, 2:].unflatten(1, (-1, 2)) * scales
    basis = copy_like(to_polygon(np.eye(control_points.shape[1]), _POINTS_PER_SIDE), positives)
    predicted = basis @ control_points * Detector.stride
    expected = copy_like(to_polygon(targets.outlines, _POINTS_PER_SIDE), positives) - centers
    heights = copy_like(targets.heights, positives)[:, None]

    def compute_errors(points: Tensor) -> Tensor:
        # The tolerance grows with a point's distance from the cell.
        tolerances = 0.75 * heights + 0.25 * points.norm(dim=2) + 1
        return (((predicted - points).square().sum(2) + 1e-2).sqrt() / tolerances).mean(1)

    top, bottom = sample_sides(targets.outlines, 2)
    directions = np.angle(np.diff(top + bottom, axis=1)[:, 0] @ [1, 1j], deg=True)
    start, stop = _AMBIGUOUS_DEGREES
    angles = copy_like((directions - start) % 360, positives)
    forward, backward = compute_errors(expected), compute_errors(expected.roll(_POINTS_PER_SIDE, 1))
    errors = torch.where(angles > 180, forward, backward)
    return torch.where(angles % 180 < stop - start, torch.minimum(forward, backward), errors)


def _compute_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    cross_entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return cross_entropy * (logits.sigmoid() - targets).square()
