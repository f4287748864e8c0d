"""Lowering of the paper's networks to float graphs, with integer convolutions where quantized."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn

from abc_edge.datasets.alphabets import UNKNOWN_CLASS
from abc_edge.errors import ModelError
from abc_edge.graph import nodes
from abc_edge.graph.model import AbcNetModel
from abc_edge.nn.abcnet import align
from abc_edge.nn.abcnet.attention import Attention
from abc_edge.nn.abcnet.detector import Coordinates
from abc_edge.nn.abcnet.necks import Fusion, UpsampleTo
from abc_edge.nn.abcnet.network import AbcNet
from abc_edge.nn.layers import ColumnMean, Conv
from abc_edge.nn.lowering.base import Lowering, Value, make_integer_convolution, to_array, to_pair


def lower_abcnet(network: AbcNet, name: str, characters: str, credits: str) -> AbcNetModel:
    """Return the model of a network in eval mode. Raises ModelError for invalid weights."""
    lowering = _FloatLowering()
    detector = lowering.lower(network.detector)
    maps, features = (tuple(value.index for value in values) for values in lowering.outputs)
    align_node = nodes.FeatureAlign("align", (0,), features, align.STRIDES, align.MIN_HEIGHTS)
    graphs = detector, _FloatLowering(align_node).lower(network.recognizer)
    configs = network.preset.detection, network.preset.recognition
    try:
        return AbcNetModel(name, characters + UNKNOWN_CLASS, *graphs, credits, *configs, maps)
    except ValueError as error:
        raise ModelError(f"the weights do not give a valid model: {error}") from error


class _FloatLowering(Lowering):
    leaf_types = (*Lowering.leaf_types, Attention, Coordinates, UpsampleTo, Fusion)

    def __init__(self, *first_nodes: nodes.Node) -> None:
        super().__init__(*first_nodes)
        # The levels that share a layer also share its arrays, which the file then stores once.
        self._conv_nodes: dict[Conv, list[nodes.Node]] = {}

    def _lower_module(self, name: str, module: nn.Module, x: Value, *others: Value) -> Value:
        inputs = tuple(value.index for value in (x, *others))
        match module:
            case Conv():
                if module not in self._conv_nodes:
                    self._conv_nodes[module] = _make_conv_nodes(name, module)
                for node in self._conv_nodes[module]:
                    x = self._emit(node.replace(inputs=(x.index,)))
                return x
            case Fusion():
                x_weight, *weights = module.normalize_weights().tolist()
                for term, weight in zip(others, weights, strict=True):
                    x = self._emit(nodes.Add(name, (x.index, term.index), (x_weight, weight)))
                    x_weight = 1.0
                return x
            case nn.Identity():
                return x
            case nn.ReLU():
                return self._emit(nodes.Activation(name, inputs, "relu"))
            case nn.SiLU():
                return self._emit(nodes.Activation(name, inputs, "swish"))
            case nn.MaxPool2d():
                return self._lower_pool(name, module, x)
            case UpsampleTo():
                return self._emit(nodes.UpsampleTo(name, inputs))
            case Coordinates():
                return self._emit(nodes.Coordinates(name, inputs))
            case ColumnMean():
                return self._emit(nodes.ColumnMean(name, inputs))
            case Attention():
                return self._emit(_make_attention_node(name, inputs, module))
        return super()._lower_module(name, module, x)


def _make_conv_nodes(name: str, conv: Conv) -> list[nodes.Node]:
    """Return the sequence of nodes for `conv` and its norm, without their inputs."""
    gain, shift = conv.compute_affine()
    quantizer, sequence = conv.quant_activation, list[nodes.Node]()
    if quantizer is None or quantizer.bits is None:
        weights = to_array((conv.weight * gain[:, None, None, None]).permute(0, 2, 3, 1))
        window = to_pair(conv.stride), to_pair(conv.padding)[0]
        sequence.append(nodes.FloatConvolution(name, (), weights, to_array(shift), *window))
    else:
        scale = max(quantizer.scale, 1e-20)
        sequence.append(nodes.Quantize(f"{name}.input", (), 0.0, 1 / scale, quantizer.qmax))
        # In float32, the rounding of a weight near a tie would depend on the processor.
        node = make_integer_convolution(name, Value(0, scale), deepcopy(conv).double(), None)
        sequence.append(node.replace(bias=np.zeros_like(node.bias), offsets=to_array(shift)))
    if (norm := conv.group_norm) is not None:
        arrays = to_array(norm.weight), to_array(norm.bias)
        sequence.append(nodes.GroupNorm(f"{name}.norm", (), norm.num_groups, norm.eps, *arrays))
    return sequence


def _make_attention_node(name: str, inputs: tuple[int, ...], layer: Attention) -> nodes.Attention:
    """The scorer's bias is omitted: it is equal for all columns, so the softmax cancels it."""
    gru = layer.gru
    tensors = (
        layer.scorer.weight[0],
        layer.embedding.weight,
        layer.combine.weight,
        layer.combine.bias,
        torch.stack([gru.weight_ih, gru.weight_hh]),
        torch.stack([gru.bias_ih, gru.bias_hh]),
        layer.output.weight,
        layer.output.bias,
    )
    return nodes.Attention(name, inputs, layer.step_count, *map(to_array, tensors))
