"""A training step waits for the device once, for its loss, apart from PyTorch's CTC kernel."""

import sys
from contextlib import nullcontext
from itertools import repeat

import numpy as np
import pytest
import torch

from abc_edge.nn.abcnet.presets import PRESETS
from abc_edge.nn.quantization.quantizers import set_bits
from abc_edge.training.config.recipe_file import RecipeFile
from abc_edge.training.data.conventions import LabelConventions
from abc_edge.training.detector.task import DetectorTask
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.engine.loop import Trainer
from abc_edge.training.engine.run_directory import RunDirectory
from abc_edge.training.joint.task import JointTask
from abc_edge.training.recognizer.samples import Label
from abc_edge.training.recognizer.task import RecognizerTask
from tests.support.adelaidet import make_narrow_preset
from tests.support.device_waits import DEVICE, record_waits
from tests.support.training import ONE_STEP
from tests.training.joint.test_task import RECIPE as JOINT_RECIPE

pytestmark = pytest.mark.unsanitized
CONTEXT = DistributedContext(DEVICE)


@pytest.fixture
def record_step(monkeypatch, run_directory):
    """Return a function that returns the waits of one step of a task, after its calibration."""
    # Autocast and the fused Adam reject the meta device.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(
        sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_, **__: None
    )
    monkeypatch.setattr(
        "abc_edge.training.engine.loop.change_bits",
        lambda network, bits, _: set_bits(network, bits),
    )

    def record_task(task, edit_batch=lambda batch: batch):
        batch = edit_batch(next(task.generate_batches(task.schedule.phases[0], 0)))
        task.generate_batches = lambda *_: repeat(batch)
        steps = Trainer(task, RunDirectory(run_directory), None)._run_steps()
        with record_waits() as waits:
            next(steps)
        return waits

    return record_task


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: torch.ones(2).to(x),
        lambda x: x[torch.tensor([0])],
        lambda x: x.new_tensor([1]),
    ],
)
def test_recorder_finds_each_kind_of_wait(operation):
    x = torch.empty(2, device=DEVICE)
    with record_waits() as waits:
        operation(x)
    assert waits


def test_detector_step_waits_once(load_recipe_and_data, record_step):
    recipe, data = load_recipe_and_data(ONE_STEP, synthetic_fraction=0)
    assert record_step(DetectorTask(recipe, data, CONTEXT)) == ["item"]


@pytest.mark.parametrize(
    ("uses_attention", "adaptive", "expected"),
    [(True, "false", ["item"]), (False, "true", ["copy to cpu", "ctc_loss", "item"])],
)
def test_joint_step_waits_only_for_detections_in_ctc_and_for_its_loss(
    load_recipe_and_data, record_step, monkeypatch, tmp_path, uses_attention, adaptive, expected
):
    name = "totaltext_r18_w4a4"
    monkeypatch.setitem(
        PRESETS, name, make_narrow_preset(name).replace(uses_attention=uses_attention)
    )
    phases = f"{{ steps = 1, rate = 1e-4, bits = 4, adaptive = {adaptive} }}"
    text = JOINT_RECIPE.format(
        preset=name, phases=phases, keys="", batch_size=1, micro_batch_size=0
    )
    (tmp_path / "joint.toml").write_text(text)
    recipe = RecipeFile(tmp_path / "joint.toml").resolve(tmp_path, tmp_path)
    assert record_step(JointTask(recipe, load_recipe_and_data()[1], CONTEXT)) == expected


def test_recognizer_step_waits_only_in_ctc_and_for_its_loss(load_recipe_and_data, record_step):
    recipe, data = load_recipe_and_data(recognizer=ONE_STEP, synthetic_fraction=0)

    def add_teacher_and_line(batch):
        shape = len(batch.crops), (batch.crops.shape[2] - 2) // 4, len(recipe.alphabet) + 1
        labels = [Label("a b", LabelConventions(False, False, False)), *batch.labels[1:]]
        return batch._replace(labels=labels, teacher_logits=np.zeros(shape, np.float32))

    waits = record_step(RecognizerTask(recipe, data, CONTEXT, None), add_teacher_and_line)
    assert waits == ["ctc_loss", "ctc_loss", "item"]
