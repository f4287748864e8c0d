#include "executor/program.h"

#include <chrono>
#include <cstring>

namespace abc {
namespace {

// Kernels read up to this many bytes past the end of a tensor, and discard them.
constexpr size_t kTailBytes = 64;
constexpr size_t kMaxArenaBytes = size_t(4) << 30;
constexpr int kMaxSide = 1 << 16, kMaxPixels = 1 << 28;
// The item sizes from which multithreading is possible, and from which it is always used.
constexpr int64_t kMinMultithreadedPixels = 1 << 15, kMaxSingleThreadedPixels = 1 << 17;
// From this size, multithreading also applies to an item that has two thirds of a batch's pixels.
constexpr int64_t kMinDominantPixels = 1 << 13;

using Clock = std::chrono::steady_clock;

int64_t count_pixels(Size size) { return int64_t(size.height) * size.width; }

void clear_border(const TensorView& view, int border) {
  const int height = view.size.height;
  for (int y = -border; border > 0 && y < height + border; ++y) {
    if (y < 0 || y >= height) {
      std::memset(view.at(y, -border), 0, view.row_bytes);
    } else {
      for (int x : {-border, view.size.width}) {
        std::memset(view.at(y, x), 0, border * view.pixel_bytes);
      }
    }
  }
}

void copy_output(const TensorView& view, void* destination, ThreadPool& pool) {
  const size_t row_bytes = view.size.width * view.pixel_bytes;
  for_each_row(view, pool, [&](int y) {
    std::memcpy(static_cast<uint8_t*>(destination) + y * row_bytes, view.at(y), row_bytes);
  });
}

}  // namespace

BatchItem make_batch_item(Size size, const void* input) {
  auto copy_input = [source = static_cast<const uint8_t*>(input)](const TensorView& view) {
    const size_t row_bytes = view.size.width * view.pixel_bytes;
    for (int y = 0; y < view.size.height; ++y) {
      std::memcpy(view.at(y), source + y * row_bytes, row_bytes);
    }
  };
  return {size, copy_input, {}};
}

std::vector<TensorView> MemoryPlan::bind_views(uint8_t* arena) const {
  std::vector<TensorView> bound_views = views;
  for (size_t i = 0; i < views.size(); ++i) bound_views[i].origin = arena + offsets[i];
  return bound_views;
}

Program::Program(const Kernel& kernel, const ProgramDefinition& definition)
    : kernel_(kernel), outputs_(definition.outputs) {
  require_range("the input channel count", definition.input_type.channels, 1, kMaxChannels);
  tensors_.push_back({definition.input_type, nullptr, {}});
  for (const Instruction& instruction : definition.instructions) add_instruction(instruction);
  require(!outputs_.empty(), "expected at least one output tensor, got 0");
  for (int tensor : outputs_) {
    require(get_type(tensor).dtype != DataType::kBits,
            "tensor {} holds packed bits, and cannot be an output", tensor);
  }
}

void Program::add_instruction(const Instruction& instruction) {
  InputTypes input_types;
  for (int input : instruction.inputs) input_types.push_back(get_type(input));
  OperationPtr operation =
      std::visit([&](const auto& parameters) { return make_operation(parameters, input_types); },
                 instruction.parameters);
  const TensorType type = operation->output_type;
  if (operation->has_bit_output()) {
    tensors_.push_back(
        {{DataType::kBits, type.channels, 1}, nullptr, {}, 0, int(tensors_.size()) + 1});
  }
  const int index = int(tensors_.size());
  for (int input : instruction.inputs) tensors_[input].last_use = index;
  int& border = tensors_[instruction.inputs[0]].border;
  border = std::max(border, operation->padding);
  tensors_.push_back({type, std::move(operation), instruction.inputs, 0, index});
}

TensorType Program::get_type(int tensor) const {
  require_range("a tensor index", tensor, 0, int(tensors_.size()) - 1);
  return tensors_[tensor].type;
}

std::vector<int> Program::list_instruction_outputs() const {
  std::vector<int> indices;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].producer) indices.push_back(int(i));
  }
  return indices;
}

std::vector<const char*> Program::list_algorithms() const {
  std::vector<const char*> algorithms;
  for (int tensor : list_instruction_outputs()) {
    algorithms.push_back(tensors_[tensor].producer->get_algorithm());
  }
  return algorithms;
}

