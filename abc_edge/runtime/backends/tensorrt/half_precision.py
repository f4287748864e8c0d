"""The FP16 form of a network's Q/DQ graph: the speed baseline of the quantized backends."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The operands that must stay float32, by operator.
_FLOAT32_OPERANDS = {"Resize": (2,)}


def convert_to_fp16(onnx_bytes: bytes) -> bytes:
    """Return the graph with FP16 weights and activations, and the same inputs and outputs.

    Activations are clipped but not rounded, as in a network that was never quantized. Binary
    activations are the exception, since they have no meaning without the rounding.
    """
    model = onnx.load_model_from_string(onnx_bytes)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = _remove_quantization(list(graph.node), constants)
    float32_names = set[str]()
    for node in nodes:
        float32_names.update(node.input[i] for i in _FLOAT32_OPERANDS.get(node.op_type, ()))
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
    input_names = [x.name for x in graph.input if x.type.tensor_type.elem_type == TensorProto.FLOAT]
    output_names = [output.name for output in graph.output]
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [
                f"{name}/fp16" if name in input_names + output_names else name for name in names
            ]
    nodes[:0] = [
        helper.make_node("Cast", [n], [f"{n}/fp16"], to=TensorProto.FLOAT16) for n in input_names
    ]
    nodes += [
        helper.make_node("Cast", [f"{n}/fp16"], [n], to=TensorProto.FLOAT) for n in output_names
    ]
    used_names = {name for node in nodes for name in node.input}
    initializers = [
        numpy_helper.from_array(_cast_to_fp16(array) if name not in float32_names else array, name)
        for name, array in constants.items()
        if name in used_names
    ]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, initializers))
    return model.SerializeToString()


def _cast_to_fp16(array: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float16).max
    return array.clip(-limit, limit).astype(np.float16) if array.dtype == np.float32 else array


def _remove_quantization(
    nodes: list[onnx.NodeProto], constants: dict[str, np.ndarray]
) -> list[onnx.NodeProto]:
    """Fold the weights' scales into `constants`, and drop the activations' Q/DQ of scale 1."""
    producers = {node.output[0]: node for node in nodes}
    result = []
    for node in nodes:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            result.append(node)
        elif (weights := constants.get(node.input[0])) is not None:
            scales = constants[node.input[1]].reshape(-1, *[1] * (weights.ndim - 1))
            constants[node.output[0]] = weights * scales
        else:
            producer = producers[node.input[0]]
            is_binary = producer.op_type == "Clip" and constants[producer.input[2]] == 1
            op_type = "Round" if is_binary else "Identity"
            result.append(helper.make_node(op_type, node.input[:1], node.output, node.name))
    return result
