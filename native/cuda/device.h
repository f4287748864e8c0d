// Device memory and one stream, on a GPU or in the host emulator.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "cuda/convolution.h"
#include "cuda/layers.h"
#include "cuda/sampling.h"

namespace abc::cuda {

using KernelCall =
    std::variant<Convolve<OperandType::kNibbles, 1>, Convolve<OperandType::kNibbles, 2>,
                 Convolve<OperandType::kNibbles, 3>, Convolve<OperandType::kBits, 1>,
                 Convolve<OperandType::kBits, 2>, Convolve<OperandType::kBits, 3>,
                 Convolve<OperandType::kBytes, 1>, Convolve<OperandType::kBytes, 2>,
                 Convolve<OperandType::kBytes, 3>, Convolve<OperandType::kBytes, 1, false>,
                 ClearBorder, Copy<uint8_t>, Copy<uint32_t>, Quantize<uint8_t>, Quantize<float>,
                 PackBits, MaxPool<uint8_t>, MaxPool<uint32_t>, Add<int8_t>, Add<float>, Linear,
                 Standardize, Lstm, Resize, Rotate, ConvertNv12, BezierAlign, SelectCandidates>;

struct Launch {
  KernelCall kernel;
  int block_count, batch_size;
};

// Calling it replays a captured sequence of launches.
using CudaGraph = std::function<void()>;

// Pinned memory is host memory that kernels and asynchronous copies can access.
enum class MemoryKind { kDevice, kPinned };

class Device;

// Memory that never shrinks. The content is lost when it grows.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(MemoryKind kind = MemoryKind::kDevice) : kind_(kind) {}
  size_t get_capacity() const { return capacity_; }
  uint8_t* reserve(Device& device, size_t bytes);
  template <typename T>
  T* upload(Device& device, const std::vector<T>& values);

 private:
  MemoryKind kind_;
  std::shared_ptr<uint8_t> memory_;
  size_t capacity_ = 0;
};

// Work is enqueued on one stream. Throws std::runtime_error on failure. Not thread-safe.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string get_name() const = 0;
  // Freeing the result waits for the device.
  virtual std::shared_ptr<uint8_t> allocate(size_t bytes, MemoryKind kind) = 0;
  // Host memory must stay valid, and unchanged, until `synchronize`.
  virtual void enqueue_copy(void* destination, const void* source, size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  // Captures `launches` without running them.
  virtual CudaGraph capture_graph(const std::vector<Launch>& launches) = 0;
  // Orders later work after the work now in the caller's `stream`, without blocking the host.
  virtual void enqueue_wait(uintptr_t stream) = 0;
  // Blocks until the work in all streams of the device is complete.
  virtual void synchronize_all_streams() = 0;

  // Blocks until the enqueued work is complete.
  void synchronize() {
    synchronize_stream();
    staged_bytes_ = 0;
  }

  // `source` may be modified as soon as this returns. It is staged in pinned memory, because the
  // driver may wait for the stream before it copies pageable memory.
  void upload(void* destination, const void* source, size_t bytes) {
    constexpr size_t kMinStagedBytes = 4 << 20, kMaxStagedBytes = 64 << 20;
    if (!bytes) return;
    if (const size_t total = staged_bytes_ + bytes; total > staging_.get_capacity()) {
      synchronize();
      staging_.reserve(*this,
                       std::max(bytes, std::clamp(2 * total, kMinStagedBytes, kMaxStagedBytes)));
    }
    uint8_t* staged = staging_.reserve(*this, 0) + staged_bytes_;
    staged_bytes_ += bytes;
    enqueue_copy(destination, std::memcpy(staged, source, bytes), bytes);
  }

 private:
  virtual void synchronize_stream() = 0;

  DeviceBuffer staging_{MemoryKind::kPinned};
  size_t staged_bytes_ = 0;
};

inline uint8_t* DeviceBuffer::reserve(Device& device, size_t bytes) {
  if (bytes > capacity_) {
    // Geometric growth limits the number of reallocations, each of which waits for the device.
    const size_t capacity = std::max(bytes, capacity_ + capacity_ / 2);
    capacity_ = 0;
    memory_.reset();
    memory_ = device.allocate(capacity, kind_);
    capacity_ = capacity;
  }
  return memory_.get();
}

template <typename T>
T* DeviceBuffer::upload(Device& device, const std::vector<T>& values) {
  uint8_t* destination = reserve(device, values.size() * sizeof(T));
  device.upload(destination, values.data(), values.size() * sizeof(T));
  return reinterpret_cast<T*>(destination);
}

// What an emulated device has been asked to do. A graph counts as one launch.
struct EmulatorCounts {
  int wait_count = 0, launch_count = 0;
  int64_t block_count = 0, copied_bytes = 0;
};

std::shared_ptr<Device> open_gpu();
std::shared_ptr<Device> open_emulator(std::shared_ptr<EmulatorCounts> counts);

}  // namespace abc::cuda
