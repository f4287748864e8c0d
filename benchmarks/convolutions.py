"""Times a model's low-bit 3x3 convolutions against int8 in ONNX Runtime and OpenVINO, on 1 thread.

Usage: python -m benchmarks.convolutions [MODEL]
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import openvino
from onnx import TensorProto, helper, numpy_helper
from openvino import opset13 as opset

from abc_edge import _native
from abc_edge.cli.terminal import format_table
from abc_edge.graph import nodes
from abc_edge.graph.model import make_image_type
from abc_edge.graph.serialization import load_model, resolve_model_path
from abc_edge.runtime.backends.native import build_program, select_kernel

_FRAME_SIZE, _CROP_WIDTH = (480, 640), 130
# ONNX Runtime runs crops in a batch, so that its call overhead is amortized.
_WORD_COUNT = 16
_REPEATS, _ROUNDS = 8, 30


class Layer(NamedTuple):
    batch: int
    source: nodes.TensorType
    outputs: int
    stride: nodes.Pair


def make_native_runner(
    layer: Layer, node: nodes.Convolution, x: np.ndarray, count: int, has_residual: bool
) -> Callable[[], object]:
    """Run `count` copies of `node` with requantization, and optionally with a residual sum."""
    qmax, node = layer.source.qmax, node.replace(inputs=(0,))
    residual_weights = np.ones((layer.outputs, 1, 1, x.shape[2]), np.int8)
    network: list[nodes.Node] = [node.replace(weights=residual_weights, padding=0, bits=8)]
    for _ in range(count):
        network.append(node if has_residual else node.replace(output="uint8", qmax=qmax))
        if has_residual:
            sum_qmax = 127 if qmax == 1 else qmax
            network.append(nodes.Add("sum", (len(network), 1), (0.5, 0.5), sum_qmax))
        if qmax == 1 and has_residual:
            network.append(nodes.Quantize("bits", (len(network),), 0, 0.03, 1))
        if qmax == 1:
            network.append(_make_bit_consumer(len(network), layer.outputs))
    program = build_program(tuple(network), layer.source, select_kernel(), [1])
    pool = _native.ThreadPool(1)
    return lambda: program.run(pool, [x] * layer.batch)


def _make_bit_consumer(tensor: int, channels: int) -> nodes.Convolution:
    """Return a binary convolution of `tensor` whose large stride makes its cost negligible."""
    arrays = np.ones((1, 1, 1, channels), np.int8), np.zeros(1, np.int32), np.ones(1, np.float32)
    return nodes.Convolution("reader", (tensor,), *arrays, 1, (64, 64), 0, "int32")


def make_onnx_runtime_runner(
    layer: Layer, node: nodes.Convolution, x: np.ndarray
) -> Callable[[], object]:
    """Run the channels-last QLinearConv with bound buffers, so that no transpose is timed."""
    zero, scale = np.zeros((), np.uint8), np.ones((), np.float32)
    weights = node.weights.transpose(0, 3, 1, 2)
    arrays: list[np.ndarray] = [
        scale,
        zero,
        weights,
        node.multipliers,
        np.zeros(len(weights), np.int8),
        scale,
        zero,
    ]
    constants = [numpy_helper.from_array(a, f"c{i}") for i, a in enumerate([*arrays, node.bias])]
    settings: dict[str, Any] = {"strides": node.stride, "pads": [1] * 4, "channels_last": 1}
    names = ["x", *(constant.name for constant in constants)]
    operator = helper.make_node("QLinearConv", names, ["y"], "c", "", "com.microsoft", **settings)
    batch = np.stack([x] * layer.batch)
    value_infos = [
        helper.make_tensor_value_info(n, TensorProto.UINT8, s)
        for n, s in (("x", batch.shape), ("y", None))
    ]
    graph = helper.make_graph([operator], "layer", value_infos[:1], value_infos[1:], constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    serialized = helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
    session = onnxruntime.InferenceSession(serialized, options)
    binding = session.io_binding()
    binding.bind_cpu_input("x", batch)
    output = onnxruntime.OrtValue.ortvalue_from_numpy(session.run(None, {"x": batch})[0])
    binding.bind_ortvalue_output("y", output)
    return lambda: session.run_with_iobinding(binding)


def make_openvino_runner(
    layer: Layer, node: nodes.Convolution, x: np.ndarray
) -> Callable[[], float]:
    """The runner returns the profiler's seconds for the convolution, without layout changes."""
    batch = np.stack([x.transpose(2, 0, 1)] * layer.batch)
    source = opset.parameter(batch.shape, np.uint8)

    def quantize_to_uint8(values: openvino.Node) -> openvino.Node:
        limits = (opset.constant(np.float32(limit)) for limit in (0, 255, 0, 255))
        return opset.fake_quantize(values, *limits, 256)

    weights = opset.convert(opset.constant(node.weights.transpose(0, 3, 1, 2).copy()), np.float32)
    weights = opset.multiply(weights, opset.constant(node.multipliers[:, None, None, None]))
    sums = opset.convolution(
        quantize_to_uint8(opset.convert(source, np.float32)),
        weights,
        node.stride,
        [1, 1],
        [1, 1],
        [1, 1],
    )
    bias = opset.constant((node.bias * node.multipliers).astype(np.float32)[None, :, None, None])
    # The output stays uint8 only if another quantized layer consumes it.
    consumer_weights = opset.convert(
        opset.constant(np.ones((16, layer.outputs, 1, 1), np.int8)), np.float32
    )
    consumer_weights = opset.multiply(
        consumer_weights, opset.constant(np.full((16, 1, 1, 1), 0.1, np.float32))
    )
    last = opset.convolution(
        quantize_to_uint8(opset.add(sums, bias)), consumer_weights, [8, 8], [0, 0], [0, 0], [1, 1]
    )
    settings = {"INFERENCE_NUM_THREADS": 1, "PERF_COUNT": True, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(openvino.Model([last], [source]), "CPU", settings)

    def run() -> float:
        request = compiled.create_infer_request()
        for _ in range(_REPEATS):
            request.infer([batch])
        entry = next(entry for entry in request.profiling_info if entry.node_type == "Convolution")
        assert entry.exec_type.lower().endswith("i8"), entry.exec_type
        return entry.real_time.total_seconds()

    return run


def measure_median_seconds(*runners: Callable[[], object]) -> np.ndarray:
    """Interleave the runners. Each timed call follows one that warms the cache."""
    times = np.empty((_ROUNDS, len(runners)))
    for index in np.ndindex(times.shape):
        runners[index[1]]()
        start_time = time.thread_time()
        runners[index[1]]()
        times[index] = time.thread_time() - start_time
    return np.median(times, 0)


def main() -> None:
    model = load_model(resolve_model_path(sys.argv[1] if sys.argv[1:] else "edge-w1a1"))
    crop = make_image_type(model.recognition.crop_height, _CROP_WIDTH)
    layers: list[tuple[Layer, nodes.Convolution]] = []
    for network, input_type, batch in (
        (model.detector, make_image_type(*_FRAME_SIZE), 1),
        (model.recognizer, crop, _WORD_COUNT),
    ):
        types = nodes.infer_types(network, input_type)
        for node in network:
            if isinstance(node, nodes.Convolution) and node.bits < 8 and node.weights.shape[1] == 3:
                layer = Layer(batch, types[node.inputs[0]], len(node.weights), node.stride)
                layers.append((layer, node.replace(output="int8", qmax=127)))

    def format_row(
        name: str, outputs: object, count: object, times: np.ndarray
    ) -> tuple[object, ...]:
        return (
            name,
            outputs,
            count,
            *(f"{value:.1f}" for value in (*times, *times[:2].min() / times[2:])),
        )

    header = (
        "input",
        "outputs",
        "layers",
        "ONNX Runtime us",
        "OpenVINO",
        "native",
        "with residual",
        "ratio",
        "with residual",
    )
    rows: list[tuple[object, ...]] = [header]
    totals, counts = np.zeros(4), Counter(layer for layer, _ in layers)
    for layer, node in dict(layers).items():
        x = np.random.default_rng(0).integers(
            0, layer.source.qmax + 1, layer.source.shape, np.uint8
        )
        runners = [
            make_native_runner(layer, node, x, n, has_residual)
            for n in (1, 1 + _REPEATS)
            for has_residual in (False, True)
        ]
        seconds = measure_median_seconds(make_onnx_runtime_runner(layer, node, x), *runners)
        # Subtracting the time of one copy removes the input and output transfers.
        run_openvino = make_openvino_runner(layer, node, x)
        peer_seconds = seconds[0], np.median([run_openvino() for _ in range(5)])
        times = 1e6 * np.append(peer_seconds, (seconds[3:] - seconds[1:3]) / _REPEATS)
        totals += counts[layer] * times
        shape = "x".join(map(str, layer.source.shape)) + ", stride 2" * (layer.stride[0] > 1)
        rows.append(format_row(shape, layer.outputs, counts[layer], times / layer.batch))
    rows.append(format_row(f"a frame with {_WORD_COUNT} words", "", len(layers), totals))
    print(
        f"{model.name} on {select_kernel()}, OpenVINO {openvino.__version__[:8]}, "
        f"ONNX Runtime {onnxruntime.__version__}\n{format_table(rows)}"
    )


if __name__ == "__main__":
    main()
