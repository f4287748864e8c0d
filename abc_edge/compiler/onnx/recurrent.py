"""The LSTM and the attention decoder in ONNX."""

from collections.abc import Callable

import numpy as np

from abc_edge.compiler.onnx.builder import GraphBuilder
from abc_edge.graph import nodes


def _reorder_gates(gates: np.ndarray, order: list[int]) -> np.ndarray:
    """Permute the gate blocks along axis 1."""
    return np.concatenate([np.split(gates, len(order), 1)[gate] for gate in order], 1)


def get_projection(node: nodes.Node | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the float matrix and bias of a pointwise node, or None for any other node."""
    match node:
        case nodes.Linear():
            return node.weights, node.bias
        case nodes.Convolution(offsets=None) if node.is_pointwise:
            return node.weights[:, 0, 0] * node.multipliers[:, None], node.bias * node.multipliers
    return None


def add_lstm(
    graph: GraphBuilder, node: nodes.Lstm, matrix: np.ndarray, input_bias: np.ndarray, x: str
) -> str:
    """Append a bidirectional LSTM. ONNX's operator includes the input projection `matrix`."""
    op, units = graph.add_op, node.weights.shape[2]
    arrays = matrix.reshape(2, 4 * units, -1), node.weights, input_bias.reshape(2, -1)
    weights, recurrent, bias = (_reorder_gates(array, [0, 3, 1, 2]) for array in arrays)
    steps = op("Transpose", op("ReduceSum", x, [2], keepdims=0), perm=[2, 0, 1])
    biases = np.hstack([bias, np.zeros_like(bias)])
    states = op(
        "LSTM", steps, weights, recurrent, biases, direction="bidirectional", hidden_size=units
    )
    return op("Reshape", op("Transpose", states, perm=[2, 1, 3, 0]), [0, 2 * units, 1, -1])


def add_attention(graph: GraphBuilder, node: nodes.Attention, x: str) -> str:
    """Append the attention decoder, unrolled: TensorRT rejects a recurrent layer in a Loop."""
    op, units = graph.add_op, len(node.scorer)

    def make_linear(weights: np.ndarray, bias: np.ndarray) -> Callable[[str], str]:
        matrix, input_bias = (graph.add_constant(array, "float32") for array in (weights.T, bias))
        return lambda vectors: op("Add", op("MatMul", vectors, matrix), input_bias)

    def split_gates(gate_inputs: str) -> list[str]:
        return [op("Slice", gate_inputs, [i * units], [(i + 1) * units], [2]) for i in range(3)]

    combine, output = (
        make_linear(node.combine, node.combine_bias),
        make_linear(node.output, node.output_bias),
    )
    from_input, from_state = map(make_linear, node.gru, node.gru_bias)
    scorer, embedding = (
        graph.add_constant(a, "float32") for a in (node.scorer[:, None], node.embedding)
    )
    columns = op("Transpose", op("Squeeze", x, [2]), perm=[0, 2, 1])
    state = op("ConstantOfShape", op("Concat", op("Shape", x, end=1), [1, units], axis=0))
    previous, steps = op("Add", state, node.embedding[0]), []
    for _ in range(node.steps):
        scores = op("MatMul", op("Tanh", op("Add", state, columns)), scorer)
        attention = op("Softmax", op("Transpose", scores, perm=[0, 2, 1]), axis=2)
        context_input = op("Concat", previous, op("MatMul", attention, columns), axis=2)
        input_gates, state_gates = (
            split_gates(from_input(op("Relu", combine(context_input)))),
            split_gates(from_state(state)),
        )
        reset_gate, update_gate = (
            op("Sigmoid", op("Add", input_gates[i], state_gates[i])) for i in (0, 1)
        )
        candidate = op("Tanh", op("Add", input_gates[2], op("Mul", reset_gate, state_gates[2])))
        state = op("Add", candidate, op("Mul", update_gate, op("Sub", state, candidate)))
        steps.append(output(state))
        previous = op("Gather", embedding, op("ArgMax", steps[-1], axis=2, keepdims=0))
    return op("Unsqueeze", op("Transpose", op("Concat", *steps, axis=1), perm=[0, 2, 1]), [2])
