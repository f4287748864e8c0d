"""Distillation, adaptive phases and new characters in the `edge` recognizer's training."""

import numpy as np
import pytest
import torch

from abc_edge import ModelError
from abc_edge.graph.interpreter import run_network
from abc_edge.graph.serialization import load_model
from abc_edge.image.color import GRAY_WEIGHTS
from abc_edge.text.charsets import PRINTABLE_ASCII
from abc_edge.training.engine.distributed import DistributedContext
from abc_edge.training.recognizer.adaptive import iterate_detected_words
from abc_edge.training.recognizer.distillation import Teacher
from abc_edge.training.recognizer.loss import compute_distillation_losses
from abc_edge.training.recognizer.task import RecognizerTask
from tests.support.environment import SAMPLE, STORED
from tests.support.training import NARROW_NETWORKS

pytestmark = pytest.mark.unsanitized
TEACHER = STORED / "model-3.safetensors"


def make_task_and_batch(recipe, data):
    torch.manual_seed(0)
    task = RecognizerTask(recipe, data, DistributedContext(torch.device("cpu")), None)
    return task, next(task.generate_batches(task.schedule.phases[0], 0))


def test_distillation_loss_is_minimal_for_equal_logits():
    teacher_logits = np.random.default_rng(0).normal(0, 5, (1, 8, 10)).astype(np.float32)
    logits = torch.tensor(np.concatenate([teacher_logits, teacher_logits[:, ::-1]]))
    equal, different = compute_distillation_losses(logits, teacher_logits.repeat(2, 0))
    assert abs(equal) < 1e-4 and different > 10


def test_task_adds_the_distillation_loss_of_the_teachers_logits(load_recipe_and_data):
    recipe, data = load_recipe_and_data(sections=NARROW_NETWORKS + "color = true")
    task, batch = make_task_and_batch(recipe.replace(teacher=str(TEACHER)), data)
    expected = run_network(
        load_model(TEACHER).recognizer, batch.crops[0] @ np.float32(GRAY_WEIGHTS)[:, None]
    )[-1][0]
    np.testing.assert_allclose(batch.teacher_logits[0], expected, atol=1e-2)

    phase = task.schedule.phases[0]
    ctc_loss = task.compute_loss(batch._replace(teacher_logits=None), phase)
    distillation_loss = task.compute_loss(batch, phase) - ctc_loss
    assert distillation_loss > 10
    (gradient,) = torch.autograd.grad(distillation_loss, task.network.from_context.bias)
    assert gradient.norm() > 1


def test_teacher_must_have_the_recipes_alphabet_and_channels(load_recipe_and_data, spotter):
    recipe, _ = load_recipe_and_data()
    with pytest.raises(ModelError, match=r"\(3 characters\).*got 95 characters"):
        Teacher(str(TEACHER), recipe.replace(alphabet="abc"))
    with pytest.raises(ModelError, match="color = true"):
        Teacher("edge-w4a4", recipe.replace(alphabet=spotter.model.alphabet))


def test_only_characters_restricts_gradients_to_their_rows(load_recipe_and_data):
    task, batch = make_task_and_batch(*load_recipe_and_data())
    phase = task.schedule.phases[0].replace(only_characters="E")
    with task.restrict_parameters(phase):
        task.compute_loss(batch, phase).backward()
    gradients = {name: p.grad for name, p in task.network.named_parameters() if p.grad is not None}
    assert {name.split(".")[0] for name in gradients} == {"from_context", "from_column"}
    for gradient in gradients.values():
        assert gradient.nonzero()[:, 0].unique().tolist() == [PRINTABLE_ASCII.index("E")]
    assert all(parameter.requires_grad for parameter in task.network.parameters())


def test_adaptive_samples_are_the_runtimes_matching_detections(
    load_recipe_and_data, spotter, tmp_path
):
    (tmp_path / "scenes/b.txt").write_text("700,255,935,310,Espresso\n0,0,50,20,nothing\n")
    samples = list(iterate_detected_words(load_recipe_and_data()[1].training, spotter.model))
    detected = [detection.bezier for detection in spotter.detect(SAMPLE)]
    assert {sample.label.text for sample in samples} == {"Espresso"}
    assert all(any(np.allclose(s.outline, outline) for outline in detected) for s in samples)


def test_adaptive_phase_needs_a_quantized_detector(cli, make_command):
    command = make_command(recognizer="{ steps = 1, rate = 1e-4, bits = 4, adaptive = true }")
    status, _, err = cli(*command, "--part", "recogniser")
    assert status == 1 and "--part detector" in err
    assert cli(*command)[0] == 0
