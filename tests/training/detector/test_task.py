"""The targets and the losses of the `edge` detector."""

from itertools import repeat

import numpy as np
import pytest
import torch

from abc_edge.bezier import fit_box
from abc_edge.training.detector.data import Mosaic
from abc_edge.training.detector.loss import compute_detection_losses
from abc_edge.training.detector.targets import assign_targets
from abc_edge.training.detector.task import DetectorTask
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.loop import Trainer
from abc_edge.training.engine.run_directory import RunDirectory

OUTLINE = fit_box(40, 32, 160, 56)


def test_center_line_cells_are_positive_and_illegible_cells_are_ignored():
    illegible = np.array([(200, 100), (300, 100), (300, 140), (200, 140)])
    targets = assign_targets([Mosaic(None, [OUTLINE], [illegible])], 8)
    assert set(targets.cells[:, 1]) == {5}
    assert set(targets.cells[:, 2]) == set(range(5, 20))
    assert not targets.is_background[0, 14, 30] and targets.is_background[0, 25, 30]


def test_losses_vanish_only_for_exact_predictions():
    targets = assign_targets([Mosaic(None, [OUTLINE], [])], 8)
    outputs = torch.zeros(1, 18, 32, 48)
    outputs[:, 0] = -20
    for _, row, column in targets.cells:
        offsets = OUTLINE / 8 - (column + 0.5, row + 0.5)
        outputs[0, :, row, column] = torch.tensor([20, 0, *offsets.ravel()])
    assert max(compute_detection_losses(outputs, targets)) < 0.002
    shifted, false_positive = outputs.clone(), outputs.clone()
    shifted[:, 2:] += 1
    false_positive[0, 0, 20, 20] = 5
    assert compute_detection_losses(shifted, targets)[1] > 0.05
    assert compute_detection_losses(false_positive, targets)[0] > 0.1


@pytest.mark.unsanitized
def test_training_overfits_one_batch(load_recipe_and_data, tmp_path):
    phases = "{ steps = 60, rate = 2e-2, final_rate = 1e-2 }, { steps = 20, rate = 5e-3, bits = 4 }"
    recipe, data = load_recipe_and_data(phases, synthetic_fraction=0)
    recipe = recipe.replace(detector=recipe.detector.replace(warmup_steps=0))
    torch.manual_seed(0)
    task = DetectorTask(recipe, data, DistributedContext(torch.device("cpu")))
    phase = task.schedule.phases[0]
    batch = next(task.generate_batches(phase, 0))
    task.generate_batches = lambda *_: repeat(batch)
    initial_loss = task.compute_loss(batch, phase).item()
    assert Trainer(task, RunDirectory(tmp_path), None).train() == 80
    final_loss = task.compute_loss(batch, phase).item()
    assert final_loss < 0.5 * initial_loss


@pytest.mark.parametrize(("cjk_indices", "reach"), [([], 150), ([0], 40)])
def test_cells_of_a_long_word_predict_the_section_around_them(cjk_indices, reach):
    targets = assign_targets([Mosaic(None, [fit_box(0, 32, 384, 48)], [], cjk_indices)], 8)
    centers = (targets.cells[:, 2] + 0.5) * 8
    expected = np.clip(centers[:, None] + (-reach, reach), 0, 384)
    np.testing.assert_allclose(targets.outlines[:, [0, 3], 0], expected, atol=6.1)
    assert (targets.size_weights == 1).all()
