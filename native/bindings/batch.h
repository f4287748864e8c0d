// NumPy arrays as the inputs and outputs of a program.
#pragma once

#include "bindings/bindings.h"
#include "executor/program.h"

namespace abc::bindings {

inline py::dtype get_dtype(TensorType type) { return py::dtype(kDataTypeNames[int(type.dtype)]); }

inline std::vector<BatchItem> make_batch(const Program& program,
                                         const std::vector<py::array>& inputs) {
  const TensorType type = program.get_type(0);
  std::vector<BatchItem> batch;
  for (const py::array& input : inputs) {
    require(input.ndim() == 3 && input.shape(2) == type.channels &&
                input.dtype().equal(get_dtype(type)),
            "expected a {} input of shape (rows, columns, {}), got {} of shape {}",
            kDataTypeNames[int(type.dtype)], type.channels, Attribute{input, "dtype"},
            Attribute{input, "shape"});
    require(input.flags() & py::array::c_style, "expected a C-contiguous input, got the strides {}",
            Attribute{input, "strides"});
    require_range("the number of values in an input", input.size(), 1, (1 << 30) - 1);
    batch.push_back(make_batch_item({int(input.shape(0)), int(input.shape(1))}, input.data()));
  }
  return batch;
}

// Allocates the outputs of `batch`, and calls `run(batch)` without the GIL to fill them. Returns
// the outputs of the first item, then those of the second, and so on.
template <typename Function>
std::vector<py::array> compute_outputs(const Program& program, std::vector<BatchItem> batch,
                                       Function run) {
  std::vector<py::array> outputs;
  for (BatchItem& item : batch) {
    const std::vector<Size> sizes = program.infer_sizes(item.size);
    for (int tensor : program.get_outputs()) {
      const TensorType type = program.get_type(tensor);
      const std::vector<py::ssize_t> shape{sizes[tensor].height, sizes[tensor].width,
                                           type.channels};
      item.outputs.push_back(outputs.emplace_back(get_dtype(type), shape).mutable_data());
    }
  }
  call_without_gil([&] { run(batch); });
  return outputs;
}

}  // namespace abc::bindings
