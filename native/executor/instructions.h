// The typed instructions that the CPU executor and the CUDA backend both consume. They mirror
// abc_edge/compiler/instruction_set.py. docs/reference/model-format.md defines the arithmetic.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "executor/tensor.h"
#include "utils/span.h"

namespace abc {

struct Window {
  Size kernel, stride;
  int padding;

  Size infer_output_size(Size input) const {
    const int max_y = input.height + 2 * padding - kernel.height;
    const int max_x = input.width + 2 * padding - kernel.width;
    require(max_y >= 0 && max_x >= 0,
            "an input of size {} with padding {} is smaller than the kernel {}", input, padding,
            kernel);
    return {max_y / stride.height + 1, max_x / stride.width + 1};
  }
};

// The weighted sum of two tensors. An integer sum is rounded, and clamped to [0, qmax].
struct AddParameters {
  float weight, other_weight;
  int qmax;
};
struct IntegerAddParameters : AddParameters {};
struct FloatAddParameters : AddParameters {};

struct ConvolutionParameters {
  Window window;
  TensorType output_type;  // Before the residual is added.
  Span<int8_t> weights;    // [output][row][column][input]
  Span<int32_t> bias;
  Span<float> multipliers;
  Span<float> offsets;  // Added to a float output. May be empty.
  // A fused integer sum with the second input.
  std::optional<AddParameters> residual;
  // If set, `output >= bit_threshold` is written as packed bits: to the preceding tensor, or with
  // `bits_only` instead of the output.
  std::optional<int> bit_threshold;
  bool bits_only;
};

struct FloatConvolutionParameters {
  Window window;
  Span<float> weights;  // [output][row][column][input]
  Span<float> bias;
};

struct QuantizeParameters {
  float offset, multiplier;
  int qmax;
};

struct PackBitsParameters {
  int threshold;
};

struct MaxPoolParameters {
  Window window;
};

struct UpsampleParameters {
  int factor;
};

// Resizes the second input to the size of the first.
struct UpsampleToParameters {};
struct ConcatenateParameters {};
struct CoordinatesParameters {};
struct ColumnMeanParameters {};

struct StandardizeParameters {
  double epsilon;
};

struct GroupNormParameters {
  int groups;
  double epsilon;
  Span<float> gain, shift;
};

struct ActivationParameters {
  bool is_swish;  // Otherwise ReLU.
};

struct LstmParameters {
  Span<float> weights;  // [direction][gate][unit][previous unit]
};

struct AttentionParameters {
  int step_count;
  Span<float> scorer, embedding, combine, combine_bias, gru, gru_bias, output, output_bias;
};

using InstructionParameters =
    std::variant<ConvolutionParameters, FloatConvolutionParameters, IntegerAddParameters,
                 FloatAddParameters, QuantizeParameters, PackBitsParameters, MaxPoolParameters,
                 UpsampleParameters, UpsampleToParameters, ConcatenateParameters,
                 CoordinatesParameters, ColumnMeanParameters, StandardizeParameters,
                 GroupNormParameters, ActivationParameters, LstmParameters, AttentionParameters>;

struct Instruction {
  std::string_view kind;    // For error messages.
  std::vector<int> inputs;  // Tensor indices. Tensor 0 is the program's input.
  InstructionParameters parameters;
};

struct ProgramDefinition {
  TensorType input_type;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // Tensor indices.
};

// Parses the result of Python's `encode_instructions`. `bytecode` must be aligned to 8 bytes, and
// must outlive the result, whose arrays point into it.
ProgramDefinition parse_program(std::string_view bytecode);

}  // namespace abc
