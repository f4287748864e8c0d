#include <cuda_runtime.h>

#include "cuda/device.h"

namespace abc::cuda {
namespace {

void check_status(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <typename Kernel>
__global__ void __launch_bounds__(kBlockThreads) run_kernel(const __grid_constant__ Kernel kernel) {
  constexpr bool kUsesSharedMemory =
      std::is_same_v<Kernel, Lstm> || std::is_same_v<Kernel, Standardize>;
  __shared__ __align__(8) float shared[kUsesSharedMemory ? kSharedFloats : 2];
  kernel(ThreadBlock{int(blockIdx.x), int(blockIdx.y), shared});
}

class Gpu : public Device {
 public:
  Gpu() {
    check_status(cudaGetDeviceProperties(&properties_, 0));
    if (properties_.major < 8) {
      throw std::runtime_error(get_name() + " has compute capability " +
                               describe(properties_.major) + "." + describe(properties_.minor) +
                               ", and 8.0 (Ampere) is required");
    }
    check_status(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check_status(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
  }
  ~Gpu() override {
    cudaStreamSynchronize(stream_);
    cudaEventDestroy(event_);
    cudaStreamDestroy(stream_);
  }

  std::string get_name() const override { return properties_.name; }

  // With unified addressing, kernels use the host's pointer to pinned memory.
  std::shared_ptr<uint8_t> allocate(size_t bytes, MemoryKind kind) override {
    const bool is_pinned = kind == MemoryKind::kPinned;
    uint8_t* memory = nullptr;
    check_status(is_pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped)
                           : cudaMalloc(&memory, bytes));
    return {memory, [is_pinned](uint8_t* pointer) {
              cudaDeviceSynchronize();
              is_pinned ? cudaFreeHost(pointer) : cudaFree(pointer);
            }};
  }

  void enqueue_copy(void* destination, const void* source, size_t bytes) override {
    check_status(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream_));
  }

  void launch(const Launch& launch) override { check_status(enqueue(launch)); }

  CudaGraph capture_graph(const std::vector<Launch>& launches) override {
    check_status(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
    cudaError_t status = cudaSuccess;
    for (const Launch& entry : launches) status = status == cudaSuccess ? enqueue(entry) : status;
    cudaGraph_t graph = nullptr;
    const cudaError_t capture_status = cudaStreamEndCapture(stream_, &graph);
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> owner(graph, cudaGraphDestroy);
    check_status(status);
    check_status(capture_status);
    cudaGraphExec_t executable = nullptr;
    check_status(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    const std::shared_ptr<CUgraphExec_st> shared_executable(executable, cudaGraphExecDestroy);
    return [shared_executable, this] {
      check_status(cudaGraphLaunch(shared_executable.get(), stream_));
    };
  }

  // The CUDA array interface's values 1 and 2 equal cudaStreamLegacy and cudaStreamPerThread.
  void enqueue_wait(uintptr_t stream) override {
    check_status(cudaEventRecord(event_, reinterpret_cast<cudaStream_t>(stream)));
    check_status(cudaStreamWaitEvent(stream_, event_));
  }

  void synchronize_all_streams() override { check_status(cudaDeviceSynchronize()); }

 private:
  void synchronize_stream() override { check_status(cudaStreamSynchronize(stream_)); }

  struct Launcher {
    dim3 grid;
    cudaStream_t stream;
    template <typename Kernel>
    void operator()(const Kernel& kernel) const {
      run_kernel<<<grid, kBlockThreads, 0, stream>>>(kernel);
    }
  };

  cudaError_t enqueue(const Launch& launch) {
    std::visit(Launcher{dim3(launch.block_count, launch.batch_size), stream_}, launch.kernel);
    return cudaGetLastError();
  }

  cudaDeviceProp properties_;
  cudaStream_t stream_;
  cudaEvent_t event_;
};

}  // namespace

std::shared_ptr<Device> open_gpu() { return std::make_shared<Gpu>(); }

}  // namespace abc::cuda
