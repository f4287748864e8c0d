"""Joint training of the paper's networks. test_adelaidet_parity.py checks the losses."""

import json
import subprocess

import numpy as np
import pytest

from abc_edge import Spotter
from abc_edge.graph.config import AbcNetDetectionConfig
from abc_edge.nn.abcnet.presets import PRESETS
from abc_edge.training import api
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from abc_edge.training.config.recipe import Augmentation
from tests.support.adelaidet import Reference, make_narrow_preset
from tests.support.environment import TORCHRUN

pytestmark = pytest.mark.unsanitized

RECIPE = """
name = "trial"
preset = "{preset}"
scenes = [{{ folder = "scenes", hold_out = false }}]
{keys}
[joint]
batch = {batch_size}
at_once = {micro_batch_size}
warm_up = 50
phases = [{phases}]
[augmentation]
short_sides = [120]
long_side = 160
crop = false
"""


@pytest.fixture
def make_command(cli, font, tmp_path, run_directory):
    """Synthesize four scenes, and return a function that returns the `train` arguments."""
    (tmp_path / "words.txt").write_text("cafe\nopen\nexit\nsale\nbar\ntaxi\n")
    options = ["--fonts", font, "--words", tmp_path / "words.txt", "--count", 4, "--size", 160]
    assert cli("synth", tmp_path / "scenes", *options)[0] == 0

    def write_recipe(preset, phases, keys="", batch_size=2, micro_batch_size=0):
        (tmp_path / "recipe.toml").write_text(RECIPE.format(**locals()))
        return ["train", tmp_path / "recipe.toml", "--data", tmp_path, "-o", run_directory]

    return write_recipe


@pytest.mark.slow
def test_v2_overfits_four_images_from_imagenet_weights(cli, make_command, run_directory, tmp_path):
    # At the paper's learning rate, this would take thousands of steps.
    phases = """{ steps = 200, rate = 1e-2, final_rate = 5e-2 },
        { steps = 250, rate = 5e-2, final_rate = 5e-2 }, { steps = 200, rate = 5e-2 }"""
    keys = 'imagenet = "timm/resnet50.tv_in1k"'
    assert cli(*make_command("totaltext_v2", phases, keys, batch_size=4))[0] == 0
    options = ["--model", run_directory / "model.safetensors", "--size", 160, "--json"]
    status, out, _ = cli("eval", tmp_path / "scenes", *options)
    score = json.loads(out)["end_to_end"]
    assert status == 0 and score["labelled"] >= 8 and score["hmean"] >= 90


def test_adelaidet_checkpoint_is_quantized_with_a_new_alphabet(
    cli, make_command, shared, run_directory, tmp_path
):
    reference = Reference(shared, "totaltext_r18_fp", tmp_path)
    phases = "{ steps = 1, rate = 1e-3, bits = 8 }, { steps = 1, rate = 1e-3, bits = 3 }"
    command = make_command(reference.name, phases, 'alphabet = "\u00e9cba"')
    assert cli(*command, "--from", reference.checkpoint)[0] == 0
    spotter = Spotter(run_directory / "model.safetensors", size=160)
    assert spotter.backend == "native" and spotter.model.alphabet == "\u00e9cba\u53e3"
    assert {node.bits for node in spotter.model.detector if hasattr(node, "bits")} == {3}
    expected = reference.state["roi_heads.recognizer.attention.out.weight"][[67, 66, 65, 95, 96]]
    np.testing.assert_allclose(spotter.model.recognizer[-1].output[1:], expected, atol=2e-3)
    assert "non-commercial" in spotter.model.credits


@pytest.mark.usefixtures("make_command")
def test_dataset_fine_tunes_an_adelaidet_checkpoint(cli, shared, tmp_path, monkeypatch):
    make_recipe, small = api.make_recipe, Augmentation((96,), 128)
    monkeypatch.setattr(api, "make_recipe", lambda *a: make_recipe(*a).replace(augmentation=small))
    name, run = "totaltext_r18_w4a4", tmp_path / "run"
    detection = AbcNetDetectionConfig(120, 160, 0.9)
    monkeypatch.setitem(PRESETS, name, PRESETS[name].replace(detection=detection))
    options = ["--from", Reference(shared, name, tmp_path).checkpoint, "--steps", 1, "-o", run]
    status, _, err = cli("train", tmp_path / "scenes", *options)
    assert status == 1 and "need a preset" in err
    status, out, _ = cli("train", tmp_path / "scenes", *options, "--preset", name)
    assert status == 0 and "before training" in out
    assert load_initial_checkpoint(run).progress["joint"].bits == 4


def test_only_layers_takes_stored_names(cli, make_command, run_directory, monkeypatch):
    monkeypatch.setitem(PRESETS, "totaltext_v2", make_narrow_preset("totaltext_v2"))
    prefixes = '["recogniser.linear.", "detector.head.shape."]'
    phase = f"{{ steps = 1, rate = 1e-3, only_layers = {prefixes} }}"
    assert cli(*make_command("totaltext_v2", phase))[0] == 0
    names = load_initial_checkpoint(run_directory / "joint.state.safetensors").tensors
    assert {name for name in names if name.startswith("joint.optimiser.")} == {
        f"joint.optimiser.{layer}.{parameter}.momentum"
        for layer in ("recogniser.linear", "detector.head.shape")
        for parameter in ("weight", "bias")
    }


@pytest.mark.own_process
def test_two_processes_accumulate_gradients_at_order_5(make_command, run_directory):
    phase = "{ steps = 2, rate = 1e-3, adaptive = true }"
    command = make_command("totaltext_r18_fp", phase, "[detector_network]\norder = 5", 4, 1)
    result = subprocess.run([*TORCHRUN, "-m", "abc_edge", *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    tensors = load_initial_checkpoint(run_directory).tensors
    assert len(tensors["joint.network.detector.head.shape.bias"]) == 5 + 24
