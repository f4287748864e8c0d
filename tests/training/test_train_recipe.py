"""`abc-edge train RECIPE` and `train_recipe`, for the `edge` family."""

import json

import pytest
import torch

from abc_edge import Spotter
from abc_edge.graph import nodes
from abc_edge.graph.serialization import load_model
from abc_edge.training import train_recipe
from abc_edge.training.checkpoints.initial import load_initial_checkpoint
from tests.support.environment import ROOT, SAMPLE, get_texts, require_chinese_font
from tests.support.training import NARROW_NETWORKS, ONE_STEP

pytestmark = pytest.mark.unsanitized


def test_parts_train_separately_into_one_model(cli, make_command, run_directory):
    status, out, err = cli(*make_command(), "--part", "detector")
    assert status == 0 and "This part is finished" in out and "4/4" in err
    assert not (run_directory / "model.safetensors").exists()
    status, out, _ = cli(*make_command())
    assert status == 0 and "model.safetensors" in out
    spotter = Spotter(run_directory / "model.safetensors")
    assert spotter.model.name == "trial" and spotter(SAMPLE) == []


def test_omitted_settings_are_inherited_from_the_initial_checkpoint(make_command, tmp_path):
    path = make_command(ONE_STEP, ONE_STEP, sections="[reading]\nmin_score = 0.3")[1]
    directories = {"data_directory": tmp_path, "assets_directory": tmp_path}
    thread_count = torch.get_num_threads()
    result = train_recipe(path, tmp_path / "run", initial="edge-w1a1", **directories)
    assert result.step_count == 2 and result.initial_scores["pictures"] == 1
    assert torch.get_num_threads() == thread_count
    spotter, initial = Spotter(result.model_path), Spotter("edge-w1a1").model
    assert spotter.model.recognition == initial.recognition.replace(min_score=0.3)
    assert (spotter.model.credits, spotter.model.detection) == (initial.credits, initial.detection)
    assert len(spotter.model.detector) == len(initial.detector)


def test_alphabet_is_inherited_and_credits_accumulate_once(cli, make_command, tmp_path):
    keys = 'alphabet = "Esproinc"\ncredits = "First."'
    assert cli(*make_command(ONE_STEP, ONE_STEP, 0, keys))[0] == 0
    command = make_command(ONE_STEP, ONE_STEP, 0, keys='credits = "Second."', sections="")
    for initial, output in (("run", "second"), ("second", "third")):
        assert cli(*command, "--from", tmp_path / initial, "-o", tmp_path / output)[0] == 0
        model = load_model(tmp_path / output / "model.safetensors")
        assert (model.alphabet, model.credits) == ("Esproinc", "Second. First.")


def test_one_step_from_the_shipped_checkpoint_keeps_its_accuracy(cli, make_command, run_directory):
    assert cli(*make_command(ONE_STEP, ONE_STEP, sections=""), "--from", "edge-w4a4")[0] == 0
    assert "Espresso" in get_texts(Spotter(run_directory / "model.safetensors")(SAMPLE))


@pytest.mark.parametrize("order", [4, 5])
def test_higher_orders_train_at_every_bit_width(cli, make_command, run_directory, order):
    phases = ", ".join(f"{{ steps = 1, rate = 1e-3, bits = {bits} }}" for bits in (8, 4, 3, 2, 1))
    sections = NARROW_NETWORKS.replace("neck = 8", f"neck = 8\norder = {order}")
    sections += "[detection]\ncell_score = 0.01\noutline_score = 0.01\ncloser_below = 0\n"
    assert cli(*make_command(phases, phases, sections=sections))[0] == 0
    spotter = Spotter(run_directory / "model.safetensors", size=64, min_score=0)
    assert {getattr(node, "bits", 8) for node in spotter.model.detector} == {1, 8}
    assert {word.bezier.shape for word in spotter(SAMPLE)} == {(2 * order + 2, 2)}


def test_bi_real_networks_start_from_a_checkpoint_of_the_output_scheme(
    cli, make_command, run_directory
):
    sections = "[detector_network]\nstreams = true\n[recogniser_network]\nstreams = true\n"
    command = make_command(ONE_STEP, ONE_STEP, keys='teacher = "edge-w4a4"', sections=sections)
    status, out, _ = cli(*command, "--from", "edge-w4a4")
    assert status == 0 and "before training" in out
    model = load_model(run_directory / "model.safetensors")
    types = nodes.infer_types(model.detector, model.input_type)
    assert {tensor.qmax for tensor in types[1:-1]} == {15, 127}


def test_graft_trains_new_layers_and_keeps_the_others(cli, make_command, run_directory):
    phase = '{{ steps = 2, rate = 1e-2, bits = 4, only_layers = ["{}"] }}'
    phases = phase.format("backbone.stem."), phase.format("features.3.")
    binary = (ROOT / "recipes/edge-w1a1.toml").read_text()
    sections = binary[binary.index("[detector_network]") : binary.index("[reading]")]
    status, _, err = cli(*make_command(*phases, sections=sections), "--from", "edge-w4a4")
    assert status == 1 and "not the recipe's detector" in err
    command = make_command(*phases, keys="graft = true", sections=sections)
    assert cli(*command, "--from", "edge-w4a4")[0] == 0
    before, after = (
        load_initial_checkpoint(name).get_weights("detector")
        for name in ("edge-w4a4", run_directory)
    )
    assert torch.equal(before["head.tower.conv.weight"], after["head.tower.conv.weight"])
    assert after["backbone.stem.conv.weight"].shape == (16, 3, 4, 4)


@pytest.mark.parametrize(
    ("phases", "options", "message"),
    [
        (ONE_STEP, ["--from", "edge-w4a4"], "not the recipe's detector"),
        (ONE_STEP, ["--steps", 5], "sets its own"),
        ("{ step = 2 }", [], "unknown field `step` - at `$.detector.phases[0]`"),
        ("{ steps = 0, rate = 0.1, bits = 4 }", [], "steps must be from 1 to inf, got 0"),
        ("{ steps = 2, rate = 0.1 }", [], "last phase must set bits"),
        ('{ steps = 1, rate = 0.1, bits = 4, only_layers = ["tail."] }', [], "selects no"),
        ("{ steps = 9, rate = 1e38 }, " + ONE_STEP, [], "lower the rate"),
    ],
)
def test_error_names_the_invalid_setting(cli, make_command, phases, options, message):
    status, _, err = cli(*make_command(phases), *options)
    assert status == 1 and message in err


def test_graft_widens_a_recognizer_and_adds_class_embeddings(make_command, tmp_path):
    (tmp_path / "words.txt").write_text("北京\n银行\n", "utf-8")
    alphabet = load_initial_checkpoint("edge-w4a4").alphabet + "\ufffc北京银行"
    keys = f"""graft = true
cjk_fonts = "{require_chinese_font()}"
cjk_words = "words.txt"
alphabet = {json.dumps(alphabet)}"""
    sections = """[styles]
cjk = 1
[recogniser_network]
widths = [32, 48, 96, 128, 192]
embedding = 8"""
    path = make_command("", ONE_STEP, keys=keys, sections=sections)[1]
    directories = {"data_directory": tmp_path, "assets_directory": tmp_path}
    result = train_recipe(path, tmp_path / "run", initial="edge-w4a4", **directories)
    spotter = Spotter(result.model_path)
    assert spotter.model.alphabet == alphabet
    assert spotter.model.class_embeddings.weights.shape == (5, 8)
    assert {"Espresso", "COFFEE"} <= set(get_texts(spotter(SAMPLE)))
