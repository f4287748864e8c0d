// Shared by the 256-bit kernels. A tile is 6 pixels x 16 channels.
#pragma once

#include <immintrin.h>

constexpr int kLanes = 8;
#include "kernels/make_kernel.h"

namespace abc {
namespace {

constexpr int kTilePixels = 6;

// The clobber list of a tile that is written in assembly.
#define ABC_ALL_VECTOR_REGISTERS                                                           \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
      "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

inline Ints load_widened(const int8_t* bytes) {
  return Ints(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(bytes))));
}

inline void store_narrowed(Ints values, int8_t* bytes) {
  const __m256i low_bytes = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0c080400));
  const __m128i packed =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes), _mm256_extracti128_si256(low_bytes, 1));
  store<int64_t>(bytes, _mm_cvtsi128_si64(packed));
}

inline Ints multiply_pairs(Ints a, Ints b) {
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}

inline SignedBytes pack_saturated(const Floats (&values)[4]) {
  auto pack_pair = [&](int v) {
    return _mm256_packs_epi32(_mm256_cvtps_epi32(values[v]), _mm256_cvtps_epi32(values[v + 1]));
  };
  return SignedBytes(_mm256_permutevar8x32_epi32(_mm256_packs_epi16(pack_pair(0), pack_pair(2)),
                                                 _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

}  // namespace

}  // namespace abc
