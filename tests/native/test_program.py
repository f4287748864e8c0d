"""The executor's algorithm selection, memory reuse and validation of bytecode."""

import re
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from abc_edge import Spotter, _native
from abc_edge.compiler import instruction_set as isa
from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import run_network
from abc_edge.runtime.backends.native import build_program
from tests.support.random_networks import (
    make_activations,
    make_attention_layers,
    make_binary_layers,
    make_convolution,
    make_float_layers,
)

KERNEL = _native.list_kernels()[0]
INPUT_TYPE = nodes.TensorType("uint8", 9, 9, 8, 15)


@pytest.fixture
def instructions():
    node = make_convolution(np.random.default_rng(0), 0, (8, 3, 3, 8), 4, "uint8")
    return compile_network((node,), INPUT_TYPE)


@pytest.mark.parametrize(
    ("shape", "bits", "stride", "expected"),
    [
        ((16, 3, 3, 32), 4, 1, "winograd"),
        ((16, 3, 3, 64), 2, 1, "winograd"),
        ((16, 3, 3, 32), 4, 2, "direct"),
        ((16, 3, 3, 48), 4, 1, "winograd"),
        ((16, 3, 3, 16), 4, 1, "direct"),
        ((16, 1, 1, 32), 4, 1, "direct"),
        ((16, 3, 3, 32), 8, 1, "direct"),
        ((16, 3, 3, 32), 1, 1, "binary"),
    ],
)
def test_algorithm_depends_on_shape_and_bit_width(shape, bits, stride, expected):
    node = make_convolution(np.random.default_rng(0), 0, shape, bits, "int32", (stride, stride))
    input_type = nodes.TensorType("uint8", 9, 9, shape[3], nodes.get_qmax(bits))
    assert build_program((node,), input_type, KERNEL).list_algorithms()[-1] == expected


def test_winograd_is_not_used_if_many_transformed_weights_overflow_int8():
    node = make_convolution(np.random.default_rng(0), 0, (16, 3, 3, 32), 4, "int32")
    node.weights[:] = 15
    program = build_program((node,), nodes.TensorType("uint8", 9, 9, 32, 15), KERNEL)
    assert program.list_algorithms() == ["direct"]


@pytest.mark.parametrize(
    ("model", "algorithm"), [("edge-w4a4", "winograd"), ("edge-w1a1", "binary")]
)
def test_shipped_models_use_their_fast_algorithm(model, algorithm):
    for network, input_type, outputs in Spotter(model).model.graphs.values():
        assert algorithm in build_program(network, input_type, KERNEL, outputs).list_algorithms()


def test_reused_arenas_give_correct_results_for_inputs_of_different_sizes():
    rng = np.random.default_rng(0)
    network = tuple(make_convolution(rng, i, (8, 3, 3, 8), 4, "uint8", padding=1) for i in range(4))
    sizes = [(200, 200), (1, 1), (9, 30), (190, 180), (5, 3)]
    inputs = [make_activations(rng, (*size, 8), 4) for size in sizes]
    outputs = build_program(network, INPUT_TYPE, KERNEL).run(_native.ThreadPool(3), inputs)
    for x, actual in zip(inputs, outputs, strict=True):
        assert np.array_equal(actual, run_network(network, x)[-1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": (7,)}, "a tensor index must be from 0 to 0, got 7"),
        ({"inputs": (0, 0)}, "expected 1 inputs for the instruction 'convolution', got 2"),
        ({"window": isa.Window((3, 3), (1, 65), 0)}, "stride must be from 1 to 64, got 65"),
        ({"weights": np.ones(5, np.int8)}, "expected 576 weights, got 5"),
        ({"bias": np.ones(3, np.int32)}, "expected 8 bias values, got 3"),
        ({"output_type": isa.ValueType("int4", 8, 7)}, "unknown data type 'int4'"),
    ],
)
def test_invalid_instruction_error_gives_the_value(instructions, changes, message):
    instructions[1] = replace(instructions[1], **changes)
    with pytest.raises(ValueError, match=re.escape(message)):
        _native.Program(KERNEL, encode_instructions(instructions))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((4, 4, 3), np.uint8), "(rows, columns, 8), got uint8 of shape (4, 4, 3)"),
        (np.zeros((4, 4, 8), np.float32), "got float32"),
        (np.zeros((4, 8, 8), np.uint8)[:, ::2], "got the strides (64, 16, 1)"),
        (np.zeros((2, 4, 8), np.uint8), "size (2, 4) with padding 0 is smaller than the kernel"),
    ],
)
def test_invalid_input_error_gives_the_value(instructions, x, message):
    program = _native.Program(KERNEL, encode_instructions(instructions))
    with pytest.raises(ValueError, match=re.escape(message)):
        program.run(_native.ThreadPool(1), [x])


def test_truncated_bytecode_is_rejected(instructions):
    bytecode = encode_instructions(instructions)
    for length in range(len(bytecode)):
        with pytest.raises(ValueError):
            _native.Program(KERNEL, bytecode[:length])


@pytest.mark.parametrize(
    ("make_case", "arguments"),
    [(make_binary_layers, (3, 4, 8)), (make_float_layers, (3,)), (make_attention_layers, (2,))],
)
def test_mutated_bytecode_runs_or_raises_value_error(make_case, arguments):
    rng, pool = np.random.default_rng(0), _native.ThreadPool(1)
    network, x = make_case(rng, *arguments)
    input_type = nodes.TensorType(x.dtype.name, *x.shape, 127 * (x.dtype == np.uint8))
    fields = np.frombuffer(encode_instructions(compile_network(network, input_type)), np.float64)
    # Sizes, indices and thresholds are the doubles with small integer values.
    integer_indices = np.flatnonzero(np.isin(fields, range(128)))
    outcomes = Counter()
    for _ in range(1000):
        mutant = fields.copy()
        mutant[rng.choice(integer_indices)] = rng.choice([-1, 0, 1, 2, 3, 5, 33, 200, 2**31 - 1])
        try:
            _native.Program(KERNEL, mutant.tobytes()).run(pool, [x])
            outcomes["ran"] += 1
        except ValueError:
            outcomes["rejected"] += 1
    assert min(outcomes["ran"], outcomes["rejected"]) > 100
