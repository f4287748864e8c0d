"""The cuda backend, in the host emulator and on any GPU, and its machine code."""

import re
import subprocess
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abc_edge import BackendError, Spotter, _native
from abc_edge.bezier import fit_box
from abc_edge.export.artifacts import export_model
from abc_edge.graph import nodes
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.image.color import GRAY_WEIGHTS
from abc_edge.image.resizing import PADDING_VALUE, Box, ResizePlan, resize_image
from abc_edge.runtime.backends.base import BackendOptions
from abc_edge.runtime.backends.comparison import compare_with_reference
from abc_edge.runtime.backends.native import open_native
from abc_edge.utils.gpu import has_gpu
from tests.runtime.backends.color_model import make_color_model
from tests.support.environment import (
    ROOT,
    SAMPLE,
    SHIPPED_MODELS,
    get_texts,
    require_module,
    require_tool,
)


def find_nvidia_tool(name):
    """NVIDIA's wheels install their programs outside the PATH."""
    return next(
        Path(sysconfig.get_path("purelib")).glob(f"nvidia/*/bin/{name}"), None
    ) or require_tool(name)


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def cuda(request, monkeypatch):
    extension, backend = (
        require_module("abc_edge._cuda"),
        require_module("abc_edge.runtime.backends.cuda"),
    )
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    else:
        monkeypatch.setattr(backend, "open_device", lambda: extension.Device(True))
    return backend


@pytest.mark.unsanitized
@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_spotter_matches_native_backend(cuda, model, sample):
    gpu, cpu = (Spotter(model, backend, size=224) for backend in ("cuda", "native"))
    for frame in (sample[:, 620:], sample[220:340, 670:1150], sample[:5, :9]):
        actual, expected = gpu(frame), cpu(frame)
        assert get_texts(actual) == get_texts(expected) and (len(actual) > 1 or len(frame) == 5)
        for actual_word, expected_word in zip(actual, expected, strict=True):
            np.testing.assert_allclose(actual_word.bezier, expected_word.bezier, atol=3)
            assert actual_word.score == pytest.approx(expected_word.score, abs=0.1)


@given(st.integers(0, 2**32))
def test_resizing_matches_opencv(cuda, seed):
    rng, device = np.random.default_rng(seed), cuda.open_device()
    frame = rng.integers(0, 256, (*rng.integers(9, 90, 2), 3), np.uint8)
    box = Box(2, 3, frame.shape[1] - 4, frame.shape[0] - 3)
    size = np.maximum(np.array(box[2:]) * rng.choice([0.5, 0.7, 1, 1.9]), 1).astype(int)
    plan = ResizePlan(box, tuple(size.tolist()), tuple((size + rng.integers(0, 9, 2)).tolist()))
    source = device.upload(frame), *frame.shape[:2]
    address = device.resize(source, *plan, (2, 1, 0), PADDING_VALUE)
    actual = device.download((address, *plan.padded_size[::-1]))
    np.testing.assert_allclose(actual, resize_image(frame, plan)[..., ::-1].astype(int), atol=1)


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_candidates_of_a_batch_equal_native_backend(cuda, model, sample):
    options = BackendOptions(load_model(resolve_model_path(model)))
    # The second image has no text, so that its candidates are empty.
    images = [sample[224:320, 672:832], np.zeros((32, 32, 3), np.uint8), sample[96:160, 896:992]]
    outputs = []
    for backend in (cuda.CudaBackend(options), open_native(options)):
        with backend.open_session([np.ascontiguousarray(image) for image in images]) as session:
            outputs.append([each.candidates[0] for each in session.detect(session.images, 0.1)])
    assert [len(candidates.cells) > 0 for candidates in outputs[0]] == [True, False, True]
    for actual, expected in zip(*outputs, strict=True):
        assert np.array_equal(actual.cells, expected.cells)
        assert np.array_equal(actual.predictions, expected.predictions)


def test_instruction_without_a_kernel_raises_backend_error(cuda):
    network, input_type = (nodes.ColumnMean("mean", (0,)),), nodes.TensorType("float32", 2, 2, 5)
    with pytest.raises(BackendError, match="'column_mean' for an input of float32 with 5 channels"):
        cuda.build_network(cuda.open_device(), network, input_type)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([GRAY_WEIGHTS, ()]))
