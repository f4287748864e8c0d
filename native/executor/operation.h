// An operation is the CPU implementation of an instruction, with its weights packed. Constructors
// validate their arguments, so that no program can access memory outside its tensors.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "executor/instructions.h"
#include "executor/thread_pool.h"
#include "kernels/kernel.h"
#include "utils/aligned_buffer.h"

namespace abc {

constexpr int kMaxChannels = 1 << 14;
constexpr int kMaxWindowValues = 1 << 16;

// Calls `process_row(y)` for each row of `view`, in parallel chunks of about 32 KiB.
template <typename Function>
void for_each_row(const TensorView& view, ThreadPool& pool, Function process_row) {
  const int row_count = view.size.height;
  const int chunk_rows = int(std::max<std::ptrdiff_t>(32768 / view.row_bytes, 1));
  pool.for_each(divide_up(row_count, chunk_rows), [&](int task) {
    const int end = std::min(row_count, (task + 1) * chunk_rows);
    for (int y = task * chunk_rows; y < end; ++y) process_row(y);
  });
}

struct Context {
  const Kernel& kernel;
  ThreadPool& pool;
  TensorView inputs[2];
  TensorView output;
  TensorView bits;  // Valid if the operation `has_bit_output`.

  template <typename Function>
  void for_each_row(Function process_row) const {
    abc::for_each_row(output, pool, process_row);
  }
};

// Splits the `count` pixels from the row-major index `first` at row boundaries, and calls
// `process_segment(y, x, offset from first, length)` for each segment.
template <typename Function>
void for_each_segment(int width, int first, int count, Function process_segment) {
  for (int y = first / width, x = first % width, offset = 0; offset < count; ++y, x = 0) {
    const int length = std::min(count - offset, width - x);
    process_segment(y, x, offset, length);
    offset += length;
  }
}

// Calls `process_strip(first pixel, pixel count)` for each strip of the output, in parallel.
// `cost_per_pixel` is in multiply-adds, and determines the number of strips in a task.
template <typename Function>
void for_each_strip(const Context& context, int64_t cost_per_pixel, Function process_strip) {
  constexpr int64_t kMinTaskCost = 1 << 20;
  const int pixel_count = context.output.size.height * context.output.size.width;
  const int task_pixels = kStripPixels * int(1 + kMinTaskCost / (cost_per_pixel * kStripPixels));
  context.pool.for_each(divide_up(pixel_count, task_pixels), [&](int task) {
    const int end = std::min(pixel_count, (task + 1) * task_pixels);
    for (int first = task * task_pixels; first < end; first += kStripPixels) {
      process_strip(first, std::min(kStripPixels, end - first));
    }
  });
}

class Operation {
 public:
  explicit Operation(TensorType output_type, int padding = 0)
      : output_type(output_type), padding(padding) {
    require_range("the output channel count", output_type.channels, 1, kMaxChannels);
  }
  virtual ~Operation() = default;
  virtual Size infer_output_size(Size input) const { return input; }
  // If false, a second input must have the size of the output.
  virtual bool resizes_second_input() const { return false; }
  // Whether it also writes its output as packed bits, to the preceding tensor.
  virtual bool has_bit_output() const { return false; }
  // "winograd", "binary" or "direct".
  virtual const char* get_algorithm() const { return "direct"; }
  virtual void run(const Context& context) const = 0;

  const TensorType output_type;
  const int padding;  // The zero border that its first input needs, in pixels.
};

using OperationPtr = std::unique_ptr<Operation>;
// One entry for each input of an instruction. The parser has checked their number.
using InputTypes = std::vector<TensorType>;

// Checks that `input` is float32, and returns the float32 type with `channels`. Float tensors never
// have a border, so they are contiguous.
inline TensorType infer_float_type(TensorType input, int channels) {
  require(input.dtype == DataType::kFloat, "expected a float32 input, got {}", input);
  return {DataType::kFloat, channels};
}

inline void require_quantized(const char* consumer, TensorType input) {
  require(input.is_quantized(), "expected uint8 with qmax up to 127 for {}, got {}", consumer,
          input);
}

OperationPtr make_operation(const ConvolutionParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const FloatConvolutionParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const IntegerAddParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const FloatAddParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const QuantizeParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const PackBitsParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const MaxPoolParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const UpsampleParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const UpsampleToParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const ConcatenateParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const CoordinatesParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const ColumnMeanParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const StandardizeParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const GroupNormParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const ActivationParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const LstmParameters& parameters, const InputTypes& inputs);
OperationPtr make_operation(const AttentionParameters& parameters, const InputTypes& inputs);

// Returns null if the Winograd algorithm does not apply to this convolution.
OperationPtr try_make_winograd(const ConvolutionParameters& parameters, const InputTypes& inputs);
OperationPtr make_float_max_pool(TensorType input, Window window);

}  // namespace abc
