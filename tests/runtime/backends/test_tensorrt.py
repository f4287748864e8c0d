"""Real engines are built. The backend runs on mocks, and on a GPU if there is one."""

import gc
import json
import logging
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from abc_edge import BackendError, ImageError, Spotter
from abc_edge.compiler.onnx import build_onnx_graphs
from abc_edge.compiler.onnx.profiles import make_profile
from abc_edge.graph import nodes
from abc_edge.utils.gpu import has_gpu
from tests.support.environment import (
    SAMPLE,
    SAMPLE_TEXTS,
    SHIPPED_MODELS,
    get_texts,
    require_module,
)

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def engines():
    require_module("cuda")
    return require_module("abc_edge.runtime.backends.tensorrt.engines")


@pytest.fixture
def device(engines, monkeypatch, empty_cache):
    yield require_module("tests.support.mock_gpu").install_mocks(monkeypatch)
    gc.collect()


def import_model(shared, directory, name):
    from abc_edge.nn.lowering.abcnet import lower_abcnet
    from tests.support.adelaidet import Reference

    reference = Reference(shared, name, directory)
    return reference, lower_abcnet(reference.load_network(), name, reference.characters, "")


@pytest.mark.parametrize("name", [*SHIPPED_MODELS, "totaltext_r18_w4a4"])
def test_engines_build_with_every_quantized_convolution_in_int8(
    name, engines, request, caplog, tmp_path
):
    shipped = name in SHIPPED_MODELS
    model = (
        Spotter(name).model
        if shipped
        else import_model(request.getfixturevalue("shared"), tmp_path, name)[1]
    )
    caplog.set_level(logging.DEBUG, "abc_edge")
    for graph, onnx_model in build_onnx_graphs(model, "tensorrt").items():
        caplog.clear()
        assert engines.build_engine(
            graph, onnx_model.SerializeToString(), make_profile(model, graph)
        )
        # Loading an engine takes a driver; the builder logs the inspector's list of layers anyway.
        layers = re.findall(r"Name: (.*?), LayerType: .*?Inputs: .*?Datatype: (\w+)", caplog.text)
        for node in model.graphs[graph].network if graph in model.graphs else ():
            if isinstance(node, nodes.Convolution) and node.name != "rnn.gates":
                dtypes = {dtype for layer, dtype in layers if f"{node.name}/Conv" in layer}
                assert dtypes == {"Int8"}, node.name


def test_cache_builds_once_and_rebuilds_damaged_or_stale_engines(
    engines, spotter, empty_cache, monkeypatch, caplog
):
    onnx_model = build_onnx_graphs(spotter.model, "tensorrt", ["resize"])[
        "resize"
    ].SerializeToString()
    built, build_engine = [], engines.build_engine
    monkeypatch.setattr(
        engines,
        "build_engine",
        lambda *arguments: built.append(build_engine(*arguments)) or built[-1],
    )

    def get_engine(gpu="Orin", load=len, **options):
        profile = make_profile(spotter.model, "resize")
        return engines.load_or_build_engine("resize", onnx_model, profile, gpu, load, **options)

    with pytest.raises(BackendError, match="abc-edge prepare"):
        get_engine(allow_build=False)
    with ThreadPoolExecutor(3) as executor:
        assert set(executor.map(get_engine, ["Orin"] * 3)) == {len(built[0])} and len(built) == 1
    (entry,) = empty_cache.glob("*/*.engine")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert get_engine() and len(built) == 2 and caplog.text.count("being built again") == 1
    assert get_engine(load=lambda plan: True if len(built) > 2 else None)
    assert caplog.text.count("being built again") == 2
    assert get_engine("../Thor") and len(list(empty_cache.glob("*/*.engine"))) == 2


