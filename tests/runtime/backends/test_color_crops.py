"""A model with color crops, on the CPU backends and the export targets."""

import pytest

from abc_edge.export.artifacts import export_model
from abc_edge.graph.serialization import load_model, save_model
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.comparison import compare_with_reference
from abc_edge.runtime.backends.native import open_native
from abc_edge.runtime.backends.onnx_runtime import open_onnx_runtime
from tests.runtime.backends.color_model import make_color_model
from tests.support.environment import require_module


@pytest.mark.parametrize("open_backend", [open_native, open_onnx_runtime])
def test_stored_color_model_matches_reference(open_backend, sample, tmp_path):
    save_model(make_color_model(), tmp_path / "color.safetensors")
    model = load_model(tmp_path / "color.safetensors")
    assert model.sampler.channel_count == 3
    comparison = compare_with_reference(open_backend(BackendOptions(model)), model, sample)
    assert not comparison.faults and comparison.probed_layer_count >= 9


@pytest.mark.unsanitized
@pytest.mark.parametrize("target", ["onnx", "tensorrt", "tvm"])
def test_color_artifact_passes_its_self_test(target, tmp_path):
    require_module("tvm" if target == "tvm" else "onnxruntime")
    save_model(make_color_model(), tmp_path / "color.safetensors")
    assert "within" in export_model(tmp_path / "color.safetensors", target, tmp_path / target)
