// A program on a device. Each layer processes a group of inputs in one launch, and the layers are
// replayed as a CUDA graph. The CPU executor infers the shapes and plans the memory.
#pragma once

#include <map>

#include "cuda/lowering.h"
#include "geometry/bezier_align.h"

namespace abc::cuda {

TensorView make_contiguous_view(const void* origin, Size size, size_t pixel_bytes);

// Each call waits for the device once, unless a buffer has to grow. Not thread-safe.
class Network {
 public:
  Network(std::shared_ptr<Device> device, const ProgramDefinition& definition);
  const Program& get_program() const { return program_; }

  // Inputs and outputs are in host memory. Each item's `write_input` receives a contiguous view.
  void run(const std::vector<BatchItem>& batch);
  // Runs on BGR `images` in device memory. Returns the rows of `SelectCandidates`, in any order.
  std::vector<float> detect_candidates(const std::vector<TensorView>& images, float min_logit);
  // Runs on the crop along each of `outlines`, in the BGR image at the same index of `images`,
  // which are in device memory. `batch` gives the size and the outputs of each crop.
  void run_on_crops(const std::vector<TensorView>& images, const std::vector<Outline>& outlines,
                    const std::vector<float>& channel_weights, const std::vector<BatchItem>& batch);

 private:
  // The indices of the inputs that share launches.
  using Group = std::vector<int>;

  // The view table has a row for each tensor, then one for the sources of the input, and then one
  // for the contiguous copy of each output.
  struct AllocatedBatch : DeviceBatch {
    std::vector<TensorView> host_view_table;
    size_t output_bytes;

    int get_source_row() const { return int(max_sizes.size()); }
    int get_output_row(size_t slot) const { return get_source_row() + 1 + int(slot); }
  };

  struct CachedGraph {
    CudaGraph launch;
    int64_t last_use;
  };

  size_t count_output_bytes(const std::vector<Size>& input_sizes) const;
  AllocatedBatch allocate_batch(const std::vector<Size>& input_sizes,
                                const std::vector<TensorView>& sources);
  std::vector<Launch> list_launches(const AllocatedBatch& allocated) const;
  void run_layers(const AllocatedBatch& allocated);
  AllocatedBatch run_on_views(const std::vector<TensorView>& sources);
  // Calls `run_group` for each group of `batch`, and then downloads all outputs.
  void run_and_download(const std::vector<BatchItem>& batch,
                        const std::function<AllocatedBatch(const Group&)>& run_group);

  std::shared_ptr<Device> device_;
  Program program_;
  std::vector<DeviceBuffer> weights_;
  std::vector<Layer> layers_;
  DeviceBuffer arena_, view_table_, inputs_, outputs_, crop_grids_, candidate_count_;
  DeviceBuffer results_{MemoryKind::kPinned};
  // By batch size, and maximum input height and width.
  std::map<std::tuple<int, int, int>, CachedGraph> graphs_;
  int64_t graph_launch_count_ = 0;
};

}  // namespace abc::cuda
