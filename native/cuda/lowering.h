// Lowers a program's instructions to kernel launches, and uploads their weights.
#pragma once

#include "cuda/device.h"
#include "executor/program.h"

namespace abc::cuda {

// The tensors of a batch, as the kernels address them.
struct DeviceBatch {
  const TensorView* view_table;  // On the device: [tensor][batch item]
  std::vector<Size> max_sizes;   // For each tensor, over all batch items.
  int batch_size;

  const TensorView* get_views(int tensor) const { return view_table + size_t(tensor) * batch_size; }
};

using LaunchFactory = std::function<Launch(const DeviceBatch&)>;

struct Layer {
  int output;  // The tensor index.
  LaunchFactory make_launch;
};

// Returns one layer per instruction, and appends their device memory to `weights`. `program` must
// have been built from `definition`, which validates it. Throws std::runtime_error for an
// instruction without a CUDA kernel.
std::vector<Layer> lower_program(const ProgramDefinition& definition, const Program& program,
                                 Device& device, std::vector<DeviceBuffer>& weights);

// Returns the number of blocks for a kernel with one thread per element.
int count_blocks(Size size, int elements_per_pixel);
// `size` is the maximum size of `destinations`, which are upsampled by `factor`.
Launch make_copy_launch(const TensorView* sources, const TensorView* destinations, Size size,
                        int pixel_bytes, int batch_size, int factor = 1);

}  // namespace abc::cuda
