"""Checkpoints and interrupted runs that earlier releases wrote."""

import json
import shutil

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from abc_edge import ModelError, Spotter
from abc_edge.graph.serialization import load_model
from abc_edge.nn.abcnet.presets import PRESETS
from abc_edge.nn.edge.config import DetectorConfig, RecognizerConfig
from abc_edge.training.checkpoints.checkpoint import HEADER_KEY, load_checkpoint, save_checkpoint
from abc_edge.training.checkpoints.initial import SHIPPED_CHECKPOINT_DIRECTORY
from abc_edge.training.engine.optimizers import NetworkOptimizer
from tests.support.adelaidet import make_narrow_preset
from tests.support.environment import SAMPLE, STORED, get_texts
from tests.support.training import write_scenes

pytestmark = pytest.mark.unsanitized


def read_header(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()[HEADER_KEY])


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_checkpoint_fine_tunes_with_the_settings_of_its_format(cli, tmp_path, version):
    path = STORED / f"checkpoint-{version}.safetensors"
    assert read_header(path)["version"] == version
    options = "--from", path, "-o", tmp_path / "run", "--steps", 1
    status, out, _ = cli("train", write_scenes(tmp_path / "scenes"), *options)
    assert status == 0 and "before training" in out
    spotter = Spotter(tmp_path / "run/model.safetensors")
    assert "Espresso" in get_texts(spotter(SAMPLE))
    expected = load_model(STORED / f"model-{version}.safetensors")
    assert spotter.model.detection == expected.detection
    assert spotter.model.recognition == expected.recognition


def test_saving_reproduces_the_stored_header(tmp_path):
    path = SHIPPED_CHECKPOINT_DIRECTORY / "edge-w4a4.safetensors"
    save_checkpoint(load_checkpoint(path), tmp_path / "saved")
    assert read_header(tmp_path / "saved") == read_header(path)


def test_format_1_network_sizes_are_inferred_from_the_tensors(tmp_path):
    tensors = {}
    for path in (STORED / "run-3-edge").glob("*.safetensors"):
        tensors |= load_checkpoint(path).tensors
    header = {"version": 1, "alphabet": "", "progress": {}}
    save_file(tensors, tmp_path / "old", {HEADER_KEY: json.dumps(header)})
    settings = load_checkpoint(tmp_path / "old").settings
    expected = DetectorConfig(widths=(8,) * 4, block_counts=(1,) * 4, neck_width=8)
    assert settings.detector_network == expected
    assert settings.recognizer_network == RecognizerConfig(widths=(8,) * 5, hidden_size=8)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('{"version": 6}', "got 6: upgrade abc_edge"),
        ('{"version": 2}', "settings"),
        ('{"version": 1}', "stages.0.0.conv1.conv.weight is missing"),
        ("[]", "Expected `object`"),
    ],
)
def test_invalid_header_is_a_model_error(tmp_path, header, message):
    save_file({"detector.x": torch.zeros(1)}, tmp_path / "invalid", {HEADER_KEY: header})
    with pytest.raises(ModelError, match=message):
        load_checkpoint(tmp_path / "invalid")


@pytest.mark.parametrize("name", ["edge", "joint"])
def test_interrupted_run_resumes_with_its_whole_state(cli, tmp_path, monkeypatch, name):
    """Release 0.4.0 saved these states after 4 of 6 steps: Muon and Adam, and SGD."""
    monkeypatch.setitem(PRESETS, "totaltext_r18_fp", make_narrow_preset("totaltext_r18_fp"))
    run = shutil.copytree(STORED / f"run-3-{name}", tmp_path / "run")
    states = [load_checkpoint(path) for path in sorted(run.glob("*.state.safetensors"))]
    snapshots, step = [], NetworkOptimizer.step

    def record_and_step(optimizer, learning_rate):
        snapshots.append({key: t.clone() for key, t in optimizer.export_state().items()})
        step(optimizer, learning_rate)

    monkeypatch.setattr(NetworkOptimizer, "step", record_and_step)
    write_scenes(tmp_path / "scenes")
    assert cli("train", run / "recipe.toml", "--data", tmp_path, "-o", run)[0] == 0
    for state, snapshot in zip(states, snapshots[::2], strict=True):
        (part,), resumed = state.progress, load_checkpoint(state.source)
        assert len(snapshot) > 20
        torch.testing.assert_close(snapshot, state.get_optimizer_state(part), rtol=0, atol=0)
        assert resumed.progress[part].step == 6 and resumed.tensors.keys() == state.tensors.keys()
        # The recipe omits [reading], whose defaults have changed since.
        assert resumed.settings == state.settings
        assert resumed.settings.recognition.margin_along == 0.2
        for key, weight in state.get_weights(part).items():
            if weight.dim() > 1:
                torch.testing.assert_close(
                    resumed.get_weights(part)[key], weight, rtol=0, atol=0.01
                )
