#include "geometry/bezier_align.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "geometry/curves.h"
#include "utils/require.h"
#include "utils/multiversion.h"

namespace abc {
namespace {

constexpr int kMaxLevel = 11;  // Up to this level, column sums are exact in float32.
constexpr int kMaxAdaptiveSamples = 1024;

double compute_distance(Point a, Point b) { return std::abs(a - b); }

// Also maps NaN to 0, so that no coordinate can become an index outside the image.
template <typename T>
T clamp_to(T value, T last) {
  value = value > 0 ? value : 0;
  return value < last ? value : last;
}

void add_masked_sample(const ImageView<float>& image, Point p, float weight, float* out) {
  if (!(p.real() >= -1 && p.real() <= image.width && p.imag() >= -1 && p.imag() <= image.height))
    return;
  const double x = clamp_to<double>(p.real(), image.width - 1);
  const double y = clamp_to<double>(p.imag(), image.height - 1);
  const int x0 = int(x), y0 = int(y);
  const float fx = float(x - x0), fy = float(y - y0);
  const std::ptrdiff_t right = x0 + 1 < image.width ? image.pixel_stride : 0;
  const std::ptrdiff_t row_step = y0 + 1 < image.height ? image.row_stride : 0;
  for (int c = 0; c < image.channels; ++c) {
    const float* at =
        image.data + y0 * image.row_stride + x0 * image.pixel_stride + c * image.channel_stride;
    const float upper = at[0] + fx * (at[right] - at[0]);
    const float lower = at[row_step] + fx * (at[row_step + right] - at[row_step]);
    out[c] += weight * (upper + fy * (lower - upper));
  }
}

int select_pyramid_level(Outline outline, int height, int width) {
  double top_length = 0, bottom_length = 0, max_height = 0;
  Column previous = evaluate_column(outline, 0);
  for (int i = 0; i <= 8; ++i) {
    const Column column = evaluate_column(outline, i / 8.0);
    top_length += compute_distance(column.top, previous.top);
    bottom_length += compute_distance(column.bottom, previous.bottom);
    max_height = std::max(max_height, compute_distance(column.top, column.bottom));
    previous = column;
  }
  const double cell = std::max(std::max(top_length, bottom_length) / width, max_height / height);
  int level = 0;
  while (level < kMaxLevel && cell > (2 << level)) ++level;
  return level;
}

// Four consecutive channels. Lanes past a pixel's last channel are computed and discarded.
using ChannelVector = float __attribute__((vector_size(16)));
constexpr int kVectorChannels = 4;

ABC_ALWAYS_INLINE inline ChannelVector load_channels(const float* source) {
  ChannelVector vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

// Adds `count` pixels from `in` to `sums`, as their weighted sum in one channel.
ABC_ALWAYS_INLINE inline void add_gray_row(const ImageView<uint8_t>& image,
                                           const uint8_t* __restrict in, int count,
                                           const float* weights, float* __restrict sums) {
  const std::ptrdiff_t pixel = image.pixel_stride, channel = image.channel_stride;
  if (image.channels == 3) {
    const float w0 = weights[0], w1 = weights[1], w2 = weights[2];
    auto accumulate = [&](std::ptrdiff_t pixel_step,
                          std::ptrdiff_t channel_step) ABC_ALWAYS_INLINE {
      for (int x = 0; x < count; ++x) {
        sums[x] += w0 * in[x * pixel_step] + w1 * in[x * pixel_step + channel_step] +
                   w2 * in[x * pixel_step + 2 * channel_step];
      }
    };
    // Constant strides allow the compiler to vectorize the loop.
    return pixel == 3 && channel == 1 ? accumulate(3, 1) : accumulate(pixel, channel);
  }
  for (int c = 0; c < image.channels; ++c) {
    const float weight = weights[c];
    for (int x = 0; x < count; ++x) sums[x] += weight * in[x * pixel + c * channel];
  }
}

// Adds `count` pixels from `in` to `sums`, with interleaved channels.
ABC_ALWAYS_INLINE inline void add_interleaved_row(const ImageView<uint8_t>& image,
                                                  const uint8_t* __restrict in, size_t count,
                                                  float* __restrict sums) {
  const int channels = image.channels;
  if (image.pixel_stride == channels && (image.channel_stride == 1 || channels == 1)) {
    for (size_t i = 0; i < count * channels; ++i) sums[i] += in[i];
    return;
  }
  for (int c = 0; c < channels; ++c) {
    const uint8_t* source = in + c * image.channel_stride;
    for (size_t x = 0; x < count; ++x, source += image.pixel_stride) {
      sums[x * channels + c] += *source;
    }
  }
}

// Returns the region of one pyramid level that `grid` covers, as (rows, columns, channels). The
// full pyramid is never built. Padding follows it, because samples in the last row or column read
// one pixel further, with weight 0.
ABC_MULTIVERSION std::vector<float> compute_patch(const ImageView<uint8_t>& image,
                                                  const PyramidGrid& grid,
                                                  const std::vector<float>& channel_weights) {
  const int level = grid.level, first = grid.left << level;
  const size_t channels = count_crop_channels(image.channels, channel_weights);
  const int count =
      int(std::min<int64_t>(image.width, int64_t(grid.left + grid.width) << level)) - first;
  std::vector<float> patch((size_t(grid.width) * (grid.height + 1) + 1) * channels +
                           kVectorChannels);
  std::vector<float> sums(level > 0 ? count * channels + kVectorChannels : 0);
  for (int row = 0; row < grid.height; ++row) {
    const int y0 = (grid.top + row) << level, y1 = std::min(image.height, y0 + (1 << level));
    float* out = patch.data() + size_t(row) * grid.width * channels;
    std::fill(sums.begin(), sums.end(), 0.f);
    for (int y = y0; y < y1; ++y) {
      const uint8_t* in = image.data + y * image.row_stride + first * image.pixel_stride;
      if (channel_weights.empty()) {
        add_interleaved_row(image, in, count, level > 0 ? sums.data() : out);
      } else {
        add_gray_row(image, in, count, channel_weights.data(), level > 0 ? sums.data() : out);
      }
    }
    for (int column = 0; level > 0 && column < grid.width; ++column) {
      const int x0 = column << level, x1 = std::min(count, x0 + (1 << level));
      for (size_t c = 0; c < channels; c += kVectorChannels) {
        ChannelVector total{};
        for (int x = x0; x < x1; ++x) total += load_channels(&sums[x * channels + c]);
        total /= float((x1 - x0) * (y1 - y0));
        // The next pixel overwrites the unused lanes.
        std::memcpy(out + column * channels + c, &total, sizeof total);
      }
    }
  }
  return patch;
}

// The coordinates of one row of samples. It is a structure of arrays, so that loops are vectorized.
struct SampleRow {
  std::vector<int> offsets;  // Of the upper left pixel of each sample, in pixels of the patch.
  std::vector<float> x_fractions, y_fractions;

  explicit SampleRow(int count) : offsets(count), x_fractions(count), y_fractions(count) {}

  ABC_ALWAYS_INLINE void locate_samples(const PyramidGrid& grid, int row, int row_count) {
    const int count = int(offsets.size()), patch_width = grid.width;
    const float* __restrict x0 = grid.columns.data(), * __restrict y0 = x0 + count;
    const float* __restrict dx = y0 + count, * __restrict dy = dx + count;
    float* __restrict fx = x_fractions.data(), * __restrict fy = y_fractions.data();
    int* __restrict offset = offsets.data();
    const float right_edge = float(grid.width - 1), bottom_edge = float(grid.height - 1);
    const float v = (row + 0.5f) / float(row_count);
    for (int j = 0; j < count; ++j) {
      const float x =
          clamp_to(x0[j] + (v * dx[j] + kSubpixelRounder - kSubpixelRounder), right_edge);
      const float y =
          clamp_to(y0[j] + (v * dy[j] + kSubpixelRounder - kSubpixelRounder), bottom_edge);
      offset[j] = int(y) * patch_width + int(x);
      fx[j] = x - float(int(x));
      fy[j] = y - float(int(y));
    }
  }
};

// Vectorized across the samples of a row.
ABC_MULTIVERSION void sample_one_channel(const PyramidGrid& grid, const float* patch, int height,
                                         int width, float* out) {
  const int columns = 2 * width;
  SampleRow samples(columns);
  const int* __restrict offsets = samples.offsets.data();
  const float *fx = samples.x_fractions.data(), *fy = samples.y_fractions.data();
  std::vector<float> scratch(size_t(5) * columns);
  float* __restrict above = scratch.data(), * __restrict below = above + 2 * columns;
  float* __restrict sums = below + 2 * columns;
  const float *upper = patch, *lower = upper + grid.width;
  for (int i = 0; i < height; ++i, out += width) {
    std::fill_n(sums, columns, 0.f);
    for (int half = 0; half < 2; ++half) {
      samples.locate_samples(grid, 2 * i + half, 2 * height);
      // The gather cannot be vectorized, so it has a loop of its own.
      for (int j = 0; j < columns; ++j) {
        std::memcpy(above + 2 * j, upper + offsets[j], 2 * sizeof(float));
        std::memcpy(below + 2 * j, lower + offsets[j], 2 * sizeof(float));
      }
      for (int j = 0; j < columns; ++j) {
        const float left = above[2 * j] + fy[j] * (below[2 * j] - above[2 * j]);
        const float right = above[2 * j + 1] + fy[j] * (below[2 * j + 1] - above[2 * j + 1]);
        sums[j] += left + fx[j] * (right - left);
      }
    }
    for (int j = 0; j < width; ++j) out[j] = 0.25f * (sums[2 * j] + sums[2 * j + 1]);
  }
}

// Vectorized across the channels of a sample, with the order of operations of `sample_one_channel`.
ABC_MULTIVERSION void sample_interleaved_channels(const PyramidGrid& grid, const float* patch,
                                                  size_t channels, int height, int width,
                                                  float* out) {
  SampleRow upper(2 * width), lower(2 * width);
  const size_t row_stride = grid.width * channels;
  std::vector<float> crop_row(width * channels + kVectorChannels);
  for (int i = 0; i < height; ++i) {
    upper.locate_samples(grid, 2 * i, 2 * height);
    lower.locate_samples(grid, 2 * i + 1, 2 * height);
    // The last group of channels is first, because its unused lanes overwrite the next pixel.
    for (int c = int(channels - 1) / kVectorChannels * kVectorChannels; c >= 0;
         c -= kVectorChannels) {
      auto interpolate = [&](const SampleRow& samples, int j) ABC_ALWAYS_INLINE {
        const float* pixel = patch + samples.offsets[j] * channels + c;
        auto interpolate_column = [&](const float* top) ABC_ALWAYS_INLINE {
          const ChannelVector above = load_channels(top);
          return above + samples.y_fractions[j] * (load_channels(top + row_stride) - above);
        };
        const ChannelVector left = interpolate_column(pixel);
        return left + samples.x_fractions[j] * (interpolate_column(pixel + channels) - left);
      };
      float* __restrict destination = crop_row.data() + c;
      for (int j = 0; j < 2 * width; j += 2, destination += channels) {
        const ChannelVector mean =
            0.25f * ((interpolate(upper, j) + interpolate(lower, j)) +
                     (interpolate(upper, j + 1) + interpolate(lower, j + 1)));
        std::memcpy(destination, &mean, sizeof mean);
      }
    }
    out = std::copy_n(crop_row.data(), width * channels, out);
  }
}

}  // namespace

void align_features(const ImageView<float>& image, Outline outline, int height, int width,
                    double scale, int sampling_ratio, bool aligned, float* out) {
  const Column first = evaluate_column(outline, 0, scale),
               last = evaluate_column(outline, 1, scale);
  const double min_extent = aligned ? 0 : 1, shift = aligned ? 0.5 : 0;
  const double cell_width = std::max({min_extent, std::abs(first.top.real() - last.top.real()),
                                      std::abs(first.bottom.real() - last.bottom.real())}) /
                            width;
  const double cell_height = std::max({min_extent, std::abs(first.top.imag() - last.top.imag()),
                                       std::abs(first.bottom.imag() - last.bottom.imag())}) /
                             height;
  auto count_samples = [&](double cell) {
    return sampling_ratio > 0 ? sampling_ratio
                              : int(clamp_to<double>(std::ceil(cell), kMaxAdaptiveSamples));
  };
  const int nx = count_samples(cell_width), ny = count_samples(cell_height);
  std::fill(out, out + size_t(height) * width * image.channels, 0.f);
  for (int j = 0; j < width; ++j) {
    const Column column = evaluate_column(outline, double(j) / width, scale);
    for (int i = 0; i < height; ++i) {
      const Point center = column.at(double(i) / height);
      for (int b = 0; b < ny; ++b) {
        for (int a = 0; a < nx; ++a) {
          const Point p{center.real() - shift + ((a + 0.5) / nx - 0.5) * cell_width,
                        center.imag() - shift + ((b + 0.5) / ny - 0.5) * cell_height};
          add_masked_sample(image, p, 1.f / float(nx * ny),
                            out + (size_t(i) * width + j) * image.channels);
        }
      }
    }
  }
}

ABC_MULTIVERSION PyramidGrid compute_pyramid_grid(int image_height, int image_width,
                                                  Outline outline, int height, int width) {
  const int level = select_pyramid_level(outline, height, width), columns = 2 * width;
  const double last_x = (image_width - 1) >> level, last_y = (image_height - 1) >> level;
  std::vector<Column> grid(columns);
  auto round_to_subpixel = [](double value) {
    return std::rint(value * kSubpixelsPerPixel) / kSubpixelsPerPixel - 0.5;
  };
  Point low{last_x, last_y}, high{0, 0};
  for (int j = 0; j < columns; ++j) {
    grid[j] = evaluate_column(outline, (j + 0.5) / columns, 1.0 / (1 << level));
    for (Point* p : {&grid[j].top, &grid[j].bottom}) {
      *p = {round_to_subpixel(p->real()), round_to_subpixel(p->imag())};
      const Point clamped{clamp_to(p->real(), last_x), clamp_to(p->imag(), last_y)};
      low = {std::min(low.real(), clamped.real()), std::min(low.imag(), clamped.imag())};
      high = {std::max(high.real(), clamped.real()), std::max(high.imag(), clamped.imag())};
    }
  }
  const int left = int(low.real()), top = int(low.imag());
  std::vector<float> coordinates(size_t(4) * columns);
  for (int j = 0; j < columns; ++j) {
    coordinates[j] = float(grid[j].top.real() - left);
    coordinates[columns + j] = float(grid[j].top.imag() - top);
    coordinates[2 * columns + j] = float(grid[j].bottom.real() - grid[j].top.real());
    coordinates[3 * columns + j] = float(grid[j].bottom.imag() - grid[j].top.imag());
  }
  return {level,
          left,
          top,
          int(std::ceil(high.real())) - left + 1,
          int(std::ceil(high.imag())) - top + 1,
          std::move(coordinates)};
}

void align_pyramid(const ImageView<uint8_t>& image, Outline outline, int height, int width,
                   const std::vector<float>& channel_weights, float* out) {
  const PyramidGrid grid = compute_pyramid_grid(image.height, image.width, outline, height, width);
  require(int64_t(grid.width) * grid.height < INT32_MAX,
          "an outline covers too many pixels: {} x {}, and the limit is 2^31", grid.width,
          grid.height);
  const std::vector<float> patch = compute_patch(image, grid, channel_weights);
  const int channels = count_crop_channels(image.channels, channel_weights);
  if (channels == 1) return sample_one_channel(grid, patch.data(), height, width, out);
  sample_interleaved_channels(grid, patch.data(), channels, height, width, out);
}

}  // namespace abc
