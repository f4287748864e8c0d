"""`export`, `verify`, `prepare` and `doctor`, and artifacts behind a `Spotter`."""

import hashlib
import json
import resource
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from abc_edge import BackendError, ModelError, Spotter
from abc_edge.datasets.loading import load_dataset
from abc_edge.export import artifacts
from abc_edge.export.verification import count_matching_words
from abc_edge.graph.serialization import SHIPPED_MODEL_DIRECTORY
from abc_edge.image.io import read_image
from abc_edge.runtime.backends import selection
from abc_edge.runtime.backends.registry import get_backend_for_target
from tests.support.adelaidet import Reference, assert_words_match_adelaidet
from tests.support.environment import (
    SAMPLE,
    SAMPLE_TEXTS,
    SHIPPED_MODELS,
    STORED,
    get_texts,
    require_module,
)

pytestmark = pytest.mark.unsanitized
RUNNABLE = ["onnx", "tvm"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export_once(model, target):
        require_module("tvm" if target == "tvm" else "onnxruntime")
        directory = tmp_path_factory.mktemp("artifacts") / target
        assert "within" in artifacts.export_model(model, target, directory)
        return directory

    return export_once


@pytest.fixture(scope="module")
def images(shared):
    dataset = load_dataset(shared / "data/total-text/train", "validation")[:25]
    return [read_image(item.image_path) for item in dataset]


@pytest.mark.parametrize("target", RUNNABLE)
@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_artifact_words_match_native_on_real_photos(model, target, exported, images):
    native, artifact_spotter = (
        Spotter(model),
        Spotter(exported(model, target), get_backend_for_target(target)),
    )
    matching_count, word_count = np.sum(
        [count_matching_words(native(image), artifact_spotter(image)) for image in images], axis=0
    )
    # GridSample's crops differ slightly from the native ones, which changes uncertain words.
    assert word_count > 80 and matching_count >= (0.9 if target == "onnx" else 0.97) * word_count


@pytest.mark.parametrize("target", RUNNABLE)
def test_artifact_accepts_any_size_stride_and_word_count(target, exported, spotter, sample):
    artifact_spotter = Spotter(
        exported("edge-w4a4", target), get_backend_for_target(target), size=1600
    )
    assert get_texts(artifact_spotter(np.tile(sample, (4, 3, 1)))).count("COFFEE") == 12
    artifact_spotter = Spotter(exported("edge-w4a4", target), get_backend_for_target(target))
    for image in (sample, sample[240:322, 685:950], sample[::-1, ::-1], sample[:5, :9]):
        assert get_texts(artifact_spotter(image)) == get_texts(spotter(image))


def test_imported_model_artifacts_match_adelaidet(shared, cli, tmp_path):
    require_module("tvm")
    reference, model = Reference(shared, "totaltext_r18_fp", tmp_path), tmp_path / "m.safetensors"
    assert cli("import", reference.checkpoint, "--preset", reference.name, "-o", model)[0] == 0
    size = max(reference.expected["resized_bgr"].shape)
    for target in RUNNABLE:
        assert cli("export", "--model", model, "--to", target, "-o", tmp_path / target)[0] == 0
        words = Spotter(tmp_path / target, get_backend_for_target(target), size=size)(
            reference.image_path
        )
        assert_words_match_adelaidet(reference, [word.to_dict() for word in words])


def test_tvm_library_loads_only_by_name_and_without_the_compiler(exported, cli):
    directory = exported("edge-w4a4", "tvm")
    program = (
        "import sys, abc_edge\n"
        "for backend in 'auto', 'tvm':\n"
        "    abc_edge.Spotter(sys.argv[1], backend)(sys.argv[2])\n"
        "    loaded = open('/proc/self/maps').read()\n"
        "    print('model.so' in loaded, 'libtvm_compiler' in loaded)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, directory, SAMPLE])
    assert output.split() == [b"False", b"False", b"True", b"False"]
    status, _, err = cli("verify", "--model", directory)
    assert status == 1 and "--backend tvm" in err
    status, out, _ = cli("verify", SAMPLE, "--model", directory, "--backend", "tvm")
    assert status == 0 and "tvm: its outputs match" in out


def test_new_export_to_a_loaded_path_runs(exported, tmp_path, sample):
    spotters = []
    for model in SHIPPED_MODELS:
        shutil.rmtree(tmp_path / "a", ignore_errors=True)
        shutil.copytree(exported(model, "tvm"), tmp_path / "a")
        spotters.append(Spotter(tmp_path / "a", "tvm"))
    for model, artifact_spotter in zip(SHIPPED_MODELS, spotters, strict=True):
        assert artifact_spotter(sample)[0].to_dict() == Spotter(model)(sample)[0].to_dict()


@pytest.mark.parametrize(("target", "file"), [("onnx", "align.onnx"), ("tvm", "model.so")])
def test_damaged_artifact_raises_and_can_be_exported_again(target, file, exported, cli, tmp_path):
    directory = shutil.copytree(exported("edge-w4a4", target), tmp_path / "a")
    (directory / file).write_bytes((directory / file).read_bytes()[:900])
    with pytest.raises(ModelError, match=f"{file}.*damaged.*abc-edge export"):
        Spotter(directory, get_backend_for_target(target))
    with pytest.raises(ModelError, match="name its directory"):
        Spotter(directory / file)
    (directory / "artifact.json").write_text("[")
    with pytest.raises(ModelError, match=r"artifact\.json: damaged"):
        Spotter(directory)
    assert cli("export", "--model", directory, "--to", "ONNX", "-o", tmp_path / "b")[0] == 0
    assert get_texts(Spotter(tmp_path / "b")(SAMPLE)) == SAMPLE_TEXTS


def test_export_replaces_only_an_artifact_and_never_its_source(cli, tmp_path, monkeypatch):
    def run_export(output, model="edge-w4a4", target="onnx"):
        return cli("export", "--model", model, "--to", target, "-o", output)

    def assert_refused(cause, *arguments):
        status, _, err = run_export(*arguments)
        assert status == 1 and cause in err

    directory, model = tmp_path / "deep" / "a", tmp_path / "m.safetensors"
    shutil.copy(SHIPPED_MODEL_DIRECTORY / "edge-w4a4.safetensors", model)
    (tmp_path / "link").symlink_to(directory)
    assert run_export(directory, target="tensorrt")[0] == run_export(directory)[0] == 0
    before = {path: path.read_bytes() for path in directory.iterdir()}
    assert directory / "resize.onnx" not in before
    for output, source in ((model, model), (tmp_path, model), (tmp_path / "link", directory)):
        assert_refused("holds the model being exported", output, source)
    assert_refused("is not an artifact", model)
    assert_refused("is not an artifact", tmp_path)

    def raise_backend_error(*_):
        raise BackendError("it reads nothing")

    monkeypatch.setattr(artifacts, "run_self_test", raise_backend_error)
    assert run_export(directory, "edge-w1a1")[0] == 1 and list(directory.parent.iterdir()) == [
        directory
    ]
    assert {path: path.read_bytes() for path in directory.iterdir()} == before
    (directory / "notes.txt").touch()
    assert_refused("holds notes.txt", directory)


def test_verify_names_the_modified_layer(exported, cli, tmp_path):
    directory = shutil.copytree(exported("edge-w4a4", "onnx"), tmp_path / "a")
    status, out, _ = cli("verify", SAMPLE, "--model", directory, "--json")
    assert status == 0 and [row["agreeing"] for row in json.loads(out)["backends"]] == [10, 10]
    onnx_model = onnx.load(directory / "detector.onnx")
    constants = {constant.name: constant for constant in onnx_model.graph.initializer}
    inputs = (n.input[0] for n in onnx_model.graph.node if n.name.startswith("p4.output"))
    weights = next(constants[i] for i in inputs if i in constants and len(constants[i].dims) == 4)
    weights.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(weights), weights.name))
    onnx.save(onnx_model, directory / "detector.onnx")
    status, out, _ = cli("verify", SAMPLE, "--model", directory)
    assert status == 1 and "onnxruntime first differs at detector p4.output.conv" in out
    broken = Spotter(directory)
    with pytest.raises(BackendError, match="fails its self-test at the detector"):
        artifacts.run_self_test(broken.pipeline.backend, broken.model)