@pytest.mark.skipif(has_gpu(), reason="this machine has a GPU")
def test_missing_gpu_gives_a_one_line_error(engines):
    command = [sys.executable, "-m", "abc_edge", "spot", SAMPLE, "--backend", "tensorrt"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1 and re.fullmatch(
        "abc-edge: there is no NVIDIA GPU.*\n", process.stderr
    )


def test_image_is_uploaded_once_and_cuda_graphs_are_replayed(device, sample):
    spotter = Spotter(backend="tensorrt")
    first = [word.to_dict() for word in spotter(sample)]
    assert sorted(word["text"] for word in first) == SAMPLE_TEXTS
    spotter(sample), spotter(sample)
    device.calls.clear()
    device.uploaded.clear()
    assert [word.to_dict() for word in spotter(sample)] == first
    assert [size for size in device.uploaded if size > 9999] == [sample.nbytes]
    assert device.calls["cuGraphLaunch"] > 10
    assert not device.calls["cuMemAlloc"] + device.calls["cuStreamBeginCapture"]
    del spotter
    gc.collect()
    assert not device.blocks


def test_sideways_image_is_rotated(device, sample):
    gpu = Spotter(backend="tensorrt")
    assert get_texts(gpu(np.rot90(sample, -1))) == SAMPLE_TEXTS
    assert device.uploaded.count(sample.nbytes) == 1


def test_cuda_array_is_read_without_an_upload(device, spotter, sample):
    def to_cuda_array(array, **extra):
        address = device.cuMemAlloc(array.nbytes)
        device.enqueue(
            lambda: np.copyto(device.view_memory(address, array.shape, array.dtype), array)
        )
        interface = {"shape": array.shape, "typestr": array.dtype.str, "data": (address, True)}
        return SimpleNamespace(__cuda_array_interface__=interface | extra)

    gpu = Spotter(backend="tensorrt")
    device.uploaded.clear()
    words = [word.to_dict() for word in gpu(to_cuda_array(sample, stream=7))]
    assert len(words) == 10 and max(device.uploaded) < 9999
    assert [word.to_dict() for word in gpu(to_cuda_array(sample[..., ::-1]), "rgb")] == words
    with pytest.raises(ImageError, match="contiguous uint8"):
        gpu(to_cuda_array(sample, strides=(4096, 3, 1)))
    with pytest.raises(ImageError, match="runs on the CPU"):
        spotter(to_cuda_array(sample))
    with pytest.raises(ImageError, match="up to 4,608"):
        gpu(np.zeros((9, 5000, 3), np.uint8))


def test_memory_is_bounded_under_threads_and_changing_sizes(device, sample, monkeypatch, spotter):
    monkeypatch.setattr(
        require_module("abc_edge.runtime.backends.tensorrt.resources"), "MAX_CACHED_COUNT", 50
    )
    gpu = Spotter(backend="tensorrt", size=256)
    images = [sample[230 - n : 330, 680 - n : 955] for n in range(12)] + [sample[:4, :500]]
    with ThreadPoolExecutor(2) as executor:
        results = list(executor.map(gpu, images))
    assert (
        all("Espresso" in get_texts(words) for words in results[:-1]) and len(device.blocks) < 150
    )


def test_prepare_and_verify_accept_an_artifact(device, cli, tmp_path):
    assert cli("export", "--to", "tensorrt", "-o", tmp_path / "a")[0] == 0
    assert Spotter(tmp_path / "a").backend == "native"
    assert cli("prepare", "--model", tmp_path / "a", "--backend", "tensorrt")[0] == 0
    assert Spotter(tmp_path / "a").backend == Spotter().backend == "tensorrt"
    status, out, _ = cli("verify", SAMPLE, "--model", tmp_path / "a", "--json")
    assert json.loads(out)["backends"][1]["probed_layers"] > 20
    assert status == 0 and json.loads(out)["backends"][1]["agreeing"] == 10


def test_imported_model_matches_adelaidet(device, shared, tmp_path):
    from tests.support.adelaidet import assert_words_match_adelaidet

    reference, model = import_model(shared, tmp_path, "totaltext_r18_fp")
    spotter = Spotter(model, "tensorrt", size=max(reference.expected["resized_bgr"].shape))
    assert_words_match_adelaidet(
        reference, [word.to_dict() for word in spotter(reference.image_path)]
    )


@pytest.mark.gpu
@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_verify_passes_on_a_real_gpu(gpu, engines, model, cli):
    status, out, err = cli("verify", *[SAMPLE] * 3, "--model", model, "--backend", "tensorrt")
    assert status == 0, out + err
