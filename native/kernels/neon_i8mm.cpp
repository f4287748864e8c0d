// ARMv8.6 matrix products, as on the Jetson Thor: smmla computes 2 pixels x 2 channels at depth 8.
#include "kernels/neon_common.h"

namespace abc {
namespace {

constexpr int kPairs = 3;

void convolve_tile(const Strip& strip, const Tile& tile) {
  const int8_t* weights = tile.weights;
  int32x4_t sums[kPairs][8] = {};
  // The weights of two quads are interleaved into the operand order of smmla.
  auto accumulate = [&](std::ptrdiff_t offset, bool has_two_quads) __attribute__((always_inline)) {
    auto load_eight_bytes = [&](int p) {
      const uint8_t* in = tile.windows[p] + offset;
      return has_two_quads ? load<int8x8_t>(in) : vget_low_s8(broadcast_quad(in));
    };
    int8x16_t activations[kPairs];
    for (int p = 0; p < kPairs; ++p) {
      activations[p] = vcombine_s8(load_eight_bytes(2 * p), load_eight_bytes(2 * p + 1));
    }
#pragma GCC unroll 4
    for (int q = 0; q < 4; ++q) {
      const int32x4_t first = load<int32x4_t>(weights + 16 * q);
      const int32x4_t second = has_two_quads ? load<int32x4_t>(weights + 64 + 16 * q) : int32x4_t{};
      const int8x16_t low = int8x16_t(vzip1q_s32(first, second));
      const int8x16_t high = int8x16_t(vzip2q_s32(first, second));
#pragma GCC unroll 3
      for (int p = 0; p < kPairs; ++p) {
        sums[p][2 * q] = vmmlaq_s32(sums[p][2 * q], activations[p], low);
        sums[p][2 * q + 1] = vmmlaq_s32(sums[p][2 * q + 1], activations[p], high);
      }
    }
    weights += (1 + has_two_quads) * kBlockChannels * kQuadBytes;
  };
  for (int row = 0; row < strip.row_count; ++row) {
    std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes;
    for (int remaining = strip.quad_count / 2; remaining > 0;
         --remaining, offset += 2 * kQuadBytes) {
      accumulate(offset, true);
    }
    if (strip.quad_count % 2) accumulate(offset, false);
  }
#pragma GCC unroll 12
  for (int i = 0; i < 4 * kPairs; ++i) {
    const int p = i / 4, q = i % 4;
    const int64x2_t low = int64x2_t(sums[p][2 * q]), high = int64x2_t(sums[p][2 * q + 1]);
    int32_t* out = tile.sums + 2 * p * tile.sums_per_pixel + 4 * q;
    store(out, vzip1q_s64(low, high));
    store(out + tile.sums_per_pixel, vzip2q_s64(low, high));
  }
}

constexpr StripFunction kConvolve = convolve_by_blocks<2 * kPairs, convolve_tile>;

}  // namespace

const Kernel kNeonI8mm = make_kernel<kConvolve>("neon-i8mm", convolve_by_popcount<count_bits>);

}  // namespace abc
