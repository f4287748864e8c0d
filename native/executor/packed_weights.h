// Integer weights in the kernels' layout: [block][row][quad][16 channels][4 bytes].
#pragma once

#include "executor/operation.h"

namespace abc {

struct PackedWeights {
  // `weights` is [output][row][column][input].
  PackedWeights(TensorType input, Size kernel, int output_channels, Span<int8_t> weights);

  StripFunction select_function(const Kernel& kernel) const;
  // Returns how many quads an int16 can accumulate, if `count` quads from `first_quad` of
  // `block` are accumulated in chunks of that size. The result is at least 1.
  int find_max_int16_quads(int block, int first_quad, int count) const;

  bool is_binary;
  int block_count, row_count, quad_count;
  size_t block_bytes;
  int max_int16_quads;  // For all blocks, and for any division of a window into chunks.
  AlignedBuffer buffer;
  std::vector<int32_t> popcounts;  // If binary, the number of +1 weights of each output channel.

 private:
  bool fits_int16(int block, int first_quad, int count) const;

  int input_qmax_;
};

}  // namespace abc
