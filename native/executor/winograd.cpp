// Exact integer Winograd F(2x2, 3x3): 16 products per four outputs instead of 36. The transforms
// sum four low-bit activations or nine weights, which still fit the kernels' byte operands.
#include "executor/epilogue.h"
#include "executor/packed_weights.h"

namespace abc {
namespace {

// The matrices of Lavin and Gray (2016), with the factors 1/2 of G moved to the output transform.
constexpr int kG[4][3] = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 1}};
constexpr int kTwiceA[2][4] = {{2, 1, 1, 0}, {0, 1, -1, -2}};
// At this point the input transform is a sum of four activations. At all others it is a difference,
// to which a zero point is added.
constexpr int kNonnegativePoint = 5;

class Winograd : public Operation {
 public:
  // For an odd output size, the last tile reads one more pixel, for outputs that are discarded.
  Winograd(const ConvolutionParameters& parameters, const InputTypes& inputs)
      : Operation(Epilogue::infer_output_type(parameters), parameters.window.padding + 1),
        window_(parameters.window),
        epilogue_(parameters, inputs, {}),
        channels_(inputs[0].channels),
        zero_point_(2 * inputs[0].qmax),
        padded_channels_(round_up(output_type.channels, kBlockChannels)),
        overflows_(padded_channels_ / kBlockChannels) {
    require_count("weights", parameters.weights.size(),
                  size_t(output_type.channels) * 9 * channels_);
    std::vector<int64_t> zero_point_terms(4 * padded_channels_);
    std::vector<int8_t> transformed_weights(size_t(output_type.channels) * kWinogradPoints *
                                            channels_);
    for (int point = 0; point < kWinogradPoints; ++point) {
      int factors[9];
      for (int tap = 0; tap < 9; ++tap) {
        factors[tap] = kG[point / 4][tap / 3] * kG[point % 4][tap % 3];
      }
      std::vector<int> row(channels_);
      for (int k = 0; k < output_type.channels; ++k) {
        std::fill(row.begin(), row.end(), 0);
        for (int tap = 0; tap < 9; ++tap) {
          const int8_t* weights = &parameters.weights[(size_t(k) * 9 + tap) * channels_];
          for (int c = 0; factors[tap] && c < channels_; ++c) row[c] += factors[tap] * weights[c];
        }
        int64_t weight_sum = 0;
        for (int c = 0; c < channels_; ++c) {
          const int clamped = std::clamp(row[c], -127, 127);
          if (clamped != row[c]) {
            overflows_[k / kBlockChannels].push_back({point, k, c, row[c] - clamped});
            ++overflow_count_;
          }
          transformed_weights[(size_t(k) * kWinogradPoints + point) * channels_ + c] =
              int8_t(clamped);
          weight_sum += row[c];
        }
        for (int out = 0; point != kNonnegativePoint && out < 4; ++out) {
          zero_point_terms[out * padded_channels_ + k] +=
              kTwiceA[out / 2][point / 4] * kTwiceA[out % 2][point % 4] * zero_point_ * weight_sum;
        }
      }
    }
    // Each point is a row of the window.
    weights_.emplace(TensorType{DataType::kUint8, channels_, 4 * inputs[0].qmax},
                     Size{kWinogradPoints, 1}, output_type.channels, transformed_weights);
    for (int block = 0, quad_count = weights_->quad_count; block < weights_->block_count; ++block) {
      for (int point = 0; point < kWinogradPoints; ++point) {
        max_int16_quads_.push_back(
            weights_->find_max_int16_quads(block, point * quad_count, quad_count));
      }
    }
    // This rounds down, as the shifts of the output transform do.
    for (int64_t value : zero_point_terms) corrections_.push_back(int32_t(-(value >> 2)));
  }

  // Transformed weights that overflow int8 are clamped, and the residual is accumulated separately.
  bool has_few_overflows() const { return overflow_count_ <= output_type.channels; }

  Size infer_output_size(Size input) const override { return window_.infer_output_size(input); }
  bool has_bit_output() const override { return epilogue_.has_bit_output(); }
  const char* get_algorithm() const override { return "winograd"; }

  void run(const Context& context) const override {
    const Size size = context.output.size;
    const int tile_count = divide_up(size.height, 2) * divide_up(size.width, 2);
    // Long strips reuse the weights more, but each thread needs several strips.
    const int strip_tiles = tile_count >= 16 * kStripPixels ? kStripPixels : kStripPixels / 2;
    context.pool.for_each(divide_up(tile_count, strip_tiles), [&](int task) {
      run_strip(context, task * strip_tiles, std::min(strip_tiles, tile_count - task * strip_tiles),
                strip_tiles);
    });
  }

 private:
  struct WeightOverflow {
    int point, output_channel, input_channel, weight;
  };

