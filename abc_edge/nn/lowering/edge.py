"""Lowering of the quantization-aware `edge` networks to integer graphs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from abc_edge.errors import ModelError
from abc_edge.graph import nodes
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.image.color import GRAY_WEIGHTS
from abc_edge.nn.layers import ColumnMean, Conv, Standardize
from abc_edge.nn.lowering.base import (
    Lowering,
    Value,
    compute_accumulator_scales,
    make_integer_convolution,
)
from abc_edge.nn.quantization.quantizers import ActivationQuantizer, InputQuantizer, set_bits
from abc_edge.nn.quantization.schemes import OutputScheme


def make_align_node(is_color: bool) -> nodes.BezierAlign:
    """Return the first node of a recognizer, which samples crops from the BGR image."""
    return nodes.BezierAlign("align", (0,), "pyramid", () if is_color else GRAY_WEIGHTS)


def lower_detector(network: nn.Module) -> nodes.Network:
    """Return the integer graph of a quantized network whose input is an image."""
    return _IntegerLowering().lower(network)


def lower_recognizer(network: nn.Module) -> nodes.Network:
    """Return the integer graph of a quantized recognizer, preceded by its sampling node."""
    return _IntegerLowering(make_align_node(bool(network.is_color))).lower(network)


def lower_class_embeddings(network: nn.Module) -> ClassEmbeddings | None:
    """Return the quantized class embeddings of a recognizer, if it has any."""
    if not isinstance(layer := network.class_embeddings, nn.Linear):
        return None
    weights, biases = (tensor.detach().float().cpu().numpy() for tensor in layer.parameters())
    return ClassEmbeddings.quantize(weights, biases.copy())


@torch.no_grad()
def perturb_scales(network: nn.Module) -> None:
    """Multiply each 8-bit clip value, in place, by a different factor from 1 to 1.003.

    Clip values are fitted on a grid, so their ratios are simple fractions. Many results of a sum
    would then be exact ties, which targets round differently.
    """
    rng = np.random.default_rng(0)
    for module in network.modules():
        if isinstance(module, ActivationQuantizer) and module.bits == 8:
            module.clip_val.mul_(rng.uniform(1, 1.003))


@torch.no_grad()
def round_biases(network: nn.Module) -> None:
    """Round each batch norm's shift, in place, to the int32 bias of its lowered convolution.

    PyTorch then computes the graph's values. Otherwise about 1% differ, and the errors propagate.
    """
    lowering = _IntegerLowering()
    lowering.lower(network)
    for conv, input_scale in lowering.input_scales.items():
        if conv.norm is not None:
            shift = conv.compute_affine()[1].double()
            scales = compute_accumulator_scales(conv, input_scale)
            conv.norm.bias.add_((shift / scales).round() * scales - shift)


@dataclass(frozen=True)
class _DeferredNode:
    """A convolution or an integer sum. It is emitted when its output quantizer is known."""

    name: str
    inputs: tuple[Value, ...]
    conv: Conv | None = None
    pools: tuple[tuple[str, nn.MaxPool2d], ...] = ()


class _IntegerLowering(Lowering):
    leaf_types = (*Lowering.leaf_types, Standardize, ActivationQuantizer, InputQuantizer)

    def __init__(self, *first_nodes: nodes.Node) -> None:
        super().__init__(*first_nodes)
        self.input_scales: dict[Conv, float] = {}

    def _lower_module(
        self, name: str, module: nn.Module, x: Value | _DeferredNode, *others: Value
    ) -> Value | _DeferredNode:
        match module, x:
            case ActivationQuantizer() as quantizer, _DeferredNode() as deferred:
                return self._emit_deferred(deferred, quantizer)
            case nn.MaxPool2d() as pool, _DeferredNode() as deferred:
                # Quantization is monotonic, so the pool can follow it and operate on bytes.
                return replace(deferred, pools=(*deferred.pools, (name, pool)))
            case Conv() as conv, Value() as value:
                return _DeferredNode(name, (self._requantize_input(name, conv, value),), conv)
            case InputQuantizer(low=low, scale=scale), Value(index):
                node = nodes.Quantize(name, (index,), -float(low), 1 / scale, nodes.INT8_LIMIT)
                return self._emit(node, scale)
            case Standardize(epsilon=epsilon), Value(index):
                return self._emit(nodes.Standardize(name, (index,), epsilon))
            case nn.Upsample(mode="nearest", scale_factor=float(factor)), Value() as value:
                return self._emit(nodes.Upsample(name, (value.index,), int(factor)), value.scale)
            case ColumnMean(), Value():
                return x  # The map has one row.
        return super()._lower_module(name, module, x)

    def _lower_sum(self, name: str, a: Value, b: Value) -> object:
        return super()._lower_sum(name, a, b) if a.scale is None else _DeferredNode(name, (a, b))

    def _lower_output(self, output: object) -> object:
        return self._emit_deferred(output, None) if isinstance(output, _DeferredNode) else output

    def _lower_linear(self, name: str, x: Value, weight: Tensor, bias: Tensor) -> Value:
        """On an integer input, a linear layer becomes an int8 1x1 convolution."""
        if x.scale is None:
            return super()._lower_linear(name, x, weight, bias)
        conv = Conv(OutputScheme(), weight.shape[1], weight.shape[0], 1, norm=None)
        conv.weight, conv.bias = nn.Parameter(weight[:, :, None, None]), nn.Parameter(bias)
        set_bits(conv, 8)
        return self._emit_deferred(_DeferredNode(name, (x,), conv), None)

    def _requantize_input(self, name: str, conv: Conv, x: Value) -> Value:
        quantizer = conv.quant_activation
        if quantizer is None or quantizer.bits is None or x.scale is None:
            return x
        multiplier = x.scale / quantizer.scale
        node = nodes.Quantize(f"{name}.input", (x.index,), 0.0, multiplier, quantizer.qmax)
        return self._emit(node, quantizer.scale)

    def _emit_deferred(
        self, deferred: _DeferredNode, quantizer: ActivationQuantizer | None
    ) -> Value:
        name, inputs = deferred.name, deferred.inputs
        if quantizer is not None and quantizer.bits is None:
            raise ModelError(f"cannot lower {name}: it is float, expected a bit width")
        node: nodes.Node
        if deferred.conv is not None:
            node = make_integer_convolution(name, inputs[0], deferred.conv, quantizer)
            self.input_scales[deferred.conv] = inputs[0].scale or 0
        else:
            assert quantizer is not None
            a, b = ((term.scale or 0) / quantizer.scale for term in inputs)
            node = nodes.Add(name, tuple(term.index for term in inputs), (a, b), quantizer.qmax)
        value = self._emit(node, None if quantizer is None else quantizer.scale)
        for pool_name, pool in deferred.pools:
            value = self._lower_pool(pool_name, pool, value)
        return value
