"""Computes a roofline bound for each convolution on an AGX Orin 64 GB. Nothing is measured.

Usage: python -m benchmarks.orin_roofline [MODEL]
"""

import math
import sys

import numpy as np

from abc_edge.cli.terminal import format_table
from abc_edge.graph import nodes
from abc_edge.graph.model import make_image_type
from abc_edge.graph.serialization import load_model, resolve_model_path

# NVIDIA states 85 dense int8 TOPS for its GPU, at 1.3 GHz, and 204.8 GB/s. Ampere's tensor cores
# do twice that at 4 bits and eight times in binary.
_MACS_PER_SECOND = {8: 42.5e12, 4: 85e12, 1: 340e12}
_BYTES_PER_SECOND = 204.8e9


def main() -> None:
    model = load_model(resolve_model_path(sys.argv[1] if sys.argv[1:] else "edge-w4a4"))
    types, total = nodes.infer_types(model.detector, make_image_type(480, 640)), np.zeros(4)
    rows: list[tuple[object, ...]] = [
        ("us at 640x480", "int8 compute", "low-bit compute", "int8 bound", "low-bit bound", "ratio")
    ]
    for node, output in zip(model.detector, types[1:], strict=True):
        if not isinstance(node, nodes.Convolution):
            continue
        macs = node.weights.size * output.height * output.width
        input_values, output_values = (
            math.prod(types[node.inputs[0]].shape),
            math.prod(output.shape),
        )
        bits = node.bits if node.bits in _MACS_PER_SECOND else 4
        # 4-bit activations are stored one per byte. Only binary ones are packed.
        transferred_bytes = [
            input_values + output_values + node.weights.size,
            input_values / (8 if bits == 1 else 1) + output_values + node.weights.size * bits / 8,
        ]
        compute_times = np.array([macs / _MACS_PER_SECOND[8], macs / _MACS_PER_SECOND[bits]])
        times = 1e6 * np.append(
            compute_times,
            np.maximum(compute_times, np.divide(transferred_bytes, _BYTES_PER_SECOND)),
        )
        total += times
        rows.append((node.name, *(f"{value:.1f}" for value in (*times, times[2] / times[3]))))
    print(
        format_table(
            [*rows, ("total", *(f"{value:.1f}" for value in (*total, total[2] / total[3])))]
        )
    )


if __name__ == "__main__":
    main()