  void run_strip(const Context& context, int first, int count, int max_tiles) const {
    const TensorView& input = context.inputs[0];
    const Kernel& kernel = context.kernel;
    const Size size = context.output.size;
    const int tiles_per_row = divide_up(size.width, 2), window_padding = window_.padding;
    // One extra cache line per point avoids cache set conflicts between the 16 points.
    const size_t point_bytes = round_up(max_tiles * channels_, 64) + 64;
    const size_t row_sums = size_t(2) * max_tiles * padded_channels_;
    thread_local AlignedBuffer byte_buffer, sum_buffer;
    uint8_t* activations = byte_buffer.reserve(kWinogradPoints * point_bytes);
    int32_t* sums = sum_buffer.reserve<int32_t>(2 * row_sums + kMaxOverread);
    for_each_segment(tiles_per_row, first, count, [&](int y, int x, int offset, int length) {
      kernel.transform_winograd_input(input.at(2 * y - window_padding, 2 * x - window_padding),
                                      input.row_bytes, channels_, length, zero_point_,
                                      activations + offset * channels_, point_bytes);
    });

    convolve_tiles(kernel, activations, point_bytes, count, sums, row_sums);
    for_each_segment(tiles_per_row, first, count, [&](int y, int x, int offset, int length) {
      for (int row = 0; row < std::min(2, size.height - 2 * y); ++row) {
        epilogue_.run(context, sums + row * row_sums + 2 * offset * padded_channels_, 2 * y + row,
                      2 * x, std::min(2 * length, size.width - 2 * x));
      }
    });
  }

  // Computes two rows of `sums` from the transformed `activations` of `count` tiles.
  void convolve_tiles(const Kernel& kernel, const uint8_t* activations, size_t point_bytes,
                      int count, int32_t* sums, size_t row_sums) const {
    const auto [multiply, max_tiles, max_blocks] = kernel.winograd;
    const uint8_t* windows[kStripPixels];
    for (int p = 0; p < kStripPixels; ++p) {
      windows[p] = activations + std::min(p, count - 1) * channels_;
    }
    const size_t point_sums = (max_tiles * max_blocks + 1) * kBlockChannels;
    thread_local AlignedBuffer buffer;
    int32_t* products = buffer.reserve<int32_t>(kWinogradPoints * point_sums);
    const PackedWeights& weights = *weights_;
    for (int group_count = divide_up(weights.block_count, max_blocks), block = 0; group_count > 0;
         --group_count) {
      const int block_count = divide_up(weights.block_count - block, group_count);
      const int first_channel = block * kBlockChannels, channels = block_count * kBlockChannels;
      for (int tile = 0; tile < count; tile += max_tiles) {
        const int tile_count = std::min(max_tiles, count - tile);
        multiply({windows + tile, 0, tile_count, kWinogradPoints, weights.quad_count,
                  std::ptrdiff_t(point_bytes),
                  weights.buffer.data<int8_t>() + block * weights.block_bytes, weights.block_bytes,
                  block_count, 0, products},
                 &max_int16_quads_[block * kWinogradPoints], point_sums);
        for (int b = block; b < block + block_count; ++b) {
          for (const auto [point, k, c, weight] : overflows_[b]) {
            for (int p = 0; p < tile_count; ++p) {
              products[point * point_sums + p * channels + k - first_channel] +=
                  weight * windows[tile + p][point * point_bytes + c];
            }
          }
        }
        kernel.transform_winograd_output({products, point_sums, tile_count, channels,
                                          &corrections_[first_channel],
                                          sums + 2 * tile * padded_channels_ + first_channel,
                                          size_t(padded_channels_), row_sums});
      }
      block += block_count;
    }
  }

  Window window_;
  Epilogue epilogue_;
  int channels_, zero_point_, padded_channels_;
  std::optional<PackedWeights> weights_;
  std::vector<int> max_int16_quads_;                    // [block][point]
  std::vector<std::vector<WeightOverflow>> overflows_;  // Of each block.
  int overflow_count_ = 0;
  std::vector<int32_t> corrections_;
};

}  // namespace

OperationPtr try_make_winograd(const ConvolutionParameters& parameters, const InputTypes& inputs) {
  const TensorType input = inputs[0];
  const Window& window = parameters.window;
  const bool is_low_bit = input.is_quantized() && 4 * input.qmax <= 127;
  if (!(is_low_bit && window.kernel == Size{3, 3} && window.stride == Size{1, 1} &&
        input.channels >= kMinWinogradChannels && input.channels <= 4096)) {
    return nullptr;
  }
  auto operation = std::make_unique<Winograd>(parameters, inputs);
  return operation->has_few_overflows() ? std::move(operation) : nullptr;
}

}  // namespace abc
