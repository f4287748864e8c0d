// Normalization, addition and activation functions of float tensors.
#include <cmath>

#include "executor/operation.h"
#include "utils/multiversion.h"

namespace abc {
namespace {

size_t count_values(const TensorView& view) {
  return view.size.height * view.row_bytes / sizeof(float);
}

// Lane i accumulates channel i % channels, so that the loops are vectorized for any channel count.
ABC_MULTIVERSION void standardize_values(const float* __restrict in, size_t count, size_t channels,
                                         double epsilon, float* __restrict out) {
  const size_t lane_count = 64 * channels;
  std::vector<double> moments(2 * lane_count);
  double* __restrict sums = moments.data(), * __restrict square_sums = sums + lane_count;
  for (size_t first = 0; first < count; first += lane_count) {
    for (size_t i = 0, end = std::min(lane_count, count - first); i < end; ++i) {
      const double value = in[first + i];
      sums[i] += value;
      square_sums[i] += value * value;
    }
  }
  std::vector<float> means(lane_count);
  double centered_square_sum = 0;
  for (size_t c = 0; c < channels; ++c) {
    double sum = 0, square_sum = 0;
    for (size_t i = c; i < lane_count; i += channels) sum += sums[i], square_sum += square_sums[i];
    const double mean = sum / (count / channels);
    centered_square_sum += std::max(square_sum - sum * mean, 0.0);
    for (size_t i = c; i < lane_count; i += channels) means[i] = float(mean);
  }
  const float gain = float(1 / std::sqrt(centered_square_sum / count + epsilon));
  for (size_t first = 0; first < count; first += lane_count) {
    for (size_t i = 0, end = std::min(lane_count, count - first); i < end; ++i) {
      out[first + i] = (in[first + i] - means[i]) * gain;
    }
  }
}

class Standardize : public Operation {
 public:
  Standardize(TensorType input, double epsilon)
      : Operation(infer_float_type(input, input.channels)), epsilon_(epsilon) {}

  void run(const Context& context) const override {
    standardize_values(context.inputs[0].at<float>(0), count_values(context.output),
                       output_type.channels, epsilon_, context.output.at<float>(0));
  }

 private:
  double epsilon_;
};

class FloatAdd : public Operation {
 public:
  FloatAdd(TensorType input, TensorType other, float weight, float other_weight)
      : Operation(infer_float_type(input, input.channels)),
        weight_(weight),
        other_weight_(other_weight) {
    require(other.dtype == DataType::kFloat && other.channels == input.channels,
            "expected a second float32 term with {} channels, got {}", input.channels, other);
  }

  void run(const Context& context) const override {
    const size_t count = context.output.row_bytes / sizeof(float);
    const float weight = weight_, other_weight = other_weight_;
    context.for_each_row([&](int y) {
      const float *a = context.inputs[0].at<float>(y), *b = context.inputs[1].at<float>(y);
      float* __restrict out = context.output.at<float>(y);
      for (size_t i = 0; i < count; ++i) out[i] = a[i] * weight + b[i] * other_weight;
    });
  }

 private:
  float weight_, other_weight_;
};

class GroupNorm : public Operation {
 public:
  GroupNorm(TensorType input, int groups, double epsilon, std::vector<float> gain,
            std::vector<float> shift)
      : Operation(infer_float_type(input, input.channels)),
        groups_(groups),
        epsilon_(epsilon),
        gain_(std::move(gain)),
        shift_(std::move(shift)) {
    require(groups >= 1 && input.channels % groups == 0, "groups must divide {} channels, got {}",
            input.channels, groups);
    require_count("gain values", gain_.size(), input.channels);
    require_count("shift values", shift_.size(), input.channels);
  }

  void run(const Context& context) const override {
    const TensorView &in = context.inputs[0], &out = context.output;
    const int channels = output_type.channels, group_channels = channels / groups_;
    // Per-row partial sums make the result independent of the thread count.
    std::vector<double> moments(size_t(2) * in.size.height * groups_);
    context.for_each_row([&](int y) { add_moments(in, y, &moments[size_t(2) * y * groups_]); });
    std::vector<float> means(channels), gains(channels);
    for (int group = 0; group < groups_; ++group) {
      double sum = 0, square_sum = 0;
      for (size_t i = 2 * group; i < moments.size(); i += 2 * groups_) {
        sum += moments[i];
        square_sum += moments[i + 1];
      }
      const double count = double(in.size.height) * in.size.width * group_channels,
                   mean = sum / count;
      const double deviation =
          std::sqrt(std::max(square_sum / count - mean * mean, 0.0) + epsilon_);
      for (int c = group * group_channels; c < (group + 1) * group_channels; ++c) {
        means[c] = float(mean);
        gains[c] = float(gain_[c] / deviation);
      }
    }
    context.for_each_row([&](int y) {
      for (int x = 0; x < out.size.width; ++x) {
        const float* source = in.at<float>(y, x);
        float* __restrict destination = out.at<float>(y, x);
        for (int c = 0; c < channels; ++c) {
          destination[c] = (source[c] - means[c]) * gains[c] + shift_[c];
        }
      }
    });
  }

 private:
  void add_moments(const TensorView& in, int y, double* moments) const {
    const int channels = output_type.channels, group_channels = channels / groups_;
    std::vector<double> channel_moments(size_t(2) * channels);
    double* __restrict sums = channel_moments.data(), * __restrict square_sum = sums + channels;
    for (int x = 0; x < in.size.width; ++x) {
      const float* source = in.at<float>(y, x);
      for (int c = 0; c < channels; ++c) {
        sums[c] += source[c];
        square_sum[c] += double(source[c]) * source[c];
      }
    }
    for (int c = 0; c < channels; ++c) {
      moments[c / group_channels * 2] += sums[c];
      moments[c / group_channels * 2 + 1] += square_sum[c];
    }
  }

  int groups_;
  double epsilon_;
  std::vector<float> gain_, shift_;
};

class Activation : public Operation {
 public:
  Activation(TensorType input, bool is_swish)
      : Operation(infer_float_type(input, input.channels)), is_swish_(is_swish) {}

  void run(const Context& context) const override {
    const int count = int(context.output.row_bytes / sizeof(float));
    context.for_each_row([&](int y) {
      const float* in = context.inputs[0].at<float>(y);
      float* __restrict out = context.output.at<float>(y);
      if (!is_swish_) {
        for (int i = 0; i < count; ++i) out[i] = in[i] > 0 ? in[i] : 0;
        return;
      }
      std::vector<float> gates(round_up(count, kBlockChannels));
      std::copy_n(in, count, gates.data());
      context.kernel.apply_sigmoid(gates.data(), int(gates.size()));
      for (int i = 0; i < count; ++i) out[i] = in[i] * gates[i];
    });
  }

 private:
  bool is_swish_;
};

}  // namespace

OperationPtr make_operation(const StandardizeParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<Standardize>(inputs[0], parameters.epsilon);
}

OperationPtr make_operation(const FloatAddParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<FloatAdd>(inputs[0], inputs[1], parameters.weight,
                                    parameters.other_weight);
}

OperationPtr make_operation(const GroupNormParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<GroupNorm>(inputs[0], parameters.groups, parameters.epsilon,
                                     parameters.gain.to_vector(), parameters.shift.to_vector());
}

OperationPtr make_operation(const ActivationParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<Activation>(inputs[0], parameters.is_swish);
}

}  // namespace abc
