// The bidirectional LSTM and the attention decoder.
#include <cmath>

#include "executor/operation.h"

namespace abc {
namespace {

// Transposes [group][output][input] to [input][group][output], padding each group to whole blocks.
AlignedBuffer pack_transposed(const float* weights, int groups, int outputs, int inputs) {
  const size_t padded_units = round_up(outputs, kBlockChannels), columns = groups * padded_units;
  AlignedBuffer buffer;
  float* matrix = buffer.reserve<float>(inputs * columns);
  std::fill_n(matrix, inputs * columns, 0.f);
  for (int group = 0; group < groups; ++group) {
    for (int k = 0; k < outputs; ++k) {
      for (int i = 0; i < inputs; ++i) matrix[i * columns + group * padded_units + k] = *weights++;
    }
  }
  return buffer;
}

// The recurrent weights of one direction. Each step reads all of them from the L2 cache, so 16 bits
// take half the time of float32. They change a gate by about 1e-5.
class RecurrentWeights {
 public:
  // `weights` is [gate][unit][previous unit].
  RecurrentWeights(const float* weights, int units)
      : row_count_(round_up(units, kChunkRows)), scales_(4 * round_up(units, kBlockChannels)) {
    int16_t* packed = buffer_.reserve<int16_t>(scales_.size() * row_count_);
    std::fill_n(packed, scales_.size() * row_count_, 0);
    for (int k = 0; k < 4 * units; ++k, weights += units) {
      const size_t column = k / units * (scales_.size() / 4) + k % units;
      const double scale = compute_scale(weights, units);
      scales_[column] = float(scale / INT16_MAX);
      int16_t* panel = packed + column / kPanelColumns * kPanelColumns * row_count_;
      for (int row = 0; row < units && scale > 0; ++row) {
        panel[(row / 2 * kPanelColumns + column % kPanelColumns) * 2 + row % 2] =
            int16_t(std::lrint(weights[row] / scale));
      }
    }
  }

  FixedPointMatrix get_matrix() const {
    return {buffer_.data<int16_t>(), scales_.data(), row_count_,
            int(scales_.size() / kPanelColumns)};
  }

 private:
  // Returns the smallest scale at which each weight fits int16, and each chunk's sum fits int32.
  static double compute_scale(const float* column, int row_count) {
    double scale = 0, chunk_sum = 0;
    for (int row = 0; row < row_count; ++row) {
      require(std::isfinite(column[row]), "LSTM weights must be finite, got NaN or infinity");
      const double magnitude = std::abs(column[row]);
      chunk_sum = (row % kChunkRows ? chunk_sum : 0) + magnitude;
      scale = std::max({scale, magnitude / INT16_MAX, chunk_sum / (UINT16_MAX - kChunkRows)});
    }
    return scale;
  }

  int row_count_;
  std::vector<float> scales_;
  AlignedBuffer buffer_;
};

class Lstm : public Operation {
 public:
  Lstm(TensorType input, Span<float> weights)
      : Operation(infer_float_type(input, input.channels / 4)), units_(input.channels / 8) {
    const size_t direction_size = size_t(4) * units_ * units_;
    require(input.channels % 8 == 0, "expected a multiple of 8 input channels for an LSTM, got {}",
            input.channels);
    require_count("LSTM weights", weights.size(), 2 * direction_size);
    for (int direction : {0, 1}) {
      weights_.emplace_back(&weights[direction * direction_size], units_);
    }
  }

  void run(const Context& context) const override {
    const int padded_units = round_up(units_, kBlockChannels),
              step_count = context.output.size.width;
    context.pool.for_each(2 * context.output.size.height, [&](int task) {
      const int y = task / 2, direction = task % 2;
      std::vector<float> state(6 * padded_units);
      float *gates = state.data(), *cell = gates + 4 * padded_units, *hidden = cell + padded_units;
      std::vector<int16_t> quantized_hidden(padded_units);
      const FixedPointMatrix matrix = weights_[direction].get_matrix();
      for (int step = 0; step < step_count; ++step) {
        const int x = direction ? step_count - 1 - step : step;
        const float* in = context.inputs[0].at<float>(y, x) + direction * 4 * units_;
        for (int g = 0; g < 4; ++g) std::copy_n(in + g * units_, units_, gates + g * padded_units);
        // The order alternates, so that a step starts with the weights that are in the L1 cache.
        context.kernel.add_fixed_point_product(quantized_hidden.data(), matrix, step % 2, gates);
        context.kernel.update_lstm_cell(gates, padded_units, cell, hidden, quantized_hidden.data());
        std::copy_n(hidden, units_, context.output.at<float>(y, x) + direction * units_);
      }
    });
  }

 private:
  int units_;
  std::vector<RecurrentWeights> weights_;
};

// Computes y = W x + b. Each group of outputs is padded to whole blocks.
class LinearLayer {
 public:
  LinearLayer(const float* weights, const float* bias, int groups, int outputs, int inputs)
      : matrix_(pack_transposed(weights, groups, outputs, inputs)),
        bias_(pack_transposed(bias, groups, outputs, 1)),
        inputs_(inputs),
        columns_(groups * round_up(outputs, kBlockChannels)) {}

  void apply(const Kernel& kernel, const std::vector<float>& x, std::vector<float>& y) const {
    y.assign(bias_.data<float>(), bias_.data<float>() + columns_);
    kernel.add_vector_product(x.data(), matrix_.data<float>(), inputs_, columns_, y.data());
  }

