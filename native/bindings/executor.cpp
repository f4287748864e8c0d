#include "bindings/batch.h"
#include "kernels/dispatch.h"

namespace abc::bindings {
namespace {

std::vector<py::array> run_batch(const Program& program, ThreadPool& pool,
                                 std::vector<BatchItem> batch) {
  return compute_outputs(program, std::move(batch),
                         [&](const auto& items) { program.run(items, pool); });
}

std::vector<py::array> run_on_arrays(const Program& program, ThreadPool& pool,
                                     const std::vector<py::array>& inputs) {
  return run_batch(program, pool, make_batch(program, inputs));
}

std::vector<double> time_instructions(const Program& program, ThreadPool& pool,
                                      const py::array& input) {
  std::vector<double> durations;
  std::vector<BatchItem> batch = make_batch(program, {input});
  batch[0].durations = &durations;
  run_batch(program, pool, std::move(batch));
  return durations;
}

std::vector<py::array> run_on_crops(const Program& program, ThreadPool& pool,
                                    const std::vector<StridedArray<uint8_t>>& images,
                                    const ContiguousArray<double>& outline_array, int height,
                                    const std::vector<int>& widths,
                                    const std::vector<float>& channel_weights) {
  const std::vector<Outline> outlines = list_outlines(outline_array);
  require_count("crop widths", widths.size(), outlines.size());
  require_count("images", images.size(), outlines.size());
  std::vector<BatchItem> batch;
  for (size_t i = 0; i < outlines.size(); ++i) {
    const ImageView<uint8_t> source = make_image_view(images[i]);
    require_crop_input(program, count_crop_channels(source.channels, channel_weights));
    auto sample_crop = [&, i, source](const TensorView& view) {
      align_pyramid(source, outlines[i], height, widths[i], channel_weights, view.at<float>(0));
    };
    batch.push_back({{height, widths[i]}, sample_crop, {}});
  }
  return run_batch(program, pool, std::move(batch));
}

}  // namespace

void bind_executor(py::module_& module) {
  module.def("list_kernels", [] {
    std::vector<std::string> names;
    for (const Kernel* kernel : list_supported_kernels()) names.push_back(kernel->name);
    return names;
  });
  py::class_<ThreadPool>(module, "ThreadPool").def(py::init<int>());
  py::class_<Program>(module, "Program")
      .def(py::init([](const std::string& kernel, const py::bytes& bytecode) {
        return std::make_unique<Program>(get_kernel(kernel),
                                         parse_program(std::string_view(bytecode)));
      }))
      .def("list_algorithms", &Program::list_algorithms)
      .def("run", run_on_arrays)
      .def("time_instructions", time_instructions)
      .def("run_on_crops", run_on_crops);
}

}  // namespace abc::bindings
