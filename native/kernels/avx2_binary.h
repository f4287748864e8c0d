// Hamming distances by table lookup, for the 256-bit kernels. A byte of activations selects a table
// of its distances to all nibbles, and one pshufb looks up that byte of 16 channels' weights. That
// is two instructions for 128 products, and a population count by pshufb takes four.
#pragma once

#include "kernels/avx2_common.h"

namespace abc {
namespace {

// A byte accumulates distances of up to 4, once for each byte of a chunk.
constexpr int kMaxChunkQuads = UINT8_MAX / (4 * kQuadBytes);

struct DistanceTables {
  // [activation byte][its low or high nibble][weight nibble]
  alignas(32) uint8_t values[256][32] = {};

  constexpr DistanceTables() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int i = 0; i < 32; ++i) {
        values[byte][i] = uint8_t(__builtin_popcount((byte >> i / 16 * 4 ^ i) & 15));
      }
    }
  }
};

constexpr DistanceTables kDistanceTables;

// Consecutive quads of a window, with their weights as indices into the tables.
template <int BlockCount>
struct BinaryChunk {
  __m256i nibbles[kMaxChunkQuads][kQuadBytes][BlockCount];  // Each is [low or high][16 channels].
  std::ptrdiff_t offsets[kMaxChunkQuads];                   // Within a window.
  int quad_count;

  void set_weights(int quad, int block, const int8_t* weights) {
    // From [8 channels][4 bytes] to [4 bytes][8 channels].
    auto transpose = [](__m256i channels) {
      const __m128i order = _mm_setr_epi32(0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703);
      return _mm256_permutevar8x32_epi32(
          _mm256_shuffle_epi8(channels, _mm256_broadcastsi128_si256(order)),
          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    };
    const __m256i left = transpose(load<__m256i>(weights)),
                  right = transpose(load<__m256i>(weights + 32));
    for (int byte = 0; byte < 2; ++byte) {
      const Ints pair =
          Ints(byte ? _mm256_unpackhi_epi64(left, right) : _mm256_unpacklo_epi64(left, right));
      const __m256i low = __m256i(pair & 0x0f0f0f0f), high = __m256i(pair >> 4 & 0x0f0f0f0f);
      nibbles[quad][byte][block] = _mm256_permute2x128_si256(low, high, 0x20);
      nibbles[quad][byte + 2][block] = _mm256_permute2x128_si256(low, high, 0x31);
    }
  }
};

// Writes the distances of `chunk` to `sums`, or adds them unless `is_first`.
template <int BlockCount>
inline void look_up_tile(const BinaryChunk<BlockCount>& chunk, const uint8_t* const* windows,
                         bool is_first, int32_t* sums, size_t sums_per_pixel) {
  __m256i counts[kTilePixels][2];
  const __m256i* nibbles = chunk.nibbles[0][0];
  const std::ptrdiff_t *next_offset = chunk.offsets, *end = chunk.offsets + chunk.quad_count;
  size_t offset, index;
  // The tile needs all 16 registers, and compilers spill them. ymm0 to ymm11 accumulate, ymm12 and
  // ymm13 hold weights, and ymm14 holds a table.
  // clang-format off
  asm volatile(R"(
    .macro look_up_pixel byte, window, left, right
      movzbl \byte(\window, %[offset]), %k[index]
      shl $5, %k[index]
      vmovdqa (%[tables], %[index]), %%ymm14
      vpshufb %%ymm12, %%ymm14, %%ymm15
      vpaddb %%ymm15, %%ymm\left, %%ymm\left
      .if %c[block_count] == 2
        vpshufb %%ymm13, %%ymm14, %%ymm15
        vpaddb %%ymm15, %%ymm\right, %%ymm\right
      .endif
    .endm

    .irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
      vpxor %%xmm\sum, %%xmm\sum, %%xmm\sum
    .endr
1:  mov (%[next_offset]), %[offset]
    .irp byte, 0, 1, 2, 3
      vmovdqa 32 * %c[block_count] * \byte(%[nibbles]), %%ymm12
      vmovdqa 32 * %c[block_count] * (\byte + 1) - 32(%[nibbles]), %%ymm13
      look_up_pixel \byte, %[window0], 0, 1
      look_up_pixel \byte, %[window1], 2, 3
      look_up_pixel \byte, %[window2], 4, 5
      look_up_pixel \byte, %[window3], 6, 7
      look_up_pixel \byte, %[window4], 8, 9
      look_up_pixel \byte, %[window5], 10, 11
    .endr
    add $128 * %c[block_count], %[nibbles]
    add $8, %[next_offset]
    cmp %[end], %[next_offset]
    jne 1b

    mov %[counts], %[index]
    .irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
      vmovdqa %%ymm\sum, 32 * \sum(%[index])
    .endr
    .purgem look_up_pixel
  )"
      : [nibbles] "+&r"(nibbles), [next_offset] "+&r"(next_offset), [offset] "=&r"(offset),
        [index] "=&r"(index)
      : [window0] "r"(windows[0]), [window1] "r"(windows[1]), [window2] "r"(windows[2]),
        [window3] "r"(windows[3]), [window4] "r"(windows[4]), [window5] "r"(windows[5]),
        [tables] "r"(&kDistanceTables), [end] "g"(end), [counts] "g"(&counts),
        [block_count] "i"(BlockCount)
      : ABC_ALL_VECTOR_REGISTERS, "cc", "memory");
  // clang-format on
#pragma GCC unroll 6
  for (int p = 0; p < kTilePixels; ++p, sums += sums_per_pixel) {
    for (int b = 0; b < BlockCount; ++b) {
      const uint8_t* low = reinterpret_cast<const uint8_t*>(&counts[p][b]);
      for (int c = 0; c < kBlockChannels; c += kLanes) {
        auto widen = [](const uint8_t* bytes) {
          return Ints(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(bytes))));
        };
        int32_t* out = sums + b * kBlockChannels + c;
        const Ints total = widen(low + c) + widen(low + kBlockChannels + c);
        store(out, is_first ? total : total + load<Ints>(out));
      }
    }
  }
}

template <int BlockCount>
void look_up_blocks(const Strip& strip, int block) {
  const int window_quads = strip.row_count * strip.quad_count;
  const size_t sums_per_pixel = strip.block_count * kBlockChannels;
  const int8_t* weights = strip.weights + block * strip.block_bytes;
  BinaryChunk<BlockCount> chunk;
  for (int first = 0, row = 0, column = 0; first < window_quads; first += kMaxChunkQuads) {
    chunk.quad_count =
        window_quads - first < kMaxChunkQuads ? window_quads - first : kMaxChunkQuads;
    for (int quad = 0; quad < chunk.quad_count; ++quad, weights += kBlockChannels * kQuadBytes) {
      for (int b = 0; b < BlockCount; ++b)
        chunk.set_weights(quad, b, weights + b * strip.block_bytes);
      chunk.offsets[quad] = strip.window_offset + row * strip.row_bytes + column * kQuadBytes;
      if (++column == strip.quad_count) column = 0, ++row;
    }
    for (int pixel = 0; pixel < strip.pixel_count; pixel += kTilePixels) {
      look_up_tile(chunk, strip.windows + pixel, first == 0,
                   strip.sums + pixel * sums_per_pixel + block * kBlockChannels, sums_per_pixel);
    }
  }
}

void convolve_binary_by_lookup(const Strip& strip) {
  for (int block = 0; block < strip.block_count; block += 2) {
    (block + 1 < strip.block_count ? look_up_blocks<2> : look_up_blocks<1>)(strip, block);
  }
}

}  // namespace
}  // namespace abc
