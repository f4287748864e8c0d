"""Tracing of a network, and the conversions to graph nodes that all model families share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from abc_edge.errors import ModelError
from abc_edge.graph import nodes
from abc_edge.nn.layers import BiLSTM, ColumnMean, Conv
from abc_edge.nn.quantization.quantizers import ActivationQuantizer
from abc_edge.nn.stored_names import to_stored_name

# If a channel's gain has decayed to zero, its multiplier is raised so that its bias stays in range.
_MAX_BIAS = 2**23


@dataclass(frozen=True)
class Value:
    """A tensor of the graph."""

    index: int
    scale: float | None = None
    """The real value of the integer 1, or None for a float tensor."""


class _Tracer(fx.Tracer):
    def __init__(self, leaf_types: tuple[type, ...]) -> None:
        super().__init__()
        self._leaf_types = leaf_types

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, self._leaf_types) or super().is_leaf_module(m, module_qualified_name)


class Lowering(ABC):
    """Converts one network to nodes, by tracing it down to the modules of `leaf_types`."""

    leaf_types: tuple[type, ...] = (Conv, BiLSTM, ColumnMean, nn.MaxPool2d)

    def __init__(self, *first_nodes: nodes.Node) -> None:
        """`first_nodes` precede the network, whose input is the output of the last of them."""
        self._nodes = list(first_nodes)
        self.outputs: Any = None
        """What the network returns, with a `Value` for each tensor. Set by `lower`."""

    @torch.no_grad()
    def lower(self, network: nn.Module) -> nodes.Network:
        """Return the nodes of `network`. Raises ModelError for an unsupported operation."""
        values: dict[fx.Node, Any] = {}
        for call in _Tracer(self.leaf_types).trace(network).nodes:
            inputs: Any = fx.node.map_arg(call.args, values.__getitem__)
            if call.op == "placeholder":
                values[call] = Value(len(self._nodes))
            elif call.op == "call_module":
                module = network.get_submodule(str(call.target))
                values[call] = self._lower_module(to_stored_name(str(call.target)), module, *inputs)
            elif call.target is add:
                values[call] = self._lower_sum(call.name, *inputs)
            elif call.target is torch.cat:
                indices = tuple(value.index for value in inputs[0])
                values[call] = self._emit(nodes.Concatenate(call.name, indices))
            elif call.op == "output":
                self.outputs = self._lower_output(inputs[0])
            else:
                raise ModelError(f"cannot lower {call.name}: no node computes {call.target}")
        return tuple(self._nodes)

    def _emit(self, node: nodes.Node, scale: float | None = None) -> Value:
        self._nodes.append(node)
        return Value(len(self._nodes), scale)

    @abstractmethod
    def _lower_module(self, name: str, module: nn.Module, x: Any, *others: Value) -> Any:
        """Emit the nodes of a leaf module. Overrides defer to this for the sequence layers."""
        match module, x:
            case nn.Linear(), Value():
                return self._lower_linear(name, x, module.weight, module.bias)
            case BiLSTM(), Value():
                return self._lower_lstm(name, module, x)
        raise ModelError(f"cannot lower {name}: {type(module).__name__} is unsupported here")

    def _lower_sum(self, name: str, a: Value, b: Value) -> object:
        return self._emit(nodes.Add(name, (a.index, b.index), (1.0, 1.0)))

    def _lower_output(self, output: object) -> object:
        return output

    def _lower_linear(self, name: str, x: Value, weight: Tensor, bias: Tensor) -> Value:
        return self._emit(nodes.Linear(name, (x.index,), to_array(weight), to_array(bias)))

    def _lower_lstm(self, name: str, lstm: BiLSTM, x: Value) -> Value:
        def get_directions(key: str) -> list[Tensor]:
            return [lstm.get_parameter(f"{key}_l0{suffix}") for suffix in ("", "_reverse")]

        bias = torch.cat(get_directions("bias_ih")) + torch.cat(get_directions("bias_hh"))
        gates = self._lower_linear(f"{name}.gates", x, torch.cat(get_directions("weight_ih")), bias)
        recurrent_weights = to_array(torch.stack(get_directions("weight_hh")))
        return self._emit(nodes.Lstm(name, (gates.index,), recurrent_weights))

    def _lower_pool(self, name: str, pool: nn.MaxPool2d, x: Value) -> Value:
        window = to_pair(pool.kernel_size), to_pair(pool.stride), to_pair(pool.padding)[0]
        return self._emit(nodes.MaxPool(name, (x.index,), *window), x.scale)


def make_integer_convolution(
    name: str, x: Value, conv: Conv, output_quantizer: ActivationQuantizer | None
) -> nodes.Convolution:
    """Return the node for `conv` and its batch norm. Without a quantizer, it outputs float32."""
    bits = conv.quant_weight.bits
    if bits is None or x.scale is None:
        raise ModelError(f"cannot lower {name}: it is float, expected a bit width")
    weight_scales = conv.quant_weight.compute_scales(conv.weight)
    weights = (conv.quant_weight(conv.weight) / weight_scales).round()
    gain, shift = (tensor.double() for tensor in conv.compute_affine())
    # Other runtimes need positive scales. The weights are symmetric, so they can take the sign.
    weights[gain < 0] *= -1
    accumulator_scales = compute_accumulator_scales(conv, x.scale)
    output_dtype: nodes.DType = "float32"
    output_scale, qmax = 1.0, 0
    if output_quantizer is not None:
        output_dtype = "int8" if output_quantizer.signed else "uint8"
        output_scale, qmax = output_quantizer.scale, output_quantizer.qmax
    return nodes.Convolution(
        name,
        (x.index,),
        np.ascontiguousarray(weights.permute(0, 2, 3, 1).numpy(), np.int8),
        (shift / accumulator_scales).round().int().numpy(),
        (accumulator_scales / output_scale).float().numpy(),
        bits,
        to_pair(conv.stride),
        to_pair(conv.padding)[0],
        output_dtype,
        qmax,
    )


def compute_accumulator_scales(conv: Conv, input_scale: float) -> Tensor:
    """Return float64 (output channels,): the real value, after the norm, of an integer sum of 1."""
    gain, shift = (tensor.double() for tensor in conv.compute_affine())
    scales = gain.abs() * conv.quant_weight.compute_scales(conv.weight).flatten() * input_scale
    return torch.maximum(scales, shift.abs() / _MAX_BIAS).clamp(min=1e-30)


def to_pair(value: Any) -> nodes.Pair:
    """Convert a module's size attribute, an int or a pair, to a pair."""
    return (value, value) if isinstance(value, int) else (value[0], value[1])


def to_array(tensor: Tensor) -> np.ndarray:
    """Return a contiguous float32 copy."""
    return np.array(tensor.detach().numpy(), np.float32, order="C")
