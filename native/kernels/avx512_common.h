// Shared by the AVX-512 kernels. A tile is 8 pixels x up to 48 channels. vpdpbusd accumulates in 32
// bits, so one loop serves all bit widths.
#pragma once

constexpr int kLanes = 16;
#include "kernels/make_kernel.h"

#ifdef ABC_EMULATE_AVX512
#include "tests/emulated_avx512.h"
#else
#include <immintrin.h>
#endif

namespace abc {
namespace {

constexpr int kTilePixels = 8;

#ifndef ABC_EMULATE_AVX512
inline Ints load_widened(const int8_t* bytes) {
  return Ints(_mm512_maskz_cvtepi8_epi32(0xffff, load<__m128i>(bytes)));
}
inline void store_narrowed(Ints values, int8_t* bytes) {
  store(bytes, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(values)));
}
inline Ints multiply_pairs(Ints a, Ints b) {
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
inline Bytes count_bits(Bytes bytes) {
  const __m512i table = _mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100);
  return Bytes(_mm512_shuffle_epi8(table, __m512i(bytes & 15))) +
         Bytes(_mm512_shuffle_epi8(table, __m512i(Bytes(Ints(bytes) >> 4) & 15)));
}
inline SignedBytes pack_saturated(const Floats (&values)[4]) {
  auto round_to_ints = [&](int v) { return _mm512_maskz_cvtps_epi32(0xffff, values[v]); };
  const __m512i interleaved =
      _mm512_packs_epi16(_mm512_packs_epi32(round_to_ints(0), round_to_ints(1)),
                         _mm512_packs_epi32(round_to_ints(2), round_to_ints(3)));
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return SignedBytes(_mm512_maskz_permutexvar_epi32(0xffff, __m512i(order), interleaved));
}
// With the intrinsic, GCC emits redundant register moves for each accumulator.
inline void multiply_add(Ints& sum, Ints activations, Ints weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(activations), "v"(weights));
}
#endif

using MultiplyAddFunction = void (*)(Ints& sum, Ints activations, Ints weights);

template <MultiplyAddFunction MultiplyAdd, int BlockCount>
void convolve_tile(const Strip& strip, const Tile& tile) {
  const uint8_t* windows[kTilePixels];
  for (int p = 0; p < kTilePixels; ++p) windows[p] = tile.windows[p];
  const int8_t* weights = tile.weights;
  Ints sums[kTilePixels][BlockCount] = {};
  int row = 0;
  do {
    std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes;
    const std::ptrdiff_t end = offset + strip.quad_count * kQuadBytes;
    do {
      Ints panel[BlockCount];
      for (int b = 0; b < BlockCount; ++b) panel[b] = load<Ints>(weights + b * tile.block_bytes);
#pragma GCC unroll 8
      for (int p = 0; p < kTilePixels; ++p) {
        const Ints activations = Ints{} + load<int32_t>(windows[p] + offset);
        for (int b = 0; b < BlockCount; ++b) MultiplyAdd(sums[p][b], activations, panel[b]);
      }
      weights += kBlockChannels * kQuadBytes;
    } while ((offset += kQuadBytes) != end);
  } while (++row < strip.row_count);
  int32_t* out = tile.sums;
#pragma GCC unroll 8
  for (int p = 0; p < kTilePixels; ++p, out += tile.sums_per_pixel) {
    for (int b = 0; b < BlockCount; ++b) store(out + b * kBlockChannels, sums[p][b]);
  }
}

template <MultiplyAddFunction MultiplyAdd>
void convolve_strip(const Strip& strip) {
  for (int block = 0; block < strip.block_count;) {
    const int remaining = strip.block_count - block, count = remaining == 4  ? 2
                                                             : remaining < 3 ? remaining
                                                                             : 3;
    (count == 3   ? for_each_tile<kTilePixels, convolve_tile<MultiplyAdd, 3>>
     : count == 2 ? for_each_tile<kTilePixels, convolve_tile<MultiplyAdd, 2>>
                  : for_each_tile<kTilePixels, convolve_tile<MultiplyAdd, 1>>)(strip, block);
    block += count;
  }
}

constexpr StripFunction kConvolve = convolve_strip<multiply_add>;
constexpr WinogradMultiplier kWinograd{multiply_each_point<kConvolve>, 24, 3};

}  // namespace
}  // namespace abc
