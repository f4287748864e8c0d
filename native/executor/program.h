// A compiled network. It runs on inputs of any size, in arenas that are reused between calls.
#pragma once

#include <functional>
#include <mutex>

#include "executor/operation.h"

namespace abc {

// One image or crop of a batch.
struct BatchItem {
  Size size;
  std::function<void(const TensorView&)> write_input;
  std::vector<void*> outputs;  // A contiguous buffer for each output of the program.
  // If set, receives the seconds spent on the input and then on each instruction.
  std::vector<double>* durations = nullptr;
};

// Returns an item, without outputs, that copies its input from the contiguous buffer `input`.
BatchItem make_batch_item(Size size, const void* input);

// The location of each tensor in the arena of one batch item.
struct MemoryPlan {
  std::vector<TensorView> views;  // With null origins.
  std::vector<size_t> offsets;    // Of each origin, in bytes.
  size_t arena_bytes = 0;

  std::vector<TensorView> bind_views(uint8_t* arena) const;
};

class Program {
 public:
  // Validates `definition`, and copies its weights.
  Program(const Kernel& kernel, const ProgramDefinition& definition);

  TensorType get_type(int tensor) const;
  int get_border(int tensor) const { return tensors_.at(tensor).border; }
  const std::vector<int>& get_outputs() const { return outputs_; }
  // The tensor that each instruction writes. An additional bit output has the preceding index.
  std::vector<int> list_instruction_outputs() const;
  // The algorithm of each instruction.
  std::vector<const char*> list_algorithms() const;

  // Returns the size of every tensor.
  std::vector<Size> infer_sizes(Size input) const;
  MemoryPlan plan_memory(const std::vector<Size>& sizes) const;

  // Small items run concurrently, one per thread. A large item distributes each instruction over
  // the threads. This function is thread-safe.
  void run(const std::vector<BatchItem>& batch, ThreadPool& pool) const;

 private:
  struct Tensor {
    TensorType type;
    OperationPtr
        producer;  // Null for the input, and for the bit output of the next tensor's producer.
    std::vector<int> inputs;
    int border = 0, last_use = 0;
  };

  void add_instruction(const Instruction& instruction);
  void run_item(const BatchItem& item, ThreadPool& pool,
                std::vector<AlignedBuffer>& free_arenas) const;

  const Kernel& kernel_;
  std::vector<Tensor> tensors_;
  std::vector<int> outputs_;
  mutable std::mutex mutex_;
  // Separate free lists bound the number of large arenas by the number of concurrent large items.
  mutable std::vector<AlignedBuffer> large_arenas_, small_arenas_;
};

// Checks that `program` can take crops of BezierAlign with `channels`.
inline void require_crop_input(const Program& program, int channels) {
  const TensorType type = program.get_type(0);
  require(type.dtype == DataType::kFloat && type.channels == channels,
          "expected a program whose input is float32 with {} channels, got {}", channels, type);
}

}  // namespace abc
