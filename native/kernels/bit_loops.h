// Loops on packed bits.
#pragma once

#include "kernels/vector_loops.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace abc {
namespace {

constexpr int kBitTilePixels = kLanes == 16 ? 8 : 4;

// Counts accumulate in bytes for 31 quads, and are then widened to 32 bits.
template <Bytes (*CountBits)(Bytes)>
void convolve_binary_tile(const Strip& strip, const Tile& tile) {
  constexpr int kVectors = kBlockChannels / kLanes, kCounts = kBitTilePixels * kVectors;
  const int8_t* weights = tile.weights;
  int row = 0, quad = 0;
  for (bool is_first_chunk = true; row < strip.row_count; is_first_chunk = false) {
    Bytes counts[kCounts] = {};
    for (int remaining_quads = 31; remaining_quads > 0 && row < strip.row_count;) {
      const int count =
          strip.quad_count - quad < remaining_quads ? strip.quad_count - quad : remaining_quads;
      std::ptrdiff_t offset = strip.window_offset + row * strip.row_bytes + quad * kQuadBytes;
      const std::ptrdiff_t end = offset + count * kQuadBytes;
      do {
#pragma GCC unroll 16
        for (int i = 0; i < kCounts; ++i) {
          const Ints activations = Ints{} + load<int32_t>(tile.windows[i / kVectors] + offset);
          counts[i] +=
              CountBits(Bytes(activations ^ load<Ints>(weights + i % kVectors * sizeof(Ints))));
        }
        weights += kBlockChannels * kQuadBytes;
      } while ((offset += kQuadBytes) != end);
      remaining_quads -= count;
      quad += count;
      if (quad == strip.quad_count) quad = 0, ++row;
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCounts; ++i) {
      int32_t* out = tile.sums + i / kVectors * tile.sums_per_pixel + i % kVectors * kLanes;
      const Ints pairs = (Ints(counts[i]) & 0xff00ff) + (Ints(counts[i]) >> 8 & 0xff00ff);
      const Ints total = (pairs & 0xffff) + (pairs >> 16);
      store(out, is_first_chunk ? total : total + load<Ints>(out));
    }
  }
}

// `CountBits` returns the population count of each byte.
template <Bytes (*CountBits)(Bytes)>
void convolve_by_popcount(const Strip& strip) {
  convolve_by_blocks<kBitTilePixels, convolve_binary_tile<CountBits>>(strip);
}

// Returns a mask whose bit i is `bytes[i] > limit`, for 32 bytes.
inline uint32_t get_mask_above(const int8_t* bytes, int8_t limit) {
#ifdef __AVX2__
  return _mm256_movemask_epi8(_mm256_cmpgt_epi8(load<__m256i>(bytes), _mm256_set1_epi8(limit)));
#else
  using EightBytes = int8_t __attribute__((vector_size(8)));
  uint32_t mask = 0;
  for (int i = 0; i < 4; ++i) {
    // Byte i is masked to bit i, and the multiplication sums all bytes into the highest.
    const uint64_t bits = uint64_t(load<EightBytes>(bytes + 8 * i) > limit) & 0x8040201008040201;
    mask |= uint32_t(bits * 0x0101010101010101 >> 56) << 8 * i;
  }
  return mask;
#endif
}

// Returns a mask whose bit i is `sums[i] < thresholds[i]`, for 32 sums.
inline uint32_t get_mask_below(const int32_t* sums, const Ints* thresholds) {
  uint32_t mask = 0;
#if defined(__AVX512F__)
  for (int i = 0; i < 2; ++i) {
    mask |= uint32_t(_mm512_cmplt_epi32_mask(load<__m512i>(sums + 16 * i), __m512i(thresholds[i])))
            << 16 * i;
  }
#elif defined(__AVX2__)
  for (int i = 0; i < 4; ++i) {
    mask |= uint32_t(_mm256_movemask_ps(__m256(load<Ints>(sums + 8 * i) < thresholds[i]))) << 8 * i;
  }
#else
  int8_t below[kWordBits];
  for (int i = 0; i < kWordBits; i += kLanes) {
    store_narrowed(load<Ints>(sums + i) < thresholds[i / kLanes], below + i);
  }
  mask = ~get_mask_above(below, -1);
#endif
  return mask;
}

// Writes `compute_word(p)` as word `c / 32` of each pixel p, and clears unused bits.
template <typename Function>
inline void write_words(int pixel_count, int channels, int c, int8_t* bits, Function compute_word) {
  const size_t stride = (channels + kWordBits - 1) / kWordBits * kQuadBytes;
  const uint32_t valid_mask = channels - c < kWordBits ? (1u << (channels - c)) - 1 : ~0u;
#pragma GCC unroll 4
  for (int p = 0; p < pixel_count; ++p) {
    store<uint32_t>(bits + p * stride + c / 8, compute_word(p) & valid_mask);
  }
}

void pack_bits(const int8_t* activations, int pixel_count, int channels, int threshold,
               int8_t* bits) {
  const int8_t limit = int8_t(threshold - 1);
  if (channels % kWordBits == 0) {
#pragma GCC unroll 4
    for (size_t i = 0, count = size_t(pixel_count) * channels; i < count; i += kWordBits) {
      store(bits + i / 8, get_mask_above(activations + i, limit));
    }
    return;
  }
  for (int c = 0; c < channels; c += kWordBits) {
    write_words(pixel_count, channels, c, bits,
                [=](size_t p) { return get_mask_above(activations + p * channels + c, limit); });
  }
}

void threshold_bits(const int32_t* sums, const int32_t* thresholds, const uint32_t* inversion_masks,
                    int pixel_count, int channels, int8_t* bits) {
  const size_t padded_channels = (channels + kBlockChannels - 1) / kBlockChannels * kBlockChannels;
  for (int c = 0; c < channels; c += kWordBits) {
    Ints word_thresholds[kWordBits / kLanes];
    std::memcpy(word_thresholds, thresholds + c, sizeof word_thresholds);
    const uint32_t inversion = ~inversion_masks[c / kWordBits];
    write_words(pixel_count, channels, c, bits, [&](size_t p) {
      return get_mask_below(sums + p * padded_channels + c, word_thresholds) ^ inversion;
    });
  }
}

}  // namespace
}  // namespace abc
