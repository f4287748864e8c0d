// Direct integer convolution. Each strip of the output is requantized while it is in cache.
#include "executor/epilogue.h"
#include "executor/packed_weights.h"

namespace abc {
namespace {

int32_t* reserve_strip_sums(int channels) {
  thread_local AlignedBuffer buffer;
  return buffer.reserve<int32_t>(size_t(kStripPixels) * round_up(channels, kBlockChannels) +
                                 kMaxOverread);
}

// For binary activations x in {0, 1} and weights 2w - 1:
//   sum of x (2w - 1) = 2 popcount(x and w) - popcount(x) = popcount(w) - popcount(x xor w).
// The last form needs no per-pixel popcount, and also holds for zero padding.
class Convolution : public Operation {
 public:
  Convolution(const ConvolutionParameters& parameters, const InputTypes& inputs)
      : Operation(Epilogue::infer_output_type(parameters), parameters.window.padding),
        window_(parameters.window),
        weights_(inputs[0], window_.kernel, output_type.channels, parameters.weights),
        epilogue_(parameters, inputs, weights_.popcounts) {}

  Size infer_output_size(Size input) const override { return window_.infer_output_size(input); }
  bool has_bit_output() const override { return epilogue_.has_bit_output(); }
  const char* get_algorithm() const override { return weights_.is_binary ? "binary" : "direct"; }

  void run(const Context& context) const override {
    const TensorView& input = context.inputs[0];
    const int width = context.output.size.width,
              padded_channels = weights_.block_count * kBlockChannels;
    const Size stride = window_.stride;
    const std::ptrdiff_t stride_bytes = stride.width * input.pixel_bytes;
    const StripFunction convolve_strip = weights_.select_function(context.kernel);
    const int64_t cost =
        int64_t(weights_.row_count) * weights_.quad_count * kQuadBytes * padded_channels;
    for_each_strip(context, cost, [&](int first, int count) {
      const uint8_t* windows[kStripPixels];
      for_each_segment(width, first, count, [&](int y, int x, int offset, int length) {
        const uint8_t* corner = input.at(y * stride.height - padding, x * stride.width - padding);
        for (int p = 0; p < length; ++p, corner += stride_bytes) windows[offset + p] = corner;
      });
      std::fill(windows + count, windows + kStripPixels, windows[count - 1]);
      int32_t* sums = reserve_strip_sums(output_type.channels);
      convolve_strip({windows, 0, count, weights_.row_count, weights_.quad_count, input.row_bytes,
                      weights_.buffer.data<int8_t>(), weights_.block_bytes, weights_.block_count,
                      weights_.max_int16_quads, sums});
      for_each_segment(width, first, count, [&](int y, int x, int offset, int length) {
        epilogue_.run(context, sums + offset * padded_channels, y, x, length);
      });
    });
  }

 private:
  Window window_;
  PackedWeights weights_;
  Epilogue epilogue_;
};

// An integer sum that is not fused into a convolution. It runs the epilogue of an identity
// convolution, with the first input in place of the accumulators.
class IntegerAdd : public Operation {
 public:
  IntegerAdd(const ConvolutionParameters& identity, const InputTypes& inputs)
      : Operation(Epilogue::infer_output_type(identity)), epilogue_(identity, inputs, {}) {}

  void run(const Context& context) const override {
    const int channels = output_type.channels, padded_channels = round_up(channels, kBlockChannels);
    for_each_strip(context, 64 * channels, [&](int first, int count) {
      for_each_segment(context.output.size.width, first, count, [&](int y, int x, int, int length) {
        int32_t* sums = reserve_strip_sums(channels);
        for (int p = 0; p < length; ++p) {
          std::copy_n(context.inputs[0].at<int8_t>(y, x + p), padded_channels,
                      sums + p * padded_channels);
        }
        epilogue_.run(context, sums, y, x, length);
      });
    });
  }

 private:
  Epilogue epilogue_;
};

}  // namespace

OperationPtr make_operation(const ConvolutionParameters& parameters, const InputTypes& inputs) {
  if (OperationPtr winograd = try_make_winograd(parameters, inputs)) return winograd;
  return std::make_unique<Convolution>(parameters, inputs);
}

OperationPtr make_operation(const IntegerAddParameters& parameters, const InputTypes& inputs) {
  const std::vector<int32_t> zeros(inputs[0].channels);
  const std::vector<float> ones(inputs[0].channels, 1);
  ConvolutionParameters identity{};
  identity.output_type = inputs[0];
  identity.bias = zeros;
  identity.multipliers = ones;
  identity.residual = parameters;
  return std::make_unique<IntegerAdd>(identity, inputs);
}

}  // namespace abc
