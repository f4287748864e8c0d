// ARMv8.0, as on the Jetson Nano and Raspberry Pi 4: tiles of 3 pixels x 16 channels.
#include "kernels/neon_common.h"

namespace abc {
namespace {

constexpr int kTilePixels = 3;

// Each accumulator covers two channels. In int16, one instruction adds eight products.
inline void multiply_add(int16x8_t& low, int16x8_t& high, int8x16_t activations,
                         int8x16_t weights) {
  low = vmlal_s8(low, vget_low_s8(activations), vget_low_s8(weights));
  high = vmlal_high_s8(high, activations, weights);
}
inline void multiply_add(int32x4_t& low, int32x4_t& high, int8x16_t activations,
                         int8x16_t weights) {
  low = vpadalq_s16(low, vmull_s8(vget_low_s8(activations), vget_low_s8(weights)));
  high = vpadalq_s16(high, vmull_high_s8(activations, weights));
}

inline int32x4_t add_pairs(int16x8_t sum) { return vpaddlq_s16(sum); }
inline int32x4_t add_pairs(int32x4_t sum) { return sum; }

template <typename Accumulator, bool AccumulatesInt16>
void convolve_tile(const Strip& strip, const Tile& tile) {
  const int chunk_quads = AccumulatesInt16 ? strip.max_int16_quads : INT32_MAX;
  const int8_t* weights = tile.weights;
  int row = 0, quad = 0;
  for (bool is_first_chunk = true; row < strip.row_count; is_first_chunk = false) {
    Accumulator sums[kTilePixels][8] = {};
    for (int remaining_quads = chunk_quads; remaining_quads > 0 && row < strip.row_count;) {
      const int count =
          strip.quad_count - quad < remaining_quads ? strip.quad_count - quad : remaining_quads;
      std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes + quad * kQuadBytes;
      const std::ptrdiff_t end = offset + count * kQuadBytes;
      do {
        int8x16_t activations[kTilePixels];
        for (int p = 0; p < kTilePixels; ++p) {
          activations[p] = broadcast_quad(tile.windows[p] + offset);
        }
#pragma GCC unroll 4
        for (int q = 0; q < 4; ++q, weights += 16) {
          const int8x16_t four_channels = vld1q_s8(weights);
          for (int p = 0; p < kTilePixels; ++p) {
            multiply_add(sums[p][2 * q], sums[p][2 * q + 1], activations[p], four_channels);
          }
        }
      } while ((offset += kQuadBytes) != end);
      remaining_quads -= count;
      quad += count;
      if (quad == strip.quad_count) quad = 0, ++row;
    }
#pragma GCC unroll 12
    for (int i = 0; i < 4 * kTilePixels; ++i) {
      const int p = i / 4, q = i % 4;
      int32_t* out = tile.sums + p * tile.sums_per_pixel + 4 * q;
      const int32x4_t sum = vpaddq_s32(add_pairs(sums[p][2 * q]), add_pairs(sums[p][2 * q + 1]));
      vst1q_s32(out, is_first_chunk ? sum : vaddq_s32(sum, vld1q_s32(out)));
    }
  }
}

}  // namespace

const Kernel kNeon = make_kernel<convolve_by_blocks<kTilePixels, convolve_tile<int32x4_t, false>>,
                                 convolve_by_blocks<kTilePixels, convolve_tile<int16x8_t, true>>>(
    "neon", convolve_by_popcount<count_bits>);

}  // namespace abc
