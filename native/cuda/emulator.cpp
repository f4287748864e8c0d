// Runs the CUDA kernels on the CPU, to test them without a GPU. It is too slow for inference.
#include <utility>

#include "cuda/device.h"
#include "utils/aligned_buffer.h"

namespace abc::cuda {
namespace {

void run_grid(const Launch& launch) {
  AlignedBuffer buffer;
  float* shared = buffer.reserve<float>(kSharedFloats);
  for (int item = 0; item < launch.batch_size; ++item) {
    for (int index = 0; index < launch.block_count; ++index) {
      std::visit([&](const auto& kernel) { kernel(ThreadBlock{index, item, shared}); },
                 launch.kernel);
    }
  }
}

// Work runs only when the host waits for it, so that a missing wait gives wrong results.
struct EmulatedStream {
  std::shared_ptr<EmulatorCounts> counts;
  std::vector<std::function<void()>> queue = {};

  void synchronize() {
    ++counts->wait_count;
    for (const auto& work : std::exchange(queue, {})) work();
  }

  void enqueue_launches(const std::vector<Launch>& launches) {
    ++counts->launch_count;
    for (const Launch& launch : launches) {
      require(launch.block_count >= 1 && launch.batch_size >= 1 && launch.batch_size <= 65535,
              "invalid grid: {} blocks by {} batch items", launch.block_count, launch.batch_size);
      counts->block_count += int64_t(launch.block_count) * launch.batch_size;
      queue.push_back([launch] { run_grid(launch); });
    }
  }
};

class Emulator : public Device {
 public:
  explicit Emulator(std::shared_ptr<EmulatorCounts> counts)
      : stream_(std::make_shared<EmulatedStream>(EmulatedStream{std::move(counts)})) {}

  std::string get_name() const override { return "emulated"; }

  // A nonzero fill exposes reads of uninitialized memory.
  std::shared_ptr<uint8_t> allocate(size_t bytes, MemoryKind) override {
    auto buffer = std::make_shared<AlignedBuffer>();
    uint8_t* memory = buffer->reserve(bytes);
    std::memset(memory, 0xab, bytes);
    return {memory, [buffer, stream = stream_](uint8_t*) { stream->synchronize(); }};
  }

  void enqueue_copy(void* destination, const void* source, size_t bytes) override {
    stream_->counts->copied_bytes += bytes;
    stream_->queue.push_back([=] { std::memcpy(destination, source, bytes); });
  }

  void launch(const Launch& launch) override { stream_->enqueue_launches({launch}); }

  CudaGraph capture_graph(const std::vector<Launch>& launches) override {
    return [launches, this] { stream_->enqueue_launches(launches); };
  }

  void enqueue_wait(uintptr_t) override {}
  void synchronize_all_streams() override { stream_->synchronize(); }

 private:
  void synchronize_stream() override { stream_->synchronize(); }

  std::shared_ptr<EmulatedStream> stream_;
};

}  // namespace

std::shared_ptr<Device> open_emulator(std::shared_ptr<EmulatorCounts> counts) {
  return std::make_shared<Emulator>(std::move(counts));
}

}  // namespace abc::cuda
