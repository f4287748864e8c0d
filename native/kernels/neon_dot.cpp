// ARMv8.2 dot products, as on the Jetson Orin: tiles of 6 pixels x 16 channels, for all bit widths.
#include "kernels/neon_common.h"

namespace abc {
namespace {

constexpr int kTilePixels = 6;

void convolve_tile(const Strip& strip, const Tile& tile) {
  const int8_t* weights = tile.weights;
  int32x4_t sums[kTilePixels][4] = {};
  int row = 0;
  do {
    std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes;
    const std::ptrdiff_t end = offset + strip.quad_count * kQuadBytes;
    do {
      int8x16_t panel[4];
      for (int q = 0; q < 4; ++q) panel[q] = vld1q_s8(weights + 16 * q);
#pragma GCC unroll 6
      for (int p = 0; p < kTilePixels; ++p) {
        // The by-element form avoids a broadcasting load, which would occupy a vector pipeline.
        const float activations = load<float>(tile.windows[p] + offset);
        for (int q = 0; q < 4; ++q) {
          asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums[p][q]) : "w"(panel[q]), "w"(activations));
        }
      }
      weights += kBlockChannels * kQuadBytes;
    } while ((offset += kQuadBytes) != end);
  } while (++row < strip.row_count);
#pragma GCC unroll 6
  for (int p = 0; p < kTilePixels; ++p) {
    for (int q = 0; q < 4; ++q) vst1q_s32(tile.sums + p * tile.sums_per_pixel + 4 * q, sums[p][q]);
  }
}

}  // namespace

const Kernel kNeonDot = make_kernel<convolve_by_blocks<kTilePixels, convolve_tile>>(
    "neon-dot", convolve_by_popcount<count_bits>);

}  // namespace abc
