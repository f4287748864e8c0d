"""Compiles a network's nodes to native instructions, and encodes them as bytecode."""

import struct
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs

from abc_edge.compiler import instruction_set as isa
from abc_edge.compiler.bit_packing import PackedBits, count_consumers, plan_bit_packing
from abc_edge.errors import BackendError
from abc_edge.graph import nodes

# Native code reads arrays in place, so every field starts at a multiple of this many bytes.
_FIELD_ALIGNMENT = 8


def compile_network(
    network: nodes.Network, input_type: nodes.TensorType, outputs: Sequence[int] = ()
) -> list[isa.Instruction]:
    """Return a program that computes the tensors `outputs` of `network`, or else its last tensor.

    Integer sums and binarization are fused into convolutions. A leading alignment node is left to
    the caller, so the program's input is then the crop. Raises BackendError for a node that has no
    instruction.
    """
    return _Compiler(network, input_type, outputs or [len(network)]).instructions


def encode_instructions(instructions: Sequence[isa.Instruction]) -> bytes:
    """Return the bytecode that `_native.Program` and `_cuda.Network` take."""
    return _join_fields(
        [encode_record(kind=each.kind, **structs.asdict(each)) for each in instructions]
    )


def encode_record(**fields: object) -> bytes:
    """Encode alternating names and values, in the format of `native/executor/fields.h`."""
    return _join_fields([_encode_value(part) for item in fields.items() for part in item])


def _encode_value(value: object) -> bytes:
    match value:
        case None:
            return b""
        case bytes():
            return value
        case str():
            return value.encode()
        case np.ndarray():
            return value.tobytes()
        case Struct():
            return encode_record(**structs.asdict(value))
    return np.array(value, np.float64).tobytes()


def _join_fields(fields: list[bytes]) -> bytes:
    chunks = []
    for field in fields:
        chunks += [struct.pack("=Q", len(field)), field, bytes(-len(field) % _FIELD_ALIGNMENT)]
    return b"".join(chunks)


class _Compiler:
    """Emits the instructions of one network. `index` is always a tensor index of the graph."""

    def __init__(
        self, network: nodes.Network, input_type: nodes.TensorType, outputs: Sequence[int]
    ) -> None:
        self._types = nodes.infer_types(network, input_type)
        self._fused = _find_fusable_convolutions(network, self._types, outputs)
        self._packing = plan_bit_packing(network, self._types, outputs)
        input_index = nodes.get_input_index(network)
        # The program's tensor for each tensor of the graph, and for each binarization of one.
        self._tensors: dict[int | PackedBits, int] = {input_index: 0}
        self._tensor_count = 1
        source = self._types[input_index]
        self.instructions: list[isa.Instruction] = [
            isa.Input("", (), isa.ValueType(source.dtype, source.channels, source.qmax))
        ]
        for index, node in enumerate(network[input_index:], input_index + 1):
            if index not in self._fused and index not in self._packing.folded_quantizers:
                self._emit_node(node, index)
        self.instructions.append(isa.Outputs("", self._get_tensors(*outputs)))

    def _get_tensors(self, *keys: int | PackedBits) -> tuple[int, ...]:
        return tuple(self._tensors[key] for key in keys)

    def _emit(self, instruction: isa.Instruction, *outputs: int | PackedBits) -> None:
        self.instructions.append(instruction)
        for output in outputs:
            self._tensors[output] = self._tensor_count
            self._tensor_count += 1

    def _emit_node(self, node: nodes.Node, index: int) -> None:
        if isinstance(node, nodes.Convolution):
            self._emit_convolution(node, index)
        elif isinstance(node, nodes.Add) and self._types[index].dtype == "uint8":
            # A fused convolution must be the first term.
            order = -1 if node.inputs[1] in self._fused else 1
            (term, other), (weight, other_weight) = node.inputs[::order], node.weights[::order]
            addition = isa.Addition(weight, other_weight, node.qmax)
            if term in self._fused:
                self._emit_convolution(self._fused[term], index, addition, other)
            else:
                self._emit(
                    isa.IntegerAdd(node.name, self._get_tensors(term, other), addition), index
                )
        else:
            self._emit(_lower_node(node, self._get_tensors(*node.inputs)), index)

    def _emit_convolution(
        self,
        node: nodes.Convolution,
        index: int,
        addition: isa.Addition | None = None,
        *residual: int,
    ) -> None:
        source = self._packing.binary_inputs.get(node, node.inputs[0])
        if isinstance(source, PackedBits) and source not in self._tensors:
            inputs = self._get_tensors(source.tensor)
            self._emit(isa.PackBits(f"{node.name}.bits", inputs, source.threshold), source)
        bits = self._packing.bit_outputs.get(index)
        bits_only = index in self._packing.bits_only_tensors and not addition
        instruction = isa.Convolution(
            node.name,
            self._get_tensors(source, *residual),
            isa.Window(node.weights.shape[1:3], node.stride, node.padding),
            isa.ValueType(node.output, len(node.weights), node.qmax),
            node.weights,
            node.bias,
            node.multipliers,
            node.offsets,
            addition,
            bits.threshold if bits else None,
            bits_only,
        )
        self._emit(instruction, *([bits] if bits else []), *([] if bits_only else [index]))


