"""Decides which tensors the executor stores as packed bits, and which then need no bytes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node


class PackedBits(NamedTuple):
    """The bits `tensor >= threshold` of a quantized tensor."""

    tensor: int
    threshold: int


@dataclass(frozen=True)
class BitPackingPlan:
    binary_inputs: dict[nodes.Convolution, PackedBits]
    """The input of each binary convolution."""
    bit_outputs: dict[int, PackedBits]
    """By tensor index, the bits that its producer can write in the same pass."""
    folded_quantizers: set[int]
    """The outputs of the quantizers that thresholds replace."""
    bits_only_tensors: set[int]
    """The tensors that are consumed only as bits, all with one threshold."""


def count_consumers(network: nodes.Network, outputs: Sequence[int]) -> Counter[int]:
    """Return the number of uses of each tensor, by nodes and as one of `outputs`."""
    return Counter([*outputs, *(tensor for node in network for tensor in node.inputs)])


def plan_bit_packing(
    network: nodes.Network, types: list[nodes.TensorType], outputs: Sequence[int]
) -> BitPackingPlan:
    """Plan the inputs of the binary convolutions. `types` has the type of every tensor."""
    byte_consumers = count_consumers(network, outputs)
    binary_inputs, folded_quantizers = {}, set()
    for node in network:
        tensor = node.inputs[0]
        if not (isinstance(node, nodes.Convolution) and node.bits == types[tensor].qmax == 1):
            continue
        byte_consumers[tensor] -= 1
        binary_inputs[node] = PackedBits(tensor, 1)
        producer = network[tensor - 1] if tensor else None
        # A nondecreasing 1-bit quantizer of a quantized tensor is an integer threshold.
        is_nondecreasing = isinstance(producer, nodes.Quantize) and producer.multiplier >= 0
        if producer and is_nondecreasing and types[producer.inputs[0]].is_quantized:
            lookup_table = evaluate_node(producer, np.arange(128, dtype=np.uint8))
            binary_inputs[node] = PackedBits(producer.inputs[0], int(np.sum(lookup_table == 0)))
            if not byte_consumers[tensor]:
                folded_quantizers.add(tensor)
                byte_consumers[producer.inputs[0]] -= 1
    threshold_counts = Counter(bits.tensor for bits in set(binary_inputs.values()))
    bits_only_tensors = {
        tensor
        for tensor, count in threshold_counts.items()
        if count == 1 and not byte_consumers[tensor]
    }
    bit_outputs = {bits.tensor: bits for bits in binary_inputs.values()}
    return BitPackingPlan(binary_inputs, bit_outputs, folded_quantizers, bits_only_tensors)