std::vector<Size> Program::infer_sizes(Size input) const {
  std::vector<Size> sizes;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    // A bit output has the size of the tensor after it.
    const Tensor& tensor = tensors_[i + (i > 0 && !tensors_[i].producer)];
    const Size size = i == 0 ? input : tensor.producer->infer_output_size(sizes[tensor.inputs[0]]);
    require(size.height >= 1 && size.width >= 1, "tensor {} is empty: its size is {}", i, size);
    require(size.height <= kMaxSide && size.width <= kMaxSide && count_pixels(size) <= kMaxPixels,
            "tensor {} is too large: its size is {}, and the limits are {} per side and {} pixels",
            i, size, kMaxSide, kMaxPixels);
    if (tensor.inputs.size() > 1 && !tensor.producer->resizes_second_input()) {
      require(sizes[tensor.inputs[1]] == size,
              "expected a second input of size {} for tensor {}, got {}", size, i,
              sizes[tensor.inputs[1]]);
    }
    sizes.push_back(size);
  }
  return sizes;
}

// First-fit allocation: each tensor takes the lowest gap between the tensors that are still live.
MemoryPlan Program::plan_memory(const std::vector<Size>& sizes) const {
  struct Allocation {
    size_t begin, end;
    int last_use;
  };
  std::vector<Allocation> live;
  MemoryPlan plan;
  for (int i = 0; i < int(tensors_.size()); ++i) {
    const size_t border = tensors_[i].border, pixel_bytes = tensors_[i].type.get_pixel_bytes();
    const size_t row_bytes = (sizes[i].width + 2 * border) * pixel_bytes;
    const size_t bytes =
        ((sizes[i].height + 2 * border) * row_bytes + 2 * kTailBytes - 1) / kTailBytes * kTailBytes;
    auto is_dead = [&](const Allocation& allocation) { return allocation.last_use < i; };
    live.erase(std::remove_if(live.begin(), live.end(), is_dead), live.end());
    size_t begin = 0;
    auto next = live.begin();
    for (; next != live.end() && begin + bytes > next->begin; ++next) begin = next->end;
    live.insert(next, {begin, begin + bytes, tensors_[i].last_use});
    plan.arena_bytes = std::max(plan.arena_bytes, begin + bytes);
    plan.offsets.push_back(begin + border * (row_bytes + pixel_bytes));
    plan.views.push_back(
        {nullptr, sizes[i], std::ptrdiff_t(row_bytes), std::ptrdiff_t(pixel_bytes)});
  }
  require(plan.arena_bytes <= kMaxArenaBytes,
          "the model needs {} MB for an input of size {}, which is over 4 GB",
          plan.arena_bytes >> 20, sizes[0]);
  return plan;
}

void Program::run_item(const BatchItem& item, ThreadPool& pool,
                       std::vector<AlignedBuffer>& free_arenas) const {
  AlignedBuffer arena;
  if (std::lock_guard<std::mutex> lock(mutex_); !free_arenas.empty()) {
    arena = std::move(free_arenas.back());
    free_arenas.pop_back();
  }
  const MemoryPlan plan = plan_memory(infer_sizes(item.size));
  const std::vector<TensorView> views = plan.bind_views(arena.reserve(plan.arena_bytes));
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = tensors_[i];
    const auto start_time = item.durations ? Clock::now() : Clock::time_point();
    clear_border(views[i], tensor.border);
    if (i == 0) {
      item.write_input(views[0]);
    } else if (tensor.producer) {
      tensor.producer->run({kernel_,
                            pool,
                            {views[tensor.inputs.front()], views[tensor.inputs.back()]},
                            views[i],
                            views[i - 1]});
    }
    if (item.durations && (i == 0 || tensor.producer)) {
      item.durations->push_back(std::chrono::duration<double>(Clock::now() - start_time).count());
    }
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      if (outputs_[slot] == int(i)) copy_output(views[i], item.outputs.at(slot), pool);
    }
  }
  std::lock_guard<std::mutex> lock(mutex_);
  free_arenas.push_back(std::move(arena));
}

void Program::run(const std::vector<BatchItem>& batch, ThreadPool& pool) const {
  int64_t total_pixels = 0;
  for (const BatchItem& item : batch) total_pixels += count_pixels(item.size);
  std::vector<const BatchItem*> large_items, small_items;
  for (const BatchItem& item : batch) {
    const int64_t pixel_count = count_pixels(item.size);
    const bool is_bottleneck =
        (pixel_count * pool.get_thread_count() > total_pixels &&
         pixel_count >= kMinMultithreadedPixels) ||
        (3 * pixel_count >= 2 * total_pixels && pixel_count >= kMinDominantPixels);
    const bool is_large =
        batch.size() == 1 || is_bottleneck || pixel_count >= kMaxSingleThreadedPixels;
    (is_large ? large_items : small_items).push_back(&item);
  }
  // Longest-processing-time-first scheduling balances the threads.
  std::sort(small_items.begin(), small_items.end(), [](const BatchItem* a, const BatchItem* b) {
    return count_pixels(a->size) > count_pixels(b->size);
  });
  pool.run_concurrently(
      int(small_items.size()), [&](int i) { run_item(*small_items[i], pool, small_arenas_); },
      [&] {
        for (const BatchItem* item : large_items) run_item(*item, pool, large_arenas_);
      });
}

}  // namespace abc