def _find_fusable_convolutions(
    network: nodes.Network, types: list[nodes.TensorType], outputs: Sequence[int]
) -> dict[int, nodes.Convolution]:
    """For each integer sum, find one convolution with no other consumer. Keys are its output."""
    consumer_counts, fusable = count_consumers(network, outputs), {}
    for index, node in enumerate(network, 1):
        if isinstance(node, nodes.Add) and types[index].dtype == "uint8":
            for tensor in node.inputs:
                producer = network[tensor - 1] if tensor else None
                if isinstance(producer, nodes.Convolution) and consumer_counts[tensor] == 1:
                    fusable[tensor] = producer
                    break
    return fusable


def _lower_node(node: nodes.Node, inputs: tuple[int, ...]) -> isa.Instruction:
    """Return the instruction for a node that takes part in no fusion."""
    name = node.name
    match node:
        case nodes.Quantize():
            return isa.Quantize(name, inputs, node.offset, node.multiplier, node.qmax)
        case nodes.MaxPool():
            return isa.MaxPool(name, inputs, isa.Window(node.kernel, node.stride, node.padding))
        case nodes.Upsample():
            return isa.Upsample(name, inputs, node.factor)
        case nodes.Standardize():
            return isa.Standardize(name, inputs, node.epsilon)
        case nodes.Add():
            return isa.FloatAdd(name, inputs, isa.Addition(*node.weights, qmax=0))
        case nodes.Linear():
            window = isa.Window((1, 1), (1, 1), 0)
            return isa.FloatConvolution(name, inputs, window, node.weights, node.bias)
        case nodes.FloatConvolution():
            window = isa.Window(node.weights.shape[1:3], node.stride, node.padding)
            return isa.FloatConvolution(name, inputs, window, node.weights, node.bias)
        case nodes.GroupNorm():
            return isa.GroupNorm(name, inputs, node.groups, node.epsilon, node.gain, node.shift)
        case nodes.Activation():
            return isa.Activation(name, inputs, node.function == "swish")
        case nodes.UpsampleTo():
            return isa.UpsampleTo(name, inputs)
        case nodes.Concatenate():
            return isa.Concatenate(name, inputs)
        case nodes.Coordinates():
            return isa.Coordinates(name, inputs)
        case nodes.ColumnMean():
            return isa.ColumnMean(name, inputs)
        case nodes.Attention():
            return isa.Attention(name, inputs, node.steps, **node.arrays)
        case nodes.Lstm():
            return isa.Lstm(name, inputs, node.weights)
    raise BackendError(f"the native backend cannot run {type(node).__name__} {name!r}")
