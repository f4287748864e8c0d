// BezierAlign rectifies the region inside an outline. docs/reference/model-format.md defines both
// variants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "geometry/outline.h"
#include "utils/require.h"

namespace abc {

// Strides are in elements, and may be negative or zero.
template <typename T>
struct ImageView {
  const T* data;
  int height, width, channels;
  std::ptrdiff_t row_stride, pixel_stride, channel_stride;
};

// AdelaiDet's variant, for feature maps. Writes (height, width, channels) values to `out`.
void align_features(const ImageView<float>& image, Outline outline, int height, int width,
                    double scale, int sampling_ratio, bool aligned, float* out);

// Sample coordinates are multiples of 1/1024 pixel. These are exact in float32, so all backends
// agree on them.
constexpr double kSubpixelsPerPixel = 1024;
// Adding and then subtracting this constant rounds a float to such a multiple.
constexpr float kSubpixelRounder = 3 * (1 << 22) / kSubpixelsPerPixel;

// The sample coordinates of a crop, on the pyramid level that matches its scale.
struct PyramidGrid {
  int level, left, top, width, height;  // The bounding box of the samples, in pixels of `level`.
  // [4][2 * crop width]: the top edge's x and y within the box, and the x and y offsets to the
  // bottom edge.
  std::vector<float> columns;
};

PyramidGrid compute_pyramid_grid(int image_height, int image_width, Outline outline, int height,
                                 int width);

// Checks the number of `channel_weights`, and returns the channel count of a crop.
inline int count_crop_channels(int image_channels, const std::vector<float>& channel_weights) {
  if (channel_weights.empty()) return image_channels;
  require_count("channel weights", channel_weights.size(), image_channels);
  return 1;
}

// The antialiased variant: averages 2x2 samples per output pixel from the matching pyramid level.
// With `channel_weights`, the output is their weighted sum in one channel. If that is empty, it has
// the channels of `image`.
void align_pyramid(const ImageView<uint8_t>& image, Outline outline, int height, int width,
                   const std::vector<float>& channel_weights, float* out);

}  // namespace abc
