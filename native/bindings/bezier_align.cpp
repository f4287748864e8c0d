#include "bindings/bindings.h"

namespace abc::bindings {
namespace {

constexpr int kMaxCropSide = 16384;

// Calls `align(outline, crop)` for each outline, without the GIL.
template <typename Function>
ContiguousArray<float> sample_crops(const ContiguousArray<double>& outline_array, int height,
                                    int width, int channels, Function align) {
  require_range("the crop height", height, 1, kMaxCropSide);
  require_range("the crop width", width, 1, kMaxCropSide);
  const std::vector<Outline> outlines = list_outlines(outline_array);
  ContiguousArray<float> crops({int(outlines.size()), height, width, channels});
  float* out = crops.mutable_data();
  call_without_gil([&] {
    for (size_t i = 0; i < outlines.size(); ++i) {
      align(outlines[i], out + i * height * width * channels);
    }
  });
  return crops;
}

ContiguousArray<float> align_feature_array(const StridedArray<float>& features,
                                           const ContiguousArray<double>& outlines, int height,
                                           int width, double scale, int sampling_ratio,
                                           bool aligned) {
  require_range("sampling_ratio", sampling_ratio, 0, 1024);
  const ImageView<float> view = make_image_view(features);
  return sample_crops(outlines, height, width, view.channels, [&](Outline outline, float* out) {
    align_features(view, outline, height, width, scale, sampling_ratio, aligned, out);
  });
}

ContiguousArray<float> align_image_array(const StridedArray<uint8_t>& image,
                                         const ContiguousArray<double>& outlines, int height,
                                         int width, const std::vector<float>& channel_weights) {
  const ImageView<uint8_t> view = make_image_view(image);
  const int channels = count_crop_channels(view.channels, channel_weights);
  return sample_crops(outlines, height, width, channels, [&](Outline outline, float* out) {
    align_pyramid(view, outline, height, width, channel_weights, out);
  });
}

}  // namespace

void bind_bezier_align(py::module_& module) {
  module.def("align_features", align_feature_array);
  module.def("align_pyramid", align_image_array);
}

}  // namespace abc::bindings
