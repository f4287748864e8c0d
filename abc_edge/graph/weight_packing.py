"""The bit-packed storage of convolution weights with fewer than 8 bits."""

import math

import numpy as np

from abc_edge.graph.nodes import get_qmax
from abc_edge.utils.schema import Record, require


class WeightPacking(Record, frozen=True):
    shape: tuple[int, int, int, int]
    bits: int


def pack_weights(weights: np.ndarray, bits: int) -> np.ndarray:
    """Pack odd int8 weights `2z - qmax` as a little-endian uint8 stream of `bits`-bit values z."""
    values = (weights.ravel() + get_qmax(bits)).astype(np.uint8) // 2
    bit_stream = np.unpackbits(values[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(bit_stream, bitorder="little")


def unpack_weights(packed: np.ndarray, packing: WeightPacking) -> np.ndarray:
    """Invert `pack_weights`. Raises ValueError if `packed` does not match `packing`."""
    bits, count = packing.bits, math.prod(packing.shape)
    require(
        1 <= bits <= 4
        and min(packing.shape) > 0
        and packed.dtype == np.uint8
        and packed.shape == ((count * bits + 7) // 8,),
        f"{packed.dtype} {packed.shape} does not hold {bits}-bit weights of shape {packing.shape}",
    )
    bit_stream = np.unpackbits(packed, count=count * bits, bitorder="little").view(np.int8)
    weights = np.full(count, -get_qmax(bits), np.int8)
    for bit in range(bits):
        weights += bit_stream[bit::bits] * np.int8(2 << bit)
    return weights.reshape(packing.shape)
