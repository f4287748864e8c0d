// The packed functions that a TVM artifact's Relax functions call. They are linked into its
// library.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <map>
#include <thread>

#include "executor/program.h"
#include "geometry/bezier_align.h"
#include "kernels/dispatch.h"
#ifdef ABC_TVM_USES_CUDA
#include "cuda/network.h"
#endif

namespace abc {
namespace {

namespace ffi = tvm::ffi;

std::mutex mutex;
std::shared_ptr<ThreadPool> shared_pool;

void set_thread_count(int thread_count) {
  std::lock_guard<std::mutex> lock(mutex);
  shared_pool = std::make_shared<ThreadPool>(thread_count);
}

std::shared_ptr<ThreadPool> get_pool() {
  std::lock_guard<std::mutex> lock(mutex);
  const int core_count = std::clamp(int(std::thread::hardware_concurrency()), 1, 8);
  return shared_pool ? shared_pool : shared_pool = std::make_shared<ThreadPool>(core_count);
}

// Returns the address of item `index` of `batch`. Relax has checked its data type and rank.
template <typename T = uint8_t>
T* get_item(ffi::TensorView batch, int64_t index = 0) {
  require(batch.IsContiguous() && batch.device().device_type == kDLCPU,
          "expected a contiguous CPU tensor, got a {} one on DLPack device type {}",
          batch.IsContiguous() ? "contiguous" : "strided", int(batch.device().device_type));
  const int64_t item_bytes =
      batch.numel() / std::max<int64_t>(batch.size(0), 1) * batch.dtype().bits / 8;
  return reinterpret_cast<T*>(static_cast<uint8_t*>(batch.data_ptr()) + batch.byte_offset() +
                              index * item_bytes);
}

Size get_size(ffi::TensorView batch) { return {int(batch.size(1)), int(batch.size(2))}; }

// Returns the object that is cached under `key`. The first call constructs it from `get_target()`
// and the parsed `bytecode`, which packs the weights for this machine.
template <typename T, typename Function>
T& get_cached(int64_t key, ffi::TensorView bytecode, Function get_target) {
  // Never destroyed: at exit, the CUDA runtime may already be unloaded.
  static auto& cache = *new std::map<int64_t, std::unique_ptr<T>>;
  std::lock_guard<std::mutex> lock(mutex);
  std::unique_ptr<T>& entry = cache[key];
  if (!entry) {
    entry = std::make_unique<T>(
        get_target(), parse_program({get_item<char>(bytecode), size_t(bytecode.numel())}));
  }
  return *entry;
}

// The arguments are the program's cache key, its bytecode, the input batch, and the outputs.
void run_program(ffi::PackedArgs arguments) {
  auto get_tensor = [&](int index) { return arguments[index].cast<ffi::TensorView>(); };
  const int64_t key = arguments[0].cast<int64_t>();
#ifdef ABC_TVM_USES_CUDA
  cuda::Network& network = get_cached<cuda::Network>(key, get_tensor(1), cuda::open_gpu);
  const Program& program = network.get_program();
#else
  const Program& program = get_cached<Program>(
      key, get_tensor(1), []() -> const Kernel& { return *list_supported_kernels()[0]; });
#endif
  const ffi::TensorView input = get_tensor(2);
  const std::vector<Size> sizes = program.infer_sizes(get_size(input));
  std::vector<BatchItem> batch;
  for (int64_t i = 0; i < input.size(0); ++i) {
    BatchItem& item = batch.emplace_back(make_batch_item(sizes[0], get_item(input, i)));
    for (int tensor : program.get_outputs()) {
      const ffi::TensorView output = get_tensor(3 + int(item.outputs.size()));
      require(get_size(output) == sizes[tensor], "expected an output of size {}, got {}",
              sizes[tensor], get_size(output));
      item.outputs.push_back(get_item(output, i));
    }
  }
#ifdef ABC_TVM_USES_CUDA
  std::lock_guard<std::mutex> lock(mutex);
  network.run(batch);
#else
  program.run(batch, *get_pool());
#endif
}

// Calls `align(image, outline, crop size, crop)` for each outline, in parallel.
template <typename T, typename Function>
void sample_crops(ffi::TensorView source, ffi::TensorView outlines, ffi::TensorView crops,
                  Function align) {
  const auto [height, width] = get_size(source);
  const int channels = int(source.size(3)), order = int(outlines.size(1)) / 2 - 1;
  require(source.numel() > 0 && crops.numel() > 0,
          "expected a nonempty source and crops, got {} and {} values", source.numel(),
          crops.numel());
  const ImageView<T> image{
      get_item<T>(source), height, width, channels, std::ptrdiff_t(width) * channels, channels, 1};
  get_pool()->for_each(int(outlines.size(0)), [&](int i) {
    align(image, Outline{get_item<double>(outlines, i), order}, get_size(crops),
          get_item<float>(crops, i));
  });
}

void align_image_tensor(ffi::TensorView source, ffi::TensorView outlines,
                        ffi::TensorView channel_weights, ffi::TensorView crops) {
  const float* first_weight = get_item<float>(channel_weights);
  const std::vector<float> weights(first_weight, first_weight + channel_weights.numel());
  sample_crops<uint8_t>(source, outlines, crops,
                        [&](auto image, Outline outline, Size size, float* out) {
                          align_pyramid(image, outline, size.height, size.width, weights, out);
                        });
}

void align_feature_tensor(ffi::TensorView source, ffi::TensorView outlines, ffi::TensorView crops) {
  sample_crops<float>(source, outlines, crops,
                      [](auto image, Outline outline, Size size, float* out) {
                        align_features(image, outline, size.height, size.width, 1, 1, true, out);
                      });
}

}  // namespace
}  // namespace abc

// The runtime looks up abc_edge_set_threads in stored artifacts, so that name is fixed.
TVM_FFI_DLL_EXPORT_TYPED_FUNC(abc_edge_set_threads, abc::set_thread_count)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(abc_edge_align_image, abc::align_image_tensor)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(abc_edge_align_features, abc::align_feature_tensor)

extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_abc_edge_run(void*, const TVMFFIAny* arguments,
                                                         int32_t count, TVMFFIAny*) {
  TVM_FFI_SAFE_CALL_BEGIN();
  abc::run_program({reinterpret_cast<const tvm::ffi::AnyView*>(arguments), count});
  TVM_FFI_SAFE_CALL_END();
}
