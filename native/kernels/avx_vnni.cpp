// 256-bit VNNI without AVX-512, as on Intel's cores from Alder Lake on.
#include "kernels/avx2_binary.h"

namespace abc {
namespace {

// Each product is inline assembly: the tile needs all 16 registers, and compiler schedules spill.
void convolve_tile(const Strip& strip, const Tile& tile) {
  const uint8_t* windows[kTilePixels];
  for (int p = 0; p < kTilePixels; ++p) windows[p] = tile.windows[p];
  const int8_t* weights = tile.weights;
  __m256i sums[kTilePixels][2] = {};
  int row = 0;
  do {
    std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes;
    const std::ptrdiff_t end = offset + strip.quad_count * kQuadBytes;
    do {
      const __m256i panel[] = {load<__m256i>(weights), load<__m256i>(weights + 32)};
#pragma GCC unroll 6
      for (int p = 0; p < kTilePixels; ++p) {
        const __m256i activations = _mm256_set1_epi32(load<int32_t>(windows[p] + offset));
        for (int i = 0; i < 2; ++i) {
          asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums[p][i]) : "x"(activations), "x"(panel[i]));
        }
      }
      weights += kBlockChannels * kQuadBytes;
    } while ((offset += kQuadBytes) != end);
  } while (++row < strip.row_count);
#pragma GCC unroll 12
  for (int i = 0; i < 2 * kTilePixels; ++i) {
    store(tile.sums + i / 2 * tile.sums_per_pixel + i % 2 * kLanes, sums[i / 2][i % 2]);
  }
}

}  // namespace

const Kernel kAvxVnni = make_kernel<convolve_by_blocks<kTilePixels, convolve_tile>>(
    "avx-vnni", convolve_binary_by_lookup);

}  // namespace abc
