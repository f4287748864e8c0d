"""The TensorRT of each JetPack, TensorRT for RTX, broken installations and the FP16 baseline."""

import gc
import json
import logging
import os
import re
import subprocess
import sys

import pytest

from abc_edge import Spotter
from abc_edge.compiler.onnx import build_onnx_graphs
from abc_edge.compiler.onnx.profiles import make_profile
from abc_edge.graph.model import DETECTOR, RECOGNIZER
from abc_edge.image.test_image import make_test_image
from abc_edge.runtime.backends.selection import save_backend_selection
from tests.support.environment import (
    ROOT,
    SHIPPED_MODELS,
    get_texts,
    require_module,
    require_tool,
)

pytestmark = pytest.mark.unsanitized
PACKAGE = "abc_edge.runtime.backends.tensorrt"
IMAGE = make_test_image(320, 100, word_count=2)
RUN_CALLS = f"run {DETECTOR}", f"run {RECOGNIZER}"
TEXTS = ["Bagels", "Fresh"]


@pytest.fixture
def library():
    require_module("cuda")
    return require_module(f"{PACKAGE}.library")


@pytest.fixture
def device(library, monkeypatch, empty_cache):
    yield require_module("tests.support.mock_gpu").install_mocks(monkeypatch)
    gc.collect()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "raise ImportError('libnvdla_compiler.so: cannot open shared object file')",
            "libnvdla_compiler.so: cannot open shared object file; apt install nvidia-l4t-dla",
        ),
        ("import ctypes; ctypes.CDLL('libnvinfer.so.0')", "libnvinfer.so.0: cannot open"),
        ("__version__ = '8.6.2'", "TensorRT 8.6.2 is too old: install JetPack 6.1"),
    ],
    ids=["no DLA compiler", "no library", "JetPack 6.0"],
)
def test_unloadable_tensorrt_is_reported_and_auto_runs_on_the_cpu(
    library, cli, monkeypatch, tmp_path, empty_cache, spotter, caplog, source, expected
):
    (tmp_path / "tensorrt.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    require_module(f"{PACKAGE}.backend")
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(PACKAGE.rpartition(".")[0] + ".tensorrt")
    try:
        status, out, _ = cli("doctor", "--json")
        assert status == 0 and expected in json.loads(out)["backends"]["tensorrt"]
        status, _, err = cli("prepare", "--backend", "tensorrt")
        assert status == 1 and expected in err and err.count("\n") == 1
        save_backend_selection(spotter.model, "tensorrt")
        assert Spotter().backend == "native" and expected in caplog.text
    finally:
        sys.modules.pop("tensorrt", None)


@pytest.mark.own_process
def test_cuda_bindings_find_every_function_in_the_driver_of_jetpack_6(library, tmp_path):
    source = ROOT / "tests/support/cuda_driver_stub.c"
    options = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", tmp_path / "libcuda.so.1"
    subprocess.run([require_tool("gcc"), *options, source], check=True)
    program = f"""
from {PACKAGE}.cuda_driver import Gpu
from cuda.bindings._internal.driver import _inspect_function_pointers
gpu = Gpu()
print(gpu.name, gpu.architecture, *(k for k, v in _inspect_function_pointers().items() if v))
"""
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    sources = "".join(path.read_text() for path in ROOT.glob(f"{PACKAGE.replace('.', '/')}/*.py"))
    used = set(re.findall(r'"(cu[A-Z]\w+)"', sources)) - {"cuGraphInstantiate"}
    found = set(re.findall(r"__(cu[A-Za-z0-9]+)", output))
    assert output.startswith("Orin sm_87 ") and "cuMemcpyBatchAsync" not in found
    assert len(used) > 15 and used | {"cuGraphInstantiateWithFlags"} <= found


def test_engines_are_built_without_tf32_and_with_resizable_scratch(library, monkeypatch, spotter):
    trt, settings = library.trt, []
    build = trt.Builder.build_serialized_network

    def record_settings(builder, network, config):
        is_resizable = config.get_preview_feature(
            trt.PreviewFeature.RUNTIME_ACTIVATION_RESIZE_10_10
        )
        settings.append((config.get_flag(trt.BuilderFlag.TF32), is_resizable))
        return build(builder, network, config)

    def create_opt_in_config(builder, create=trt.Builder.create_builder_config):
        config = create(builder)
        config.set_preview_feature(trt.PreviewFeature.RUNTIME_ACTIVATION_RESIZE_10_10, False)
        return config

    monkeypatch.setattr(trt.Builder, "build_serialized_network", record_settings)
    monkeypatch.setattr(trt.Builder, "create_builder_config", create_opt_in_config)
    graph = build_onnx_graphs(spotter.model, "tensorrt", ["resize"])["resize"]
    profile = make_profile(spotter.model, "resize")
    require_module(f"{PACKAGE}.engines").build_engine("resize", graph.SerializeToString(), profile)
    assert settings == [(False, True)]


def test_image_engines_build_with_two_profiles_before_tensorrt_10_10(library, monkeypatch, spotter):
    engines = require_module(f"{PACKAGE}.engines")
    monkeypatch.setattr(library, "ACTIVATION_RESIZE", None)
    for name, graph in build_onnx_graphs(spotter.model, "tensorrt").items():
        profile = make_profile(spotter.model, name)
        assert len(engines.split_profile(profile)) == (1 if name == RECOGNIZER else 2)
        if name not in spotter.model.graphs:
            assert engines.build_engine(name, graph.SerializeToString(), profile)


def test_scratch_of_tensorrt_10_3_follows_the_frame_size(device, library, monkeypatch):
    monkeypatch.setattr(library, "ACTIVATION_RESIZE", None)
    spotter = Spotter(backend="tensorrt", size=320)
    for (width, height), is_large in (((1920, 1080), False), ((3000, 900), True)):
        assert get_texts(spotter(make_test_image(width, height, word_count=2))) == TEXTS
        assert (max(map(len, device.blocks.values())) >= 4 * 3 * 4608**2) == is_large


def test_frames_with_clear_text_wait_twice_and_share_each_network_launch(device):
    spotter, counts = Spotter(backend="tensorrt", size=320), []
    for image_count in (1, 1, 3, 3):
        device.calls.clear()
        assert (
            list(map(get_texts, spotter.spot_batch([IMAGE] * image_count))) == [TEXTS] * image_count
        )
        counts.append([device.calls[name] for name in ("cuStreamSynchronize", *RUN_CALLS)])
    assert counts[1] == counts[3] and counts[1][0] == 2 and min(counts[1]) > 0


def test_rtx_captures_its_own_graphs_and_caches_its_kernels(device, library, monkeypatch):
    monkeypatch.setattr(library, "IS_RTX", True)
    compile_counts = []
    for _ in range(2):
        device.calls.clear()
        spotter = Spotter(backend="tensorrt", size=320)
        assert [get_texts(spotter(IMAGE)) for _ in range(3)] == [TEXTS] * 3
        assert device.calls["WHOLE_GRAPH_CAPTURE"] and not device.calls["cuStreamBeginCapture"]
        compile_counts.append(device.calls["compile_kernel"])
        del spotter
        gc.collect()
    assert compile_counts[0] > 0 and compile_counts[1] == 0


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_fp16_baseline_reads_text(device, model):
    assert get_texts(Spotter(model, "tensorrt-fp16", size=320)(IMAGE)) == TEXTS


def test_fp16_baseline_builds_with_every_convolution_in_fp16(library, spotter, caplog):
    engines, half_precision = (
        require_module(f"{PACKAGE}.{n}") for n in ("engines", "half_precision")
    )
    caplog.set_level(logging.DEBUG, "abc_edge")
    for name, graph in build_onnx_graphs(spotter.model, "tensorrt", spotter.model.graphs).items():
        onnx_bytes = half_precision.convert_to_fp16(graph.SerializeToString())
        engines.build_engine(name, onnx_bytes, make_profile(spotter.model, name))
    layers = re.findall(r"Name: (.*?), LayerType: .*?Inputs: .*?Datatype: (\w+)", caplog.text)
    dtypes = [dtype for layer, dtype in layers if "/Conv" in layer]
    assert len(dtypes) > 10 and set(dtypes) == {"Half"}
