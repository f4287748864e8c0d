// The functions that each instruction set supplies. Kernels neither allocate nor validate: the
// executor does both.
#pragma once

#include <cstddef>
#include <cstdint>

namespace abc {

constexpr int kBlockChannels = 16;   // A block is this many output channels, packed together.
constexpr int kQuadBytes = 4;        // A quad is the consecutive input bytes of one dot product.
constexpr int kStripPixels = 48;     // Output pixels per call. Every tile size divides it.
constexpr int kMaxOverread = 64;     // Values that a loop may read past the end of an array.
constexpr int kWinogradPoints = 16;  // The elements of a transformed 4x4 tile.
constexpr int kMinWinogradChannels = 32;
// In packed bits, channel c of a pixel is bit c % 32 of its word c / 32. Unused bits are 0.
constexpr int kWordBits = 8 * kQuadBytes;

// The convolution of a strip of output pixels. A window has `row_count` rows of `quad_count` quads,
// with activations up to 127. A row may extend up to 3 bytes past the real window, with weight 0.
struct Strip {
  const uint8_t* const* windows;  // Padded to whole tiles by repeating the last.
  std::ptrdiff_t window_offset;   // In bytes, added to each of `windows`.
  int pixel_count;
  int row_count, quad_count;
  std::ptrdiff_t row_bytes;
  const int8_t* weights;  // [block][row][quad][16 channels][4 bytes]
  size_t block_bytes;     // The distance between the weights of consecutive blocks.
  int block_count;
  int max_int16_quads;  // Quads that an int16 can accumulate, at two products per quad.
  int32_t* sums;        // The output: [kStripPixels][block_count * 16]
};

using StripFunction = void (*)(const Strip&);

// Below this many quads between widenings, int16 accumulation is no faster.
constexpr int kMinInt16Quads = 4;

// The matrix products of a Winograd convolution. One call covers few tiles and blocks, so that its
// products are still in the L1 cache for the output transform.
struct WinogradMultiplier {
  // Each row of `strip` is a point, whose sums are written separately, `point_sums` apart.
  // `max_int16_quads` has a value for each point, which holds for the first block only.
  void (*multiply)(const Strip& strip, const int* max_int16_quads, size_t point_sums);
  int max_tiles, max_blocks;
};

// The products of some tiles and blocks, and the destination of their two rows of sums.
struct WinogradProducts {
  const int32_t* products;  // [point][tile][channels]
  size_t point_sums;
  int tile_count, channels;
  const int32_t* corrections;  // [2][2][padded_channels]
  int32_t* sums;               // [2][row_sums], with `padded_channels` values per pixel.
  size_t padded_channels, row_sums;
};

// q = round(clamp(float(sum + bias) * multiplier, qmin, qmax)), and with a residual,
// q = round(clamp(q * weight + residual * residual_weight, 0, sum_qmax)). Ties round to even.
struct Requantization {
  const int32_t* bias;  // Both arrays have `period` values, a multiple of kMaxOverread.
  const float* multipliers;
  int period;
  float qmin, qmax;
  float weight, residual_weight, sum_qmax;
};

// A matrix of 16-bit fixed-point weights. The products of a chunk of rows are summed in int32, and
// the chunks in float.
constexpr int kPanelColumns = 64, kChunkRows = 4;
struct FixedPointMatrix {
  const int16_t* weights;  // [panel][pair of rows][kPanelColumns][2]
  const float* scales;     // Of each column.
  int row_count;           // Whole chunks.
  int panel_count;
};

struct Kernel {
  const char* name;
  StripFunction convolve_int8;
  // May accumulate in int16 for `max_int16_quads` quads.
  StripFunction convolve_low_bit;
  // Computes the Hamming distances between windows and weights of packed bits.
  StripFunction convolve_binary;
  WinogradMultiplier winograd;
  // Transforms the 4x4 windows of adjacent tiles to [point][tile][channel]. `channels` is at
  // least kMinWinogradChannels.
  void (*transform_winograd_input)(const uint8_t* corner, std::ptrdiff_t row_bytes, int channels,
                                   int tile_count, int zero_point, uint8_t* out,
                                   size_t point_bytes);
  void (*transform_winograd_output)(const WinogradProducts&);
  // `residuals` may be null.
  void (*requantize)(const Requantization&, const int32_t* sums, size_t count,
                     const int8_t* residuals, int8_t* activations);
  // bit = activation >= threshold, for adjacent pixels and a threshold from 0 to 128. `activations`
  // must be readable to the end of a word.
  void (*pack_bits)(const int8_t* activations, int pixel_count, int channels, int threshold,
                    int8_t* bits);
  // bit = (sum >= threshold) xor inversion, for adjacent pixels whose sums are padded to whole
  // blocks. All three inputs must be readable to the end of a word.
  void (*threshold_bits)(const int32_t* sums, const int32_t* thresholds,
                         const uint32_t* inversion_masks, int pixel_count, int channels,
                         int8_t* bits);
  // out = round(clamp((in + offset) * multiplier, 0, qmax))
  void (*quantize_bytes)(const uint8_t* in, size_t count, float offset, float multiplier,
                         float qmax, uint8_t* out);
  void (*quantize_floats)(const float* in, size_t count, float offset, float multiplier, float qmax,
                          uint8_t* out);
  // sums += vector * matrix. `matrix` is [row_count][column_count], and `column_count` is whole
  // blocks.
  void (*add_vector_product)(const float* vector, const float* matrix, int row_count,
                             int column_count, float* sums);
  // sums += vector * matrix. `is_reversed` only sets the order in which panels are read.
  void (*add_fixed_point_product)(const int16_t* vector, const FixedPointMatrix& matrix,
                                  bool is_reversed, float* sums);
  // sums += windows * matrix, for at least the first `pixel_count` rows of `windows`, which is
  // [kStripPixels][depth]. `matrix` is [block][depth][16], and `sums` is [pixel][block_count * 16].
  void (*add_matrix_product)(const float* windows, int pixel_count, int depth, const float* matrix,
                             int block_count, float* sums);
  // In place. `count` is whole blocks.
  void (*apply_sigmoid)(float* values, int count);
  // `gates` is [input, forget, candidate, output][units], and `units` is whole blocks.
  // `quantized_hidden` receives round(hidden * INT16_MAX).
  void (*update_lstm_cell)(const float* gates, int units, float* cell, float* hidden,
                           int16_t* quantized_hidden);
};

extern const Kernel kPortable, kAvx2, kAvxVnni, kAvx512Vnni, kAvx512Vpopcntdq, kNeon, kNeonDot,
    kNeonI8mm;

}  // namespace abc
