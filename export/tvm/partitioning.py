"""Partitions a network between TVM's compiler and the native kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from abc_edge.compiler.instructions import compile_network, encode_instructions
from abc_edge.graph import nodes

# TVM's untuned schedules for these are many times slower, and it has no low-bit arithmetic.
_NATIVE_NODES = (
    nodes.Attention,
    nodes.Convolution,
    nodes.FloatConvolution,
    nodes.GroupNorm,
    nodes.Linear,
    nodes.Lstm,
    nodes.Quantize,
    nodes.Standardize,
)


@dataclass(eq=False)
class Region:
    """A subgraph with one input that runs as one native program. Fields are tensor indices."""

    input_index: int
    node_indices: list[int] = field(default_factory=list)
    output_indices: list[int] = field(default_factory=list)

    def compile_bytecode(self, network: nodes.Network, types: list[nodes.TensorType]) -> bytes:
        local_indices = {
            tensor: i for i, tensor in enumerate([self.input_index, *self.node_indices])
        }
        region_nodes = (network[tensor - 1] for tensor in self.node_indices)
        subnetwork = tuple(
            node.replace(inputs=tuple(local_indices[i] for i in node.inputs))
            for node in region_nodes
        )
        return encode_instructions(
            compile_network(
                subnetwork, types[self.input_index], [local_indices[i] for i in self.output_indices]
            )
        )


def find_regions(
    network: nodes.Network, types: list[nodes.TensorType], outputs: Sequence[int]
) -> dict[int, Region]:
    """Return the region of each tensor that native code computes. Relax computes the others."""
    first_index = nodes.get_input_index(network)
    regions: dict[int, Region] = {}
    for index, node in enumerate(network[first_index:], first_index + 1):
        if not (isinstance(node, _NATIVE_NODES) or types[index].dtype != "float32"):
            continue
        input_regions = [regions[i] for i in node.inputs if i in regions]
        extendable = [
            region
            for region in input_regions
            if all(i == region.input_index or regions.get(i) is region for i in node.inputs)
        ]
        if extendable or len(set(node.inputs)) == 1:
            regions[index] = extendable[0] if extendable else Region(node.inputs[0])
            regions[index].node_indices.append(index)
    boundary_tensors = {
        tensor
        for index, node in enumerate(network, 1)
        for tensor in node.inputs
        if regions.get(tensor) is not regions.get(index)
    }
    for tensor in sorted(boundary_tensors.union(outputs).intersection(regions)):
        regions[tensor].output_indices.append(tensor)
    return regions
