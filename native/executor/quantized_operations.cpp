// Quantization, bit packing, pooling and upsampling of quantized tensors.
#include <cmath>
#include <cstring>
#include <optional>

#include "utils/multiversion.h"
#include "executor/operation.h"

namespace abc {
namespace {

// Computes (x * factor + bias) >> 8 in 16 bits, which has twice the lanes of float32.
struct FixedPointQuantizer {
  uint16_t factor, bias;

  // Returns one that equals the float32 definition for all 256 bytes, if there is one.
  static std::optional<FixedPointQuantizer> find(float offset, float multiplier, int qmax) {
    if (!(multiplier > 0 && multiplier < 1)) return {};
    for (int factor : {int(multiplier * 256), int(multiplier * 256) + 1}) {
      int min_bias = 0, max_bias = UINT16_MAX;
      for (int x = 0; x < 256; ++x) {
        const float scaled = (float(x) + offset) * multiplier;
        const int expected = int(std::nearbyint(scaled > 0 ? std::min(scaled, float(qmax)) : 0));
        min_bias = std::max(min_bias, 256 * expected - x * factor);
        max_bias = std::min(max_bias, 256 * expected + 255 - x * factor);
      }
      if (min_bias <= max_bias) return FixedPointQuantizer{uint16_t(factor), uint16_t(min_bias)};
    }
    return {};
  }
};

ABC_MULTIVERSION void quantize_fixed_point(FixedPointQuantizer quantizer,
                                           const uint8_t* __restrict in, size_t count,
                                           uint8_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = uint8_t(uint16_t(in[i] * quantizer.factor + quantizer.bias) >> 8);
  }
}

class Quantize : public Operation {
 public:
  Quantize(TensorType input, float offset, float multiplier, int qmax)
      : Operation({DataType::kUint8, input.channels, qmax}),
        is_float_input_(input.dtype == DataType::kFloat),
        offset_(offset),
        multiplier_(multiplier) {
    require(is_float_input_ || input.dtype == DataType::kUint8,
            "expected a uint8 or float32 input to quantize, got {}", input);
    require_range("qmax", qmax, 1, 127);
    fixed_point_ = FixedPointQuantizer::find(offset, multiplier, qmax);
  }

  void run(const Context& context) const override {
    const TensorView &in = context.inputs[0], &out = context.output;
    const size_t count = size_t(out.size.width) * output_type.channels;
    const float qmax = float(output_type.qmax);
    context.for_each_row([&](int y) {
      if (is_float_input_) {
        context.kernel.quantize_floats(in.at<float>(y), count, offset_, multiplier_, qmax,
                                       out.at(y));
      } else if (fixed_point_) {
        quantize_fixed_point(*fixed_point_, in.at(y), count, out.at(y));
      } else {
        context.kernel.quantize_bytes(in.at(y), count, offset_, multiplier_, qmax, out.at(y));
      }
    });
  }

 private:
  bool is_float_input_;
  float offset_, multiplier_;
  std::optional<FixedPointQuantizer> fixed_point_;
};

class PackBits : public Operation {
 public:
  PackBits(TensorType input, int threshold)
      : Operation({DataType::kBits, input.channels, 1}), threshold_(threshold) {
    require_quantized("bit packing", input);
    require_range("threshold", threshold, 0, 128);
  }

  void run(const Context& context) const override {
    const TensorView& in = context.inputs[0];
    for_each_row(in, context.pool, [&](int y) {
      context.kernel.pack_bits(in.at<int8_t>(y), in.size.width, output_type.channels, threshold_,
                               context.output.at<int8_t>(y));
    });
  }

 private:
  int threshold_;
};

// Quantized activations are nonnegative, so zero padding does not affect the maximum.
class MaxPool : public Operation {
 public:
  MaxPool(TensorType input, Window window) : Operation(input, window.padding), window_(window) {
    require_quantized("max pooling", input);
  }

  Size infer_output_size(Size input) const override { return window_.infer_output_size(input); }

  void run(const Context& context) const override {
    const TensorView &in = context.inputs[0], &out = context.output;
    const size_t channels = output_type.channels,
                 padded_row_bytes = (in.size.width + 2 * padding) * channels;
    context.for_each_row([&](int y) {
      thread_local AlignedBuffer buffer;
      uint8_t *column_maxima = buffer.reserve(2 * padded_row_bytes),
              *window_maxima = column_maxima + padded_row_bytes;
      const uint8_t* top = in.at(y * window_.stride.height - padding, -padding);
      compute_maximum(top, in.row_bytes, window_.kernel.height, padded_row_bytes, column_maxima);
      const size_t valid_bytes = padded_row_bytes - (window_.kernel.width - 1) * channels;
      if (window_.stride.width == 1) {
        return compute_maximum(column_maxima, channels, window_.kernel.width, valid_bytes,
                               out.at(y));
      }
      compute_maximum(column_maxima, channels, window_.kernel.width, valid_bytes, window_maxima);
      for (int x = 0; x < out.size.width; ++x) {
        std::memcpy(out.at(y, x), window_maxima + x * window_.stride.width * channels, channels);
      }
    });
  }

 private:
  ABC_MULTIVERSION static void compute_maximum(const uint8_t* __restrict in,
                                               std::ptrdiff_t term_stride, int term_count,
                                               size_t count, uint8_t* __restrict out) {
    std::memcpy(out, in, count);
    while (--term_count > 0) {
      in += term_stride;
      for (size_t i = 0; i < count; ++i) out[i] = std::max(out[i], in[i]);
    }
  }

  Window window_;
};

class Upsample : public Operation {
 public:
  Upsample(TensorType input, int factor) : Operation(input), factor_(factor) {
    require_range("factor", factor, 1, 64);
  }

  Size infer_output_size(Size input) const override {
    return {input.height * factor_, input.width * factor_};
  }

  void run(const Context& context) const override {
    const TensorView &in = context.inputs[0], &out = context.output;
    context.for_each_row([&](int y) {
      for (int x = 0; x < out.size.width; ++x) {
        std::memcpy(out.at(y, x), in.at(y / factor_, x / factor_), out.pixel_bytes);
      }
    });
  }

 private:
  int factor_;
};

}  // namespace

OperationPtr make_operation(const QuantizeParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<Quantize>(inputs[0], parameters.offset, parameters.multiplier,
                                    parameters.qmax);
}

OperationPtr make_operation(const PackBitsParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<PackBits>(inputs[0], parameters.threshold);
}

OperationPtr make_operation(const MaxPoolParameters& parameters, const InputTypes& inputs) {
  if (inputs[0].dtype == DataType::kFloat) return make_float_max_pool(inputs[0], parameters.window);
  return std::make_unique<MaxPool>(inputs[0], parameters.window);
}

OperationPtr make_operation(const UpsampleParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<Upsample>(inputs[0], parameters.factor);
}

}  // namespace abc
