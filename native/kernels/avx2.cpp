// AVX2. pmaddubsw cannot saturate, because both operands have a magnitude of at most 127.
#include "kernels/avx2_binary.h"

namespace abc {
namespace {

alignas(32) const int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

// A part of a window whose products are accumulated in registers: whole rows, or a part of one.
struct Chunk {
  std::ptrdiff_t offset, row_length, row_bytes;  // In bytes.
  int row_count;
};

// Writes the sums of `chunk` to `sums`, or adds them unless `IsFirst`, and advances `weights`.
//
// This is assembly because the tile needs all 16 registers, and compilers add spills and moves.
// ymm0 to ymm11 accumulate, ymm12 and ymm13 hold weights, and ymm14 holds activations. The first
// quad initializes the accumulators, which matters for the short rows of a Winograd convolution.
template <bool AccumulatesInt16, bool IsFirst>
__attribute__((always_inline)) inline void multiply_chunk(
    const uint8_t* const (&windows)[kTilePixels], Chunk chunk, const int8_t*& weights,
    int32_t* sums, size_t sums_per_pixel) {
  std::ptrdiff_t end = chunk.offset + chunk.row_length;
  const size_t pixel_bytes = sums_per_pixel * sizeof(int32_t);
  asm volatile(R"(
    .macro multiply_half panel, sum, product
      vpmaddubsw %%ymm\panel, %%ymm14, %%ymm\product
      .if %c[int16] == 0
        vpmaddwd %[ones], %%ymm\product, %%ymm\product
      .endif
      .if \sum != \product && %c[int16]
        vpaddw %%ymm\product, %%ymm\sum, %%ymm\sum
      .elseif \sum != \product
        vpaddd %%ymm\product, %%ymm\sum, %%ymm\sum
      .endif
    .endm
    .macro multiply_pixel initializes, window, left, right
      vpbroadcastd (\window, %[offset]), %%ymm14
      .if \initializes
        multiply_half 12, \left, \left
        multiply_half 13, \right, \right
      .else
        multiply_half 12, \left, 15
        multiply_half 13, \right, 15
      .endif
    .endm
    .macro multiply_quad initializes
      vmovdqa (%[weights]), %%ymm12
      vmovdqa 32(%[weights]), %%ymm13
      multiply_pixel \initializes, %[window0], 0, 1
      multiply_pixel \initializes, %[window1], 2, 3
      multiply_pixel \initializes, %[window2], 4, 5
      multiply_pixel \initializes, %[window3], 6, 7
      multiply_pixel \initializes, %[window4], 8, 9
      multiply_pixel \initializes, %[window5], 10, 11
    .endm

    multiply_quad 1
    jmp 2f
    .p2align 5
1:  multiply_quad 0
2:  add $64, %[weights]
    add $4, %[offset]
    cmp %[offset], %[end]
    jne 1b
    add %[row_bytes], %[end]
    mov %[end], %[offset]
    sub %[row_length], %[offset]
    decl %[row_count]
    jnz 1b

    vmovdqa %[ones], %%ymm15
    .irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
      .if %c[int16]
        vpmaddwd %%ymm15, %%ymm\sum, %%ymm\sum
      .endif
      .if %c[is_first] == 0
        vpaddd 32 * (\sum & 1)(%[sums]), %%ymm\sum, %%ymm\sum
      .endif
      vmovdqa %%ymm\sum, 32 * (\sum & 1)(%[sums])
      .if \sum & 1
        add %[pixel_bytes], %[sums]
      .endif
    .endr
    .purgem multiply_half
    .purgem multiply_pixel
    .purgem multiply_quad
  )"
               : [weights] "+&r"(weights), [offset] "+&r"(chunk.offset), [end] "+&r"(end),
                 [sums] "+&r"(sums), [row_count] "+&r"(chunk.row_count)
               : [window0] "r"(windows[0]), [window1] "r"(windows[1]), [window2] "r"(windows[2]),
                 [window3] "r"(windows[3]), [window4] "r"(windows[4]), [window5] "r"(windows[5]),
                 [row_length] "g"(chunk.row_length), [row_bytes] "g"(chunk.row_bytes),
                 [pixel_bytes] "g"(pixel_bytes), [ones] "m"(kOnes), [int16] "i"(AccumulatesInt16),
                 [is_first] "i"(IsFirst)
               : ABC_ALL_VECTOR_REGISTERS, "cc", "memory");
}

// Accumulates one row in int16, in chunks of up to `max_quads`.
__attribute__((always_inline)) inline void multiply_row(
    const uint8_t* const (&windows)[kTilePixels], std::ptrdiff_t offset, int quad_count,
    int max_quads, bool is_first, const int8_t*& weights, int32_t* sums, size_t sums_per_pixel) {
  for (; quad_count > 0; quad_count -= max_quads, is_first = false) {
    const Chunk chunk{offset, (quad_count < max_quads ? quad_count : max_quads) * kQuadBytes, 0, 1};
    if (is_first) {
      multiply_chunk<true, true>(windows, chunk, weights, sums, sums_per_pixel);
    } else {
      multiply_chunk<true, false>(windows, chunk, weights, sums, sums_per_pixel);
    }
    offset += chunk.row_length;
  }
}

template <bool AccumulatesInt16>
void convolve_tile(const Strip& strip, const Tile& tile) {
  const uint8_t* windows[kTilePixels];
  for (int p = 0; p < kTilePixels; ++p) windows[p] = tile.windows[p];
  const int8_t* weights = tile.weights;
  if (!AccumulatesInt16 || strip.row_count * strip.quad_count <= strip.max_int16_quads) {
    const Chunk window{strip.window_offset, strip.quad_count * kQuadBytes, strip.row_bytes,
                       strip.row_count};
    return multiply_chunk<AccumulatesInt16, true>(windows, window, weights, tile.sums,
                                                  tile.sums_per_pixel);
  }
  for (int row = 0; row < strip.row_count; ++row) {
    multiply_row(windows, strip.window_offset + row * strip.row_bytes, strip.quad_count,
                 strip.max_int16_quads, row == 0, weights, tile.sums, tile.sums_per_pixel);
  }
}

template <bool AccumulatesInt16>
void convolve_strip(const Strip& strip) {
  convolve_by_blocks<kTilePixels, convolve_tile<AccumulatesInt16>>(strip);
  // The compiler does not see that the assembly uses the upper halves, which slow down SSE code.
  _mm256_zeroupper();
}

// Up to `kTilePixels` Winograd tiles, and one block.
void multiply_winograd(const Strip& strip, const int* max_int16_quads, size_t point_sums) {
  const uint8_t* windows[kTilePixels];
  for (int p = 0; p < kTilePixels; ++p) windows[p] = strip.windows[p];
  const int8_t* weights = strip.weights;
  std::ptrdiff_t offset = strip.window_offset;
  int32_t* sums = strip.sums;
  for (int point = 0; point < kWinogradPoints; ++point) {
    multiply_row(windows, offset, strip.quad_count, max_int16_quads[point], true, weights, sums,
                 kBlockChannels);
    offset += strip.row_bytes;
    sums += point_sums;
  }
  _mm256_zeroupper();
}

}  // namespace

const Kernel kAvx2 = make_kernel<convolve_strip<false>, convolve_strip<true>>(
    "avx2", convolve_binary_by_lookup, {multiply_winograd, kTilePixels, 1});

}  // namespace abc