def test_bezier_align_equals_cpu_for_crops_of_different_widths(cuda, seed, weights):
    rng, device = np.random.default_rng(seed), cuda.open_device()
    frame = rng.integers(0, 256, (*rng.integers(1, 200, 2), 3), np.uint8)
    outlines = fit_box(-5, -5, 90, 40) * rng.uniform(0.1, 2, (5, 1, 1)) + rng.normal(
        0, 9, (5, 8, 2)
    )
    widths, identity = rng.integers(1, 30, 5).tolist(), nodes.Add("same", (0, 0), (1.0, 0.0))
    crop_type = nodes.TensorType("float32", 1, 1, 1 if weights else 3)
    network = cuda.build_network(device, (identity,), crop_type)
    for count in (5, 3, 4):
        crops = network.run_on_crops(
            [(device.upload(frame), *frame.shape[:2])] * count,
            outlines[:count],
            7,
            widths[:count],
            weights,
        )
        for crop, outline, width in zip(crops, outlines, widths, strict=False):
            assert np.array_equal(
                crop, _native.align_pyramid(frame, outline[None], 7, width, weights)[0]
            )


def test_color_model_matches_reference(cuda, sample):
    model = make_color_model()
    comparison = compare_with_reference(cuda.CudaBackend(BackendOptions(model)), model, sample)
    assert not comparison.faults and comparison.probed_layer_count == 11


def test_rotated_frame_is_recognized(cuda, sample):
    (word,) = Spotter(backend="cuda", size=128)(np.rot90(sample[220:340, 670:950], -1))
    assert word.text == "Espresso" and abs(word.angle - 90) < 5


def test_verify_finds_no_differing_layer(cuda, cli, empty_cache):
    status, stdout, stderr = cli(
        "verify", SAMPLE, "--backend", "cuda", "--size", 200, "--model", "edge-w1a1"
    )
    assert status == 0 and "cuda: no layer differs" in stdout, stdout + stderr


def test_cuda_array_in_rgb_order_is_accepted(cuda, sample):
    spotter, image = Spotter("edge-w1a1", "cuda", size=128), sample[220:340, 670:950]
    device = cuda.open_device()
    interface = {
        "shape": image.shape,
        "typestr": "|u1",
        "data": (device.upload(image[..., ::-1]), 0),
    }
    device.synchronize()
    assert get_texts(spotter(SimpleNamespace(__cuda_array_interface__=interface), "rgb")) == [
        "Espresso"
    ]


@pytest.mark.unsanitized
def test_self_test_rejects_a_faulty_network(cuda, monkeypatch, cli, empty_cache):
    build_network = cuda.build_network

    def build_faulty_network(device, network, *arguments):
        if isinstance(network[0], nodes.Quantize):
            network = network[0].replace(offset=1.0), *network[1:]
        return build_network(device, network, *arguments)

    monkeypatch.setattr(cuda, "build_network", build_faulty_network)
    with pytest.raises(BackendError, match="fails its self-test at the detector output"):
        Spotter(backend="cuda")
    assert cli("prepare", "--backend", "cuda")[0] == 1 and Spotter().backend == "native"


@pytest.mark.own_process
def test_sm_87_code_has_low_bit_mma_and_no_register_spills(tmp_path):
    options = "-std=c++17", "-arch=sm_87", "--fmad=false", "--expt-relaxed-constexpr", "-Xptxas=-v"
    command = [
        require_tool("nvcc"),
        *options,
        "-cubin",
        f"-I{ROOT}/native",
        "-o",
        tmp_path / "a.cubin",
        ROOT / "native/cuda/gpu.cu",
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    spills = re.findall(r"(\d+) bytes spill", report)
    assert len(spills) > 50 and set(spills) == {"0"}
    sass = subprocess.check_output([find_nvidia_tool("nvdisasm"), tmp_path / "a.cubin"], text=True)
    mnemonics = set(re.findall(r"\b[BI]MMA\.[\w.]+", sass))
    assert mnemonics == {"IMMA.16864.U4.U4", "BMMA.168256.AND.POPC", "IMMA.16832.U8.S8"}


@pytest.mark.own_process
def test_tvm_library_links_cuda_kernels(tmp_path):
    require_module("tvm"), require_module("abc_edge._cuda")
    message = export_model("edge-w4a4", "tvm", tmp_path / "a", "cuda")
    listing = subprocess.check_output(
        [find_nvidia_tool("cuobjdump"), "--list-elf", tmp_path / "a/model.so"]
    )
    assert b"sm_87" in listing and ("within" if has_gpu() else "no GPU") in message
    require_module("abc_edge.runtime.backends.tvm_runtime").Library(tmp_path / "a/model.so", 1)


@pytest.mark.skipif(has_gpu(), reason="this machine has a GPU")
def test_missing_gpu_gives_one_line_error(cli):
    require_module("abc_edge._cuda")
    status, _, stderr = cli("spot", SAMPLE, "--backend", "cuda")
    assert status == 1 and re.fullmatch("abc-edge: there is no usable NVIDIA GPU.*\n", stderr)