def test_matching_counts_missing_extra_and_misread_words(spotter, sample):
    words = spotter(sample)
    assert count_matching_words(words[:-2], words[1:]) == (7, 10) and count_matching_words(
        [], words
    ) == (0, 10)
    assert count_matching_words(words, spotter(np.roll(sample, 40, 0)))[0] < 3


def test_auto_uses_the_prepared_backend_or_reports_why_not(empty_cache, cli, monkeypatch, caplog):
    assert cli("prepare", "--backend", "onnxruntime")[0] == 0
    assert (Spotter().backend, Spotter("edge-w1a1").backend) == ("onnxruntime", "native")
    monkeypatch.setitem(sys.modules, "abc_edge.runtime.backends.onnx_runtime", None)
    assert "onnxruntime was prepared but cannot run" in Spotter().description
    assert "install the onnx extra" in caplog.text
    assert cli("prepare", "--backend", "onnxruntime")[0] == 1
    status, out, _ = cli("doctor", "--json")
    assert status == 0
    report = json.loads(out)
    assert "pip install '.[onnx]'" in report["backends"]["onnxruntime"]
    assert report["backends"]["native"].startswith("ready") and report["machine"]["kernels"]
    monkeypatch.setattr(selection, "has_gpu", lambda: True)
    assert "a GPU is idle" in Spotter("edge-w1a1").description


def test_verify_runs_the_library_of_a_tvm_artifact(exported, cli, tmp_path):
    directory = shutil.copytree(exported("edge-w1a1", "tvm"), tmp_path / "a")
    other = exported(STORED / "model-3.safetensors", "tvm")
    library = shutil.copy(other / "model.so", directory / "model.so")
    manifest = json.loads((directory / "artifact.json").read_text())
    manifest["files"]["model.so"] = hashlib.sha256(library.read_bytes()).hexdigest()
    (directory / "artifact.json").write_text(json.dumps(manifest))
    status, out, _ = cli("verify", "--model", directory, "--backend", "tvm", "--least", 0)
    assert status == 1 and "tvm first differs at detector output" in out


def test_write_failure_names_the_output_and_keeps_the_old_artifact(exported, tmp_path):
    directory = shutil.copytree(exported("edge-w4a4", "onnx"), tmp_path / "a")
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    process = subprocess.run(
        [sys.executable, "-m", "abc_edge", "export", "--to", "onnx", "-o", directory],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 * 10**6,) * 2),
    )
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert str(directory) in process.stderr and "File too large" in process.stderr
    assert {path: path.read_bytes() for path in directory.iterdir()} == contents
    assert list(tmp_path.iterdir()) == [directory]
