// Pooling, upsampling and concatenation of float tensors.
#include <limits>

#include "executor/operation.h"

namespace abc {
namespace {

class FloatMaxPool : public Operation {
 public:
  FloatMaxPool(TensorType input, Window window)
      : Operation(infer_float_type(input, input.channels)), window_(window) {}

  Size infer_output_size(Size input) const override { return window_.infer_output_size(input); }

  void run(const Context& context) const override {
    const TensorView& in = context.inputs[0];
    const int channels = output_type.channels;
    context.for_each_row([&](int y) {
      const int top = y * window_.stride.height - window_.padding;
      const int bottom = std::min(top + window_.kernel.height, in.size.height);
      for (int x = 0; x < context.output.size.width; ++x) {
        const int left = x * window_.stride.width - window_.padding;
        const int right = std::min(left + window_.kernel.width, in.size.width);
        float* __restrict out = context.output.at<float>(y, x);
        std::fill_n(out, channels, -std::numeric_limits<float>::infinity());
        for (int row = std::max(top, 0); row < bottom; ++row) {
          for (int column = std::max(left, 0); column < right; ++column) {
            const float* source = in.at<float>(row, column);
            for (int c = 0; c < channels; ++c) out[c] = out[c] > source[c] ? out[c] : source[c];
          }
        }
      }
    });
  }

 private:
  Window window_;
};

class UpsampleTo : public Operation {
 public:
  explicit UpsampleTo(TensorType input) : Operation(infer_float_type(input, input.channels)) {}

  bool resizes_second_input() const override { return true; }

  void run(const Context& context) const override {
    const TensorView &in = context.inputs[1], &out = context.output;
    context.for_each_row([&](int y) {
      const int row = int(int64_t(y) * in.size.height / out.size.height);
      for (int x = 0; x < out.size.width; ++x) {
        const int column = int(int64_t(x) * in.size.width / out.size.width);
        std::copy_n(in.at<float>(row, column), output_type.channels, out.at<float>(y, x));
      }
    });
  }
};

class Concatenate : public Operation {
 public:
  Concatenate(TensorType input, TensorType other)
      : Operation(infer_float_type(
            input, input.channels + infer_float_type(other, other.channels).channels)) {}

  void run(const Context& context) const override {
    context.for_each_row([&](int y) {
      uint8_t* out = context.output.at(y);
      for (int x = 0; x < context.output.size.width; ++x) {
        for (const TensorView& in : context.inputs) {
          out = std::copy_n(in.at(y, x), in.pixel_bytes, out);
        }
      }
    });
  }
};

class Coordinates : public Operation {
 public:
  Coordinates() : Operation({DataType::kFloat, 2}) {}

  void run(const Context& context) const override {
    const TensorView& out = context.output;
    auto normalize_index = [](int i, int count) {
      return float(2.0 * i / std::max(count - 1, 1) - 1);
    };
    context.for_each_row([&](int y) {
      for (int x = 0; x < out.size.width; ++x) {
        out.at<float>(y, x)[0] = normalize_index(x, out.size.width);
        out.at<float>(y, x)[1] = normalize_index(y, out.size.height);
      }
    });
  }
};

class ColumnMean : public Operation {
 public:
  explicit ColumnMean(TensorType input) : Operation(infer_float_type(input, input.channels)) {}

  Size infer_output_size(Size input) const override { return {1, input.width}; }

  void run(const Context& context) const override {
    const TensorView& in = context.inputs[0];
    const size_t count = in.row_bytes / sizeof(float);
    float* __restrict out = context.output.at<float>(0);
    std::fill_n(out, count, 0.f);
    for (int y = 0; y < in.size.height; ++y) {
      for (size_t i = 0; i < count; ++i) out[i] += in.at<float>(y)[i];
    }
    for (size_t i = 0; i < count; ++i) out[i] /= float(in.size.height);
  }
};

}  // namespace

OperationPtr make_float_max_pool(TensorType input, Window window) {
  return std::make_unique<FloatMaxPool>(input, window);
}

OperationPtr make_operation(const UpsampleToParameters&, const InputTypes& inputs) {
  return std::make_unique<UpsampleTo>(inputs[1]);
}

OperationPtr make_operation(const ConcatenateParameters&, const InputTypes& inputs) {
  return std::make_unique<Concatenate>(inputs[0], inputs[1]);
}

OperationPtr make_operation(const CoordinatesParameters&, const InputTypes&) {
  return std::make_unique<Coordinates>();
}

OperationPtr make_operation(const ColumnMeanParameters&, const InputTypes& inputs) {
  return std::make_unique<ColumnMean>(inputs[0]);
}

}  // namespace abc