 private:
  AlignedBuffer matrix_, bias_;
  int inputs_, columns_;
};

class Attention : public Operation {
 public:
  Attention(TensorType input, const AttentionParameters& parameters)
      : Operation(infer_float_type(input, int(parameters.output_bias.size()))),
        step_count_(parameters.step_count),
        units_(input.channels),
        padded_units_(round_up(units_, kBlockChannels)),
        scorer_(pack_transposed(parameters.scorer.data(), 1, units_, 1)),
        embedding_(parameters.embedding.to_vector()),
        combine_(parameters.combine.data(), parameters.combine_bias.data(), 1, units_, 2 * units_),
        input_projection_(parameters.gru.data(), parameters.gru_bias.data(), 3, units_, units_),
        state_projection_(&parameters.gru[parameters.gru.size() / 2],
                          &parameters.gru_bias[3 * units_], 3, units_, units_),
        classifier_(parameters.output.data(), parameters.output_bias.data(), 1,
                    output_type.channels, units_) {}

  Size infer_output_size(Size input) const override {
    require(input.height == 1, "expected an input of height 1 for attention, got {}", input.height);
    return {1, step_count_};
  }

  void run(const Context& context) const override {
    const Kernel& kernel = context.kernel;
    std::vector<float> state(padded_units_), concatenated(2 * units_), combined, input_gates,
        state_gates, logits;
    size_t previous_class = 0;
    for (int step = 0; step < step_count_; ++step) {
      std::copy_n(&embedding_[previous_class * units_], units_, concatenated.data());
      compute_context(context, state, concatenated.data() + units_);
      combine_.apply(kernel, concatenated, combined);
      for (float& value : combined) value = std::max(value, 0.f);
      input_projection_.apply(kernel, combined, input_gates);
      state_projection_.apply(kernel, state, state_gates);
      float *reset_gate = input_gates.data(), *update_gate = reset_gate + padded_units_,
            *candidate = update_gate + padded_units_;
      for (int u = 0; u < 2 * padded_units_; ++u) input_gates[u] += state_gates[u];
      kernel.apply_sigmoid(reset_gate, 2 * padded_units_);
      for (int u = 0; u < padded_units_; ++u) {
        candidate[u] = 2 * (candidate[u] + reset_gate[u] * state_gates[2 * padded_units_ + u]);
      }
      kernel.apply_sigmoid(candidate, padded_units_);
      for (int u = 0; u < units_; ++u) {
        state[u] = (1 - update_gate[u]) * (2 * candidate[u] - 1) + update_gate[u] * state[u];
      }
      classifier_.apply(kernel, state, logits);
      previous_class =
          std::max_element(logits.data(), logits.data() + output_type.channels) - logits.data();
      std::copy_n(logits.data(), output_type.channels, context.output.at<float>(0, step));
    }
  }

 private:
  // Averages the input columns with the weights softmax(scorer . tanh(state + column)).
  void compute_context(const Context& context, const std::vector<float>& state,
                       float* context_vector) const {
    const TensorView& in = context.inputs[0];
    std::vector<float> scores(in.size.width), gates(padded_units_);
    for (int x = 0; x < in.size.width; ++x) {
      for (int u = 0; u < units_; ++u) gates[u] = 2 * (state[u] + in.at<float>(0, x)[u]);
      context.kernel.apply_sigmoid(gates.data(), padded_units_);
      float partial_sums[kBlockChannels] = {};
      for (int u = 0; u < padded_units_; u += kBlockChannels) {
        for (int i = 0; i < kBlockChannels; ++i) {
          partial_sums[i] += (2 * gates[u + i] - 1) * scorer_.data<float>()[u + i];
        }
      }
      for (float partial_sum : partial_sums) scores[x] += partial_sum;
    }
    const float max_score = *std::max_element(scores.begin(), scores.end());
    float total = 0;
    for (float& score : scores) total += score = std::exp(score - max_score);
    std::fill_n(context_vector, units_, 0.f);
    for (int x = 0; x < in.size.width; ++x) {
      const float attention_weight = scores[x] / total, *column = in.at<float>(0, x);
      for (int u = 0; u < units_; ++u) context_vector[u] += attention_weight * column[u];
    }
  }

  int step_count_, units_, padded_units_;
  AlignedBuffer scorer_;
  std::vector<float> embedding_;
  LinearLayer combine_, input_projection_, state_projection_, classifier_;
};

}  // namespace

OperationPtr make_operation(const LstmParameters& parameters, const InputTypes& inputs) {
  return std::make_unique<Lstm>(inputs[0], parameters.weights);
}

OperationPtr make_operation(const AttentionParameters& parameters, const InputTypes& inputs) {
  const size_t units = inputs[0].channels, class_count = parameters.output_bias.size();
  require_range("step_count", parameters.step_count, 1, 1024);
  require_count("scorer weights", parameters.scorer.size(), units);
  require_count("embedding weights", parameters.embedding.size(), class_count * units);
  require_count("combine weights", parameters.combine.size(), 2 * units * units);
  require_count("combine bias values", parameters.combine_bias.size(), units);
  require_count("GRU weights", parameters.gru.size(), 6 * units * units);
  require_count("GRU bias values", parameters.gru_bias.size(), 6 * units);
  require_count("output weights", parameters.output.size(), class_count * units);
  return std::make_unique<Attention>(inputs[0], parameters);
}

}  // namespace abc
