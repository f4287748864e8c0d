#include "executor/packed_weights.h"

#include <cstring>

namespace abc {

PackedWeights::PackedWeights(TensorType input, Size kernel, int output_channels,
                             Span<int8_t> weights)
    : is_binary(input.dtype == DataType::kBits),
      block_count(divide_up(output_channels, kBlockChannels)),
      row_count(kernel.height),
      input_qmax_(std::max(input.qmax, 1)) {
  if (!is_binary) require_quantized("a convolution", input);
  const int column_count = kernel.width, pixel_bytes = int(input.get_pixel_bytes());
  const int window_values = row_count * column_count * input.channels;
  require_range("the number of values in a window", window_values, 1, kMaxWindowValues);
  require_count("weights", weights.size(), size_t(output_channels) * window_values);
  quad_count = divide_up(column_count * pixel_bytes, kQuadBytes);
  block_bytes = size_t(row_count) * quad_count * kBlockChannels * kQuadBytes;
  const size_t bytes = block_count * block_bytes;
  int8_t* packed = buffer.reserve<int8_t>(bytes);
  std::memset(packed, 0, bytes);
  popcounts.resize(is_binary ? output_channels : 0);
  const int8_t* weight = weights.data();
  int max_magnitude = 1;
  bool has_zero = false;
  for (int k = 0; k < output_channels; ++k) {
    for (int tap = 0; tap < row_count * column_count; ++tap) {
      int8_t* packed_row = packed + ((size_t(k / kBlockChannels) * row_count + tap / column_count) *
                                         quad_count * kBlockChannels +
                                     k % kBlockChannels) *
                                        kQuadBytes;
      for (int c = 0; c < input.channels; ++c, ++weight) {
        const int i = tap % column_count * pixel_bytes + (is_binary ? c / 8 : c);
        packed_row[i / kQuadBytes * kBlockChannels * kQuadBytes + i % kQuadBytes] |=
            is_binary ? (*weight > 0) << c % 8 : *weight;
        max_magnitude = std::max(max_magnitude, std::abs(*weight));
        has_zero |= *weight == 0;
        if (is_binary) popcounts[k] += *weight > 0;
      }
    }
  }
  require_range("the weight magnitude", max_magnitude, 0, 127);
  require(!is_binary || (max_magnitude == 1 && !has_zero),
          "binary weights must be -1 or 1, got magnitude {}", has_zero ? 0 : max_magnitude);
  max_int16_quads = INT16_MAX / (2 * max_magnitude * input_qmax_);
  // That bound is the worst case. Trained weights are mostly small and of both signs, so a whole
  // window often cannot overflow either.
  const int window_quads = row_count * quad_count;
  bool window_fits = !is_binary;
  for (int block = 0; block < block_count && window_fits; ++block) {
    window_fits = fits_int16(block, 0, window_quads);
  }
  if (window_fits) max_int16_quads = std::max(max_int16_quads, window_quads);
}

int PackedWeights::find_max_int16_quads(int block, int first_quad, int count) const {
  for (int chunk_count = 1; chunk_count <= 8; ++chunk_count) {
    const int chunk_quads = divide_up(count, chunk_count);
    bool fits = true;
    for (int quad = 0; quad < count && fits; quad += chunk_quads) {
      fits = fits_int16(block, first_quad + quad, std::min(chunk_quads, count - quad));
    }
    if (fits) return chunk_quads;
  }
  return max_int16_quads;
}

// Returns whether no int16 accumulator can overflow within `count` quads from `first_quad`. Two
// adjacent bytes share an accumulator.
bool PackedWeights::fits_int16(int block, int first_quad, int count) const {
  constexpr int kPairCount = kBlockChannels * kQuadBytes / 2;
  const int8_t* weight = buffer.data<int8_t>() + block * block_bytes + first_quad * 2 * kPairCount;
  int positive_sums[kPairCount] = {}, negative_sums[kPairCount] = {};
  for (int quad = 0; quad < count; ++quad, weight += 2 * kPairCount) {
    for (int i = 0; i < kPairCount; ++i) {
      const int a = weight[2 * i], b = weight[2 * i + 1];
      positive_sums[i] += std::max(a, 0) + std::max(b, 0);
      negative_sums[i] -= std::min(a, 0) + std::min(b, 0);
    }
  }
  for (int i = 0; i < kPairCount; ++i) {
    if (std::max(positive_sums[i], negative_sums[i]) * input_qmax_ > INT16_MAX) return false;
  }
  return true;
}

StripFunction PackedWeights::select_function(const Kernel& kernel) const {
  if (is_binary) return kernel.convolve_binary;
  return max_int16_quads >= kMinInt16Quads ? kernel.convolve_low_bit : kernel.convolve_int8;
}

}  // namespace abc
