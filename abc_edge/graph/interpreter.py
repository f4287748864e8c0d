"""The reference semantics of a graph, in NumPy.

Backends must match integer nodes exactly, and float nodes within a tolerance.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from abc_edge.graph import nodes

_f32 = np.float32


def run_network(network: nodes.Network, x: np.ndarray) -> list[np.ndarray]:
    """Return every tensor of `network`, by index, for an input (rows, columns, channels).

    If the network starts with an alignment node, `x` is that node's output, the crop.
    """
    input_index = nodes.get_input_index(network)
    tensors = [x] * (input_index + 1)
    for node in network[input_index:]:
        tensors.append(evaluate_node(node, *(tensors[index] for index in node.inputs)))
    return tensors


def evaluate_node(node: nodes.Node, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return the output of `node` for inputs of shape (rows, columns, channels)."""
    match node:
        case nodes.Standardize():
            gain = 1 / np.sqrt(x.var((0, 1), np.float64).mean() + node.epsilon)
            return (x - x.mean((0, 1), np.float64).astype(_f32)) * _f32(gain)
        case nodes.Quantize():
            scaled = (x.astype(_f32) + _f32(node.offset)) * _f32(node.multiplier)
            return _requantize(scaled, "uint8", node.qmax)
        case nodes.Convolution():
            return _convolve(node, x)
        case nodes.Add():
            a, b = (term.astype(_f32) for term in (x, *others))
            total = a * _f32(node.weights[0]) + b * _f32(node.weights[1])
            return total if x.dtype == _f32 else _requantize(total, "uint8", node.qmax)
        case nodes.MaxPool():
            padding_value = -np.inf if x.dtype == _f32 else 0
            return _extract_windows(x, node.kernel, node.stride, node.padding, padding_value).max(
                (3, 4)
            )
        case nodes.Upsample():
            return x.repeat(node.factor, 0).repeat(node.factor, 1)
        case nodes.Lstm():
            forward, backward = np.split(x, 2, axis=2)
            forward_states = _run_lstm(forward, node.weights[0])
            return np.dstack(
                [forward_states, _run_lstm(backward[:, ::-1], node.weights[1])[:, ::-1]]
            )
        case nodes.Linear():
            return x @ node.weights.T + node.bias
        case nodes.FloatConvolution():
            return _accumulate_products(node, x).astype(_f32) + node.bias
        case nodes.GroupNorm():
            groups = x.reshape(*x.shape[:2], node.groups, -1).astype(np.float64)
            groups -= groups.mean((0, 1, 3), keepdims=True)
            groups /= np.sqrt((groups**2).mean((0, 1, 3), keepdims=True) + node.epsilon)
            return groups.reshape(x.shape).astype(_f32) * node.gain + node.shift
        case nodes.Activation():
            return np.maximum(x, 0) if node.function == "relu" else x * sigmoid(x)
        case nodes.UpsampleTo():
            rows, columns = (
                np.arange(x.shape[i]) * others[0].shape[i] // x.shape[i] for i in (0, 1)
            )
            return others[0][rows][:, columns]
        case nodes.Concatenate():
            return np.dstack([x, *others])
        case nodes.Coordinates():
            return np.dstack(
                np.meshgrid(*(np.linspace(-1, 1, n, dtype=_f32) for n in x.shape[1::-1]))
            )
        case nodes.ColumnMean():
            return x.mean(0, keepdims=True)
        case nodes.Attention():
            return _run_attention(node, x[0])[None]
    raise TypeError(f"{type(node).__name__} cannot be evaluated on tensors alone")


def _requantize(x: np.ndarray, dtype: str, qmax: int) -> np.ndarray:
    """Round half to even, and clamp to the range of `dtype` and `qmax`."""
    return np.rint(x).clip(-qmax if dtype == "int8" else 0, qmax).astype(dtype)


def _extract_windows(
    x: np.ndarray, kernel: nodes.Pair, stride: nodes.Pair, padding: int, fill: float = 0
) -> np.ndarray:
    padded = np.pad(x, ((padding, padding), (padding, padding), (0, 0)), constant_values=fill)
    return sliding_window_view(padded, kernel, (0, 1))[:: stride[0], :: stride[1]]


def _accumulate_products(
    node: nodes.Convolution | nodes.FloatConvolution, x: np.ndarray
) -> np.ndarray:
    windows = _extract_windows(x, node.weights.shape[1:3], node.stride, node.padding)
    # float64 holds these sums exactly, and NumPy multiplies it faster than integers.
    weights = node.weights.astype(np.float64).transpose(3, 1, 2, 0)
    return np.stack([np.tensordot(row, weights, 3) for row in windows])


def _convolve(node: nodes.Convolution, x: np.ndarray) -> np.ndarray:
    sums = _accumulate_products(node, x).astype(np.int32) + node.bias
    if node.output == "int32":
        return sums
    scaled = sums.astype(_f32) * node.multipliers
    if node.output == "float32":
        return scaled if node.offsets is None else scaled + node.offsets
    return _requantize(scaled, node.output, node.qmax)


def sigmoid(x: np.ndarray) -> np.ndarray:
    """The logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(x / 2)) / 2


def _run_lstm(projected: np.ndarray, weights: np.ndarray) -> np.ndarray:
    cell = hidden = np.zeros((len(projected), weights.shape[1]), _f32)
    outputs = []
    for gate_inputs in projected.transpose(1, 0, 2):
        input_gate, forget_gate, candidate, output_gate = np.split(
            gate_inputs + hidden @ weights.T, 4, axis=1
        )
        cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(candidate)
        hidden = sigmoid(output_gate) * np.tanh(cell)
        outputs.append(hidden)
    return np.stack(outputs, axis=1)


def _run_attention(node: nodes.Attention, columns: np.ndarray) -> np.ndarray:
    state, previous_class, logits = np.zeros_like(node.scorer), 0, []
    for _ in range(node.steps):
        scores = np.tanh(state + columns) @ node.scorer
        attention = np.exp(scores - scores.max())
        context_input = np.concatenate(
            [node.embedding[previous_class], attention @ columns / attention.sum()]
        )
        combined = np.maximum(node.combine @ context_input + node.combine_bias, 0)
        from_input, from_state = (
            (node.gru[i] @ x + node.gru_bias[i]).reshape(3, -1)
            for i, x in enumerate((combined, state))
        )
        reset_gate, update_gate = sigmoid(from_input[:2] + from_state[:2])
        state = (1 - update_gate) * np.tanh(
            from_input[2] + reset_gate * from_state[2]
        ) + update_gate * state
        logits.append(node.output @ state + node.output_bias)
        previous_class = int(logits[-1].argmax())
    return np.stack(logits)
