from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict
from safetensors.numpy import load_file

from abc_edge import ModelError, Spotter
from abc_edge.graph import nodes
from abc_edge.graph.model import make_image_type
from abc_edge.graph.serialization import (
    load_model,
    resolve_model_path,
    save_model,
)
from tests.support.environment import SAMPLE, make_random_weights
from tests.support.model_files import read_header_and_tensors, write_with_valid_checksum

SHIPPED = resolve_model_path("edge-w4a4")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("bits", nodes.BIT_WIDTHS)
def test_save_and_load_round_trip_with_packed_weights(spotter, path, bits):
    detector = list(spotter.model.detector)
    weights = make_random_weights(np.random.default_rng(0), detector[1].weights.shape, bits)
    detector[1] = detector[1].replace(weights=weights, bits=bits)
    model = replace(spotter.model, detector=tuple(detector))
    save_model(model, path)
    loaded = load_model(path)
    assert load_file(path)["detector.1.weights"].nbytes == weights.size * bits / 8
    for key, value in ((field.name, getattr(model, field.name)) for field in fields(model)):
        if key in ("detector", "recognizer"):
            np.testing.assert_equal(*([*map(asdict, n)] for n in (getattr(loaded, key), value)))
        elif key == "language_model":
            assert np.array_equal(loaded.language_model.table, value.table)
        else:
            assert getattr(loaded, key) == value


def test_default_detector_has_no_float_tensor_between_layers(spotter):
    convolutions = [n for n in spotter.model.detector if isinstance(n, nodes.Convolution)]
    assert [node.bits for node in convolutions] == [8, *[4] * (len(convolutions) - 2), 8]
    assert {node.output for node in convolutions[:-1]} == {"uint8", "int8"}


def test_binary_model_computes_mostly_in_one_bit():
    model = Spotter("edge-w1a1").model
    for network, size in ((model.detector, (480, 640)), (model.recognizer, (34, 130))):
        types, mac_counts = nodes.infer_types(network, make_image_type(*size)), {True: 0, False: 0}
        for node, output in zip(network, types[1:], strict=True):
            if isinstance(node, nodes.Convolution):
                is_binary = node.bits == types[node.inputs[0]].qmax == 1
                mac_counts[is_binary] += node.weights.size * output.height * output.width
        assert mac_counts[True] >= 0.85 * sum(mac_counts.values())


@pytest.mark.parametrize("length", [0, 5, 100, 50_000, -1])
def test_truncated_file_raises_with_its_name(path, length):
    path.write_bytes(SHIPPED.read_bytes()[:length])
    with pytest.raises(ModelError, match=r"model\.safetensors: truncated"):
        Spotter(path)


@pytest.mark.parametrize(
    "source", [SAMPLE, SAMPLE.parent, "edge-w9", SHIPPED.parent / "checkpoints" / SHIPPED.name]
)
def test_other_files_are_rejected(source):
    with pytest.raises(
        ModelError, match=r"not a model|not an artifact|no such file|not an abc_edge model"
    ):
        Spotter(source)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("class_embeddings.weights", lambda array: array[:, :5], "logits of shape"),
        ("class_embeddings.scales", lambda array: array[1:], "finite float32 scales"),
        ("class_embeddings.biases", lambda array: array * np.nan, "finite float32 biases"),
        ("language_model", lambda array: array[:0], "language model of int8"),
    ],
)
def test_invalid_decoding_table_is_rejected(path, name, change, message):
    header, tensors = read_header_and_tensors(resolve_model_path("edge-zh-w4a4"))
    write_with_valid_checksum(path, header, tensors | {name: change(tensors[name]).copy()})
    with pytest.raises(ModelError, match=message):
        load_model(path)


def test_newer_format_requests_an_upgrade(path):
    header, tensors = read_header_and_tensors(SHIPPED)
    write_with_valid_checksum(path, {**header, "version": 6, "novelty": 1}, tensors)
    with pytest.raises(ModelError, match=r"format 6.*upgrade"):
        Spotter(path)


@settings(max_examples=150)
@given(st.one_of(st.integers(0, 30_000), st.integers(-1_000_000, -1)), st.integers(0, 7))
def test_any_flipped_bit_is_rejected(path, position, bit):
    data = bytearray(SHIPPED.read_bytes())
    data[position] ^= 1 << bit
    path.write_bytes(data)
    with pytest.raises(ModelError, match=r"model\.safetensors"):
        load_model(path)
