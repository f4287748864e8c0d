// The compiler's generic 128-bit vectors, for any processor: tiles of 2 pixels x 16 channels.
constexpr int kLanes = 4;
#include "kernels/make_kernel.h"

namespace abc {
namespace {

using Shorts = int16_t __attribute__((vector_size(16)));
using UnsignedShorts = uint16_t __attribute__((vector_size(16)));
constexpr int kTilePixels = 2;

inline Ints load_widened(const int8_t* bytes) {
  return Ints{bytes[0], bytes[1], bytes[2], bytes[3]};
}
inline void store_narrowed(Ints values, int8_t* bytes) {
  for (int i = 0; i < kLanes; ++i) bytes[i] = int8_t(values[i]);
}

inline SignedBytes pack_saturated(const Floats (&values)[4]) {
  return pack_saturated_scalar(values);
}

inline Ints multiply_pairs(Ints a, Ints b) { return multiply_pairs_generic(a, b); }

inline Bytes count_bits(Bytes bytes) {
  UnsignedInts x = UnsignedInts(bytes);
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return Bytes((x + (x >> 4)) & 0x0f0f0f0f);
}

inline Shorts extend_low_bytes(Shorts x) { return Shorts(UnsignedShorts(x) << 8) >> 8; }
inline Ints add_pairs(Shorts x) { return (Ints(UnsignedInts(x) << 16) >> 16) + (Ints(x) >> 16); }

// Accumulates in int16 for `max_int16_quads` quads, which is at least 1 even for int8 operands.
void convolve_tile(const Strip& strip, const Tile& tile) {
  const int8_t* weights = tile.weights;
  Ints totals[kTilePixels][4] = {};
  for (int row = 0; row < strip.row_count; ++row) {
    for (int quad = 0; quad < strip.quad_count;) {
      Shorts partial[kTilePixels][4] = {};
      const int end = strip.quad_count - quad < strip.max_int16_quads
                          ? strip.quad_count
                          : quad + strip.max_int16_quads;
      for (; quad < end; ++quad, weights += kBlockChannels * kQuadBytes) {
        const std::ptrdiff_t offset =
            strip.window_offset + row * strip.row_bytes + quad * kQuadBytes;
        for (int p = 0; p < kTilePixels; ++p) {
          const Shorts activations = Shorts(Ints{} + load<int32_t>(tile.windows[p] + offset));
          for (int q = 0; q < 4; ++q) {
            const Shorts panel = load<Shorts>(weights + 16 * q);
            partial[p][q] += extend_low_bytes(activations) * extend_low_bytes(panel) +
                             (activations >> 8) * (panel >> 8);
          }
        }
      }
      for (int i = 0; i < 4 * kTilePixels; ++i) {
        totals[i / 4][i % 4] += add_pairs(partial[i / 4][i % 4]);
      }
    }
  }
  for (int p = 0; p < kTilePixels; ++p) {
    std::memcpy(tile.sums + p * tile.sums_per_pixel, totals[p], 64);
  }
}

}  // namespace

const Kernel kPortable = make_kernel<convolve_by_blocks<kTilePixels, convolve_tile>>(
    "portable", convolve_by_popcount<count_bits>);

}  // namespace abc
