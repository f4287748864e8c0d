#include "bindings/bindings.h"
#include "training/winograd.h"

namespace abc::bindings {

#ifdef __x86_64__
namespace {

using FeatureMaps = ContiguousArray<float>;

training::ConvolutionShape get_convolution_shape(const FeatureMaps& input,
                                                 const FeatureMaps& output) {
  for (const FeatureMaps* maps : {&input, &output}) {
    require_shape(maps->ndim() == 4 && maps->size() > 0 && maps->shape(3) % 16 == 0, "feature maps",
                  *maps, "(batch, rows, columns, a multiple of 16 channels)");
  }
  require(std::equal(input.shape(), input.shape() + 3, output.shape()),
          "the input and output may differ only in channels, got the shapes {} and {}",
          Attribute{input, "shape"}, Attribute{output, "shape"});
  return {int(input.shape(0)), int(input.shape(1)), int(input.shape(2)), int(input.shape(3)),
          int(output.shape(3))};
}

void convolve_arrays(const FeatureMaps& input, const ContiguousArray<float>& weights,
                     FeatureMaps output) {
  const auto shape = get_convolution_shape(input, output);
  require_count("weights", weights.size(),
                size_t(9) * shape.input_channels * shape.output_channels);
  float* out = output.mutable_data();
  call_without_gil([&] { training::convolve(shape, input.data(), weights.data(), out); });
}

ContiguousArray<float> compute_gradient_array(const FeatureMaps& input,
                                              const FeatureMaps& output_gradient) {
  const auto shape = get_convolution_shape(input, output_gradient);
  ContiguousArray<float> gradient({3, 3, shape.input_channels, shape.output_channels});
  float* out = gradient.mutable_data();
  call_without_gil(
      [&] { training::compute_weight_gradient(shape, input.data(), output_gradient.data(), out); });
  return gradient;
}

}  // namespace
#endif

void bind_training([[maybe_unused]] py::module_& module) {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  module.def("winograd_convolve", convolve_arrays, py::arg(), py::arg(), py::arg().noconvert());
  module.def("compute_winograd_weight_gradient", compute_gradient_array);
#endif
}

}  // namespace abc::bindings
