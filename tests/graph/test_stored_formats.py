"""Models and artifacts that earlier releases wrote."""

import tarfile

import numpy as np
import pytest
from safetensors import safe_open

from abc_edge import Spotter
from abc_edge.export import export_model, verify_backends
from abc_edge.graph.serialization import (
    compute_fingerprint,
    load_model,
    resolve_model_path,
    save_model,
)
from tests.support.environment import SAMPLE, SAMPLE_TEXTS, STORED, get_texts, require_module
from tests.support.model_files import read_header_and_tensors


@pytest.mark.parametrize("version", [1, 2, 3])
def test_model_loads_with_the_settings_of_its_format(version, tmp_path):
    path = STORED / f"model-{version}.safetensors"
    assert read_header_and_tensors(path)[0]["version"] == version
    save_model(load_model(path), tmp_path / "migrated")
    for source in (path, tmp_path / "migrated"):
        spotter = Spotter(source)
        assert get_texts(spotter(SAMPLE)) == SAMPLE_TEXTS
        detection, recognition = spotter.model.detection, spotter.model.recognition
        assert recognition.margin_along == (0.55 if version == 3 else 0.2)
        features = (
            detection.small_text_height,
            recognition.calibration,
            recognition.splits_words,
        )
        assert [bool(feature) for feature in features] == [version == 3] * 3
        assert (recognition.crop_stretch, detection.level_halvings) == (0.92, 1)
        assert (recognition.max_link_gap > 0, recognition.space_bias > 0) == (version == 3,) * 2


@pytest.mark.parametrize("name", ["model-3", "model-3-abcnet", "model-4"])
def test_migration_preserves_the_stored_header_and_tensors(name, tmp_path):
    path = STORED / f"{name}.safetensors"
    save_model(load_model(path), tmp_path / "migrated")
    (expected, expected_tensors), (actual, tensors) = map(
        read_header_and_tensors, (path, tmp_path / "migrated")
    )
    np.testing.assert_equal(tensors, expected_tensors)
    for section in ("detection", "reading"):
        assert expected.pop(section).items() <= actual.pop(section).items()
    assert actual == expected | {"version": 5}


def test_encoding_reproduces_the_checksum_of_the_default_model():
    path = resolve_model_path("edge-w4a4")
    with safe_open(path, "np") as file:
        assert compute_fingerprint(load_model(path)) == file.metadata()["sha256"]


@pytest.mark.unsanitized
def test_format_1_artifact_runs_verifies_and_exports_again(tmp_path):
    require_module("onnxruntime")
    with tarfile.open(STORED / "artifact-1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    artifact = tmp_path / "artifact-1"
    spotter = Spotter(artifact)
    assert (spotter.backend, get_texts(spotter(SAMPLE))) == ("onnxruntime", SAMPLE_TEXTS)
    verification = verify_backends(artifact, [SAMPLE])
    assert verification.passed and verification.reports[1].comparison.probed_layer_count > 50
    assert "within" in export_model(artifact, "onnx", tmp_path / "new")
