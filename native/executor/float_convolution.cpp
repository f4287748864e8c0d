// Float convolution by im2col and a matrix product. Linear layers are 1x1 convolutions.
#include "executor/operation.h"

namespace abc {
namespace {

class FloatConvolution : public Operation {
 public:
  FloatConvolution(TensorType input, Window window, Span<float> weights, Span<float> bias)
      : Operation(infer_float_type(input, int(bias.size()))),
        window_(window),
        input_channels_(input.channels),
        block_count_(divide_up(output_type.channels, kBlockChannels)),
        bias_(bias.to_vector()) {
    depth_ = window.kernel.height * window.kernel.width * input_channels_;
    require_range("the number of values in a window", depth_, 1, kMaxWindowValues);
    require_count("weights", weights.size(), bias_.size() * depth_);
    bias_.resize(size_t(block_count_) * kBlockChannels);
    float* matrix = matrix_.reserve<float>(bias_.size() * depth_);
    std::fill_n(matrix, bias_.size() * depth_, 0.f);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t k = i / depth_, d = i % depth_;
      matrix[(k / kBlockChannels * depth_ + d) * kBlockChannels + k % kBlockChannels] = weights[i];
    }
  }

  Size infer_output_size(Size input) const override { return window_.infer_output_size(input); }

  void run(const Context& context) const override {
    const size_t padded_channels = bias_.size();
    const int width = context.output.size.width;
    for_each_strip(context, int64_t(depth_) * padded_channels, [&](int first, int count) {
      thread_local AlignedBuffer buffer;
      float* windows = buffer.reserve<float>(kStripPixels * (depth_ + padded_channels));
      float* sums = windows + size_t(kStripPixels) * depth_;
      for (int p = 0; p < kStripPixels; ++p) {
        const int pixel = first + std::min(p, count - 1);
        gather_window(context.inputs[0], pixel / width, pixel % width,
                      windows + size_t(p) * depth_);
        std::copy(bias_.begin(), bias_.end(), sums + p * padded_channels);
      }
      context.kernel.add_matrix_product(windows, count, depth_, matrix_.data<float>(), block_count_,
                                        sums);
      for (int p = 0; p < count; ++p) {
        float* out = context.output.at<float>((first + p) / width, (first + p) % width);
        std::copy_n(sums + p * padded_channels, output_type.channels, out);
      }
    });
  }

 private:
  // Copies the window of the output pixel (y, x) to `destination`, with zero padding.
  void gather_window(const TensorView& in, int y, int x, float* destination) const {
    const int top = y * window_.stride.height - window_.padding;
    const int left = x * window_.stride.width - window_.padding,
              kernel_width = window_.kernel.width;
    const int begin = std::max(left, 0), end = std::min(left + kernel_width, in.size.width);
    for (int row = top; row < top + window_.kernel.height;
         ++row, destination += kernel_width * input_channels_) {
      const int valid_columns = row < 0 || row >= in.size.height ? 0 : end - begin;
      if (valid_columns < kernel_width) {
        std::fill_n(destination, kernel_width * input_channels_, 0.f);
      }
      if (valid_columns > 0) {
        std::copy_n(in.at<float>(row, begin), valid_columns * input_channels_,
                    destination + (begin - left) * input_channels_);
      }
    }
  }

  Window window_;
  int input_channels_, block_count_, depth_;
  std::vector<float> bias_;
  AlignedBuffer matrix_;
};

}  // namespace

OperationPtr make_operation(const FloatConvolutionParameters& parameters,
                            const InputTypes& inputs) {
  return std::make_unique<FloatConvolution>(inputs[0], parameters.window, parameters.weights,
                                            parameters.bias);
}

}  // namespace abc
