#include "executor/epilogue.h"

#include <cmath>
#include <numeric>

#include "utils/multiversion.h"

namespace abc {
namespace {

// An exclusive bound on the magnitude of any accumulator.
constexpr int32_t kSumBound = kMaxWindowValues * 127 * 127 + 1;
constexpr int32_t kMaxBias = 1 << 30;

void validate_epilogue(const ConvolutionParameters& parameters, const InputTypes& inputs) {
  const TensorType type = parameters.output_type;
  require_count("bias values", parameters.bias.size(), type.channels);
  require_count("multipliers", parameters.multipliers.size(), type.channels);
  if (!parameters.offsets.empty()) {
    require(type.dtype == DataType::kFloat, "offsets need a float32 output, got {}", type);
    require_count("offsets", parameters.offsets.size(), type.channels);
  }
  require(type.dtype != DataType::kBits, "a convolution cannot scale to {}", type);
  require_range("the output's qmax", type.qmax, 0, 127);
  for (int32_t bias : parameters.bias) require_range("a bias", bias, -kMaxBias, kMaxBias);
  if (parameters.residual) {
    for (TensorType term : {type, inputs[1]}) {
      require(
          term.channels == type.channels && (term.is_quantized() || term.dtype == DataType::kInt8),
          "expected quantized terms with {} channels for an integer sum, got {}", type.channels,
          term);
    }
    require_range("the sum's qmax", parameters.residual->qmax, 1, 127);
  }
  if (parameters.bit_threshold) {
    if (!parameters.residual) require_quantized("bit packing", type);
    require_range("bit_threshold", *parameters.bit_threshold, 0, 128);
  }
  require(!parameters.bits_only || (parameters.bit_threshold && !parameters.residual),
          "bits_only needs a bit_threshold and one input, got {} and {} inputs",
          parameters.bit_threshold ? "a threshold" : "none", inputs.size());
}

}  // namespace

Epilogue::Epilogue(const ConvolutionParameters& parameters, const InputTypes& inputs,
                   const std::vector<int32_t>& popcounts)
    : scaled_type_(parameters.output_type),
      bias_(parameters.bias.to_vector()),
      multipliers_(parameters.multipliers.to_vector()),
      offsets_(parameters.offsets.to_vector()),
      residual_(parameters.residual),
      bit_threshold_(parameters.bit_threshold),
      padded_channels_(round_up(scaled_type_.channels, kBlockChannels)),
      sign_(popcounts.empty() ? 1 : -1) {
  validate_epilogue(parameters, inputs);
  // (popcount - distance + bias) * m equals (distance - popcount - bias) * -m exactly.
  for (size_t c = 0; c < popcounts.size(); ++c) {
    bias_[c] = -(bias_[c] + popcounts[c]);
    multipliers_[c] *= -1;
  }
  if (parameters.bits_only) compute_sum_thresholds();
  // Tile the per-channel constants to whole vectors, so that a row segment is one flat loop.
  const size_t period = std::lcm(padded_channels_, kMaxOverread);
  bias_.resize(padded_channels_);
  multipliers_.resize(padded_channels_);
  for (size_t i = padded_channels_; i < period; ++i) {
    bias_.push_back(bias_[i - padded_channels_]);
    multipliers_.push_back(multipliers_[i - padded_channels_]);
  }
}

TensorType Epilogue::infer_output_type(const ConvolutionParameters& parameters) {
  const int channels = parameters.output_type.channels;
  if (parameters.bits_only) return {DataType::kBits, channels, 1};
  if (parameters.residual) return {DataType::kUint8, channels, parameters.residual->qmax};
  return parameters.output_type;
}

// A channel's bit is monotonic in the sum, so bisection finds the exact threshold.
void Epilogue::compute_sum_thresholds() {
  sum_thresholds_.resize(round_up(scaled_type_.channels, kWordBits));
  inversion_masks_.resize(sum_thresholds_.size() / kWordBits);
  for (int c = 0; c < scaled_type_.channels; ++c) {
    auto compute_bit = [&](int64_t sum) {
      const float rounded = std::nearbyint(float(sum + bias_[c]) * multipliers_[c]);
      return std::clamp(rounded, 0.f, float(scaled_type_.qmax)) >= float(*bit_threshold_);
    };
    const bool is_inverted = compute_bit(-kSumBound);
    int64_t low = -kSumBound, high = kSumBound;
    while (high - low > 1) {
      const int64_t middle = low + (high - low) / 2;
      (compute_bit(middle) == is_inverted ? low : high) = middle;
    }
    sum_thresholds_[c] = int32_t(high);
    inversion_masks_[c / kWordBits] |= uint32_t(is_inverted) << c % kWordBits;
  }
}

void Epilogue::run(const Context& context, const int32_t* sums, int y, int x,
                   int pixel_count) const {
  const int channels = scaled_type_.channels;
  int8_t* output = context.output.at<int8_t>(y, x);
  if (!sum_thresholds_.empty()) {
    return context.kernel.threshold_bits(sums, sum_thresholds_.data(), inversion_masks_.data(),
                                         pixel_count, channels, output);
  }
  if (scaled_type_.dtype == DataType::kFloat || scaled_type_.dtype == DataType::kInt32) {
    for (int p = 0; p < pixel_count; ++p) {
      write_32_bit_pixel(sums + p * padded_channels_, context.output.at(y, x + p));
    }
    return;
  }
  const float qmax = float(scaled_type_.qmax);
  const float qmin = scaled_type_.dtype == DataType::kInt8 ? -qmax : 0;
  Requantization requantization{
      bias_.data(), multipliers_.data(), int(bias_.size()), qmin, qmax, 0, 0, 0};
  if (residual_) {
    requantization.weight = residual_->weight;
    requantization.residual_weight = residual_->other_weight;
    requantization.sum_qmax = float(residual_->qmax);
  }
  const int8_t* residuals = residual_ ? context.inputs[1].at<int8_t>(y, x) : nullptr;
  // Without padding channels, all pixels form one contiguous array.
  const int call_count = channels == padded_channels_ ? 1 : pixel_count;
  for (int p = 0; p < call_count; ++p) {
    context.kernel.requantize(
        requantization, sums + p * padded_channels_, size_t(pixel_count / call_count) * channels,
        residuals ? residuals + p * channels : nullptr, output + p * channels);
  }
  if (bit_threshold_) {
    context.kernel.pack_bits(output, pixel_count, channels, *bit_threshold_,
                             context.bits.at<int8_t>(y, x));
  }
}

ABC_MULTIVERSION void Epilogue::write_32_bit_pixel(const int32_t* sums, void* output) const {
  const int channels = scaled_type_.channels;
  if (scaled_type_.dtype == DataType::kInt32) {
    int32_t* __restrict out = static_cast<int32_t*>(output);
    for (int c = 0, sign = sign_; c < channels; ++c) out[c] = sign * (sums[c] + bias_[c]);
  } else {
    float* __restrict out = static_cast<float*>(output);
    for (int c = 0; c < channels; ++c) out[c] = float(sums[c] + bias_[c]) * multipliers_[c];
    const float* __restrict offsets = offsets_.data();
    for (int c = 0, end = int(offsets_.size()); c < end; ++c) out[c] += offsets[c];
  }
}

}  // namespace abc
