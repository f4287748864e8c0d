// The fused operations on a convolution's accumulators: bias, scale, residual sum and bit packing.
#pragma once

#include "executor/operation.h"

namespace abc {

class Epilogue {
 public:
  // `popcounts` has one entry per output channel for a binary convolution, whose sum is that entry
  // minus the kernel's Hamming distance. It is empty otherwise.
  Epilogue(const ConvolutionParameters& parameters, const InputTypes& inputs,
           const std::vector<int32_t>& popcounts);

  static TensorType infer_output_type(const ConvolutionParameters& parameters);
  bool has_bit_output() const { return bit_threshold_ && sum_thresholds_.empty(); }
  // Writes `pixel_count` pixels of row `y` from column `x`. `sums` is [pixel][padded channels].
  void run(const Context& context, const int32_t* sums, int y, int x, int pixel_count) const;

 private:
  void compute_sum_thresholds();
  void write_32_bit_pixel(const int32_t* sums, void* output) const;

  TensorType scaled_type_;
  std::vector<int32_t> bias_;
  std::vector<float> multipliers_, offsets_;
  std::optional<AddParameters> residual_;
  std::optional<int> bit_threshold_;
  int padded_channels_, sign_;
  // With `bits_only`, the whole epilogue is bit = (sum >= threshold) xor inversion, per channel.
  std::vector<int32_t> sum_thresholds_;
  std::vector<uint32_t> inversion_masks_;
};

}  // namespace abc
