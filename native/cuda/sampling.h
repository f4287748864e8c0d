// The kernels that convert or sample an image, and the one that selects the detector's candidates.
#pragma once

#include "geometry/bezier_align.h"
#include "cuda/thread_block.h"

namespace abc::cuda {

// Bilinear resizing in OpenCV's fixed-point arithmetic, so that the detector's input matches the
// CPU's.
struct Resize {
  TensorView source, target;
  Size size;  // The rest of the target is padding.
  int channel_order[3], padding_value;

  struct Taps {
    int first, second, weight;  // `weight` is that of the second tap, in units of 1/2048.
  };

  ABC_DEVICE static Taps compute_taps(int index, int source_length, int target_length) {
    const float center = float((index + 0.5) * (1 / (double(target_length) / source_length)) - 0.5),
                below = floorf(center);
    return {max_int(int(below), 0), min_int(int(below) + 1, source_length - 1),
            int(rintf((center - below) * 2048))};
  }

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(target.size, 1, [&](int y, int x, int) {
      const bool is_inside = y < size.height && x < size.width;
      const Taps y_taps = compute_taps(y, source.size.height, size.height),
                 x_taps = compute_taps(x, source.size.width, size.width);
      ABC_UNROLL
      for (int c = 0; c < 3; ++c) {
        auto interpolate_row = [&](int source_y, int weight) {
          const int weighted_sum =
              at(source, source_y, x_taps.first)[channel_order[c]] * (2048 - x_taps.weight) +
              at(source, source_y, x_taps.second)[channel_order[c]] * x_taps.weight;
          return weight * (weighted_sum >> 4) >> 16;
        };
        at(target, y, x)[c] =
            uint8_t(is_inside ? (interpolate_row(y_taps.first, 2048 - y_taps.weight) +
                                 interpolate_row(y_taps.second, y_taps.weight) + 2) >>
                                    2
                              : padding_value);
      }
    });
  }
};

// Counterclockwise.
struct Rotate {
  TensorView source, target;
  int quarter_turns;  // 1, 2 or 3.

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(target.size, 3, [&](int y, int x, int c) {
      const int last_y = source.size.height - 1, last_x = source.size.width - 1;
      const uint8_t* pixel = quarter_turns == 1   ? at(source, x, last_x - y)
                             : quarter_turns == 2 ? at(source, last_y - y, last_x - x)
                                                  : at(source, last_y - x, y);
      at(target, y, x)[c] = pixel[c];
    });
  }
};

// NV12 to BGR, by ITU-R BT.601 with limited range. The coefficients have 20 fractional bits, as
// OpenCV's do, so that the image equals the CPU's.
struct ConvertNv12 {
  TensorView source, target;  // `source` has 1 byte per pixel, and its chroma rows follow.

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(target.size, 1, [&](int y, int x, int) {
      const uint8_t* chroma = at(source, target.size.height + y / 2, x & ~1);
      const int luma = 1220542 * max_int(*at(source, y, x) - 16, 0) + (1 << 19);
      const int u = chroma[0] - 128, v = chroma[1] - 128;
      const int sums[3] = {luma + 2116026 * u, luma - 409993 * u - 852492 * v, luma + 1673527 * v};
      ABC_UNROLL
      for (int c = 0; c < 3; ++c) at(target, y, x)[c] = min_int(max_int(sums[c], 0) >> 20, 255);
    });
  }
};

// See `PyramidGrid`.
struct CropGrid {
  TensorView image;
  int level, left, top;
  Size patch;
  const float* columns;
};

// `align_pyramid` with the CPU's order of operations, so that the crops are bit-identical.
struct BezierAlign {
  const CropGrid* grids;
  const TensorView* outputs;
  int channels;  // 3, or 1 for the sum with `channel_weights`.
  float channel_weights[3];

  ABC_DEVICE float compute_texel(const CropGrid& grid, int row, int column, int c) const {
    const int side = 1 << grid.level;
    const int y0 = (grid.top + min_int(row, grid.patch.height - 1)) * side;
    const int x0 = (grid.left + min_int(column, grid.patch.width - 1)) * side;
    const int y1 = min_int(y0 + side, grid.image.size.height),
              x1 = min_int(x0 + side, grid.image.size.width);
    float total = 0;
    for (int x = x0; x < x1; ++x) {
      float sum = 0;
      for (int y = y0; y < y1; ++y) {
        const uint8_t* pixel = at(grid.image, y, x);
        sum += channels == 3 ? pixel[c]
                             : channel_weights[0] * pixel[0] + channel_weights[1] * pixel[1] +
                                   channel_weights[2] * pixel[2];
      }
      total += sum;
    }
    return total / float((x1 - x0) * (y1 - y0));
  }

  ABC_DEVICE float sample(const CropGrid& grid, Size size, int i, int j, int c) const {
    const int count = 2 * size.width;
    const float v = (i + 0.5f) / float(2 * size.height), *column = grid.columns + j;
    auto compute_coordinate = [&](const float* top, int side) {
      return fminf(fmaxf(*top + (v * top[2 * count] + kSubpixelRounder - kSubpixelRounder), 0),
                   float(side - 1));
    };
    const float x = compute_coordinate(column, grid.patch.width),
                y = compute_coordinate(column + count, grid.patch.height);
    auto interpolate_column = [&](int texel_x) {
      const float above = compute_texel(grid, int(y), texel_x, c);
      return above + (y - float(int(y))) * (compute_texel(grid, int(y) + 1, texel_x, c) - above);
    };
    const float left = interpolate_column(int(x));
    return left + (x - float(int(x))) * (interpolate_column(int(x) + 1) - left);
  }

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    const TensorView out = outputs[block.item];
    block.for_each_element(out.size, channels, [&](int y, int x, int c) {
      const CropGrid& grid = grids[block.item];
      float total = 0;
      for (int j = 2 * x; j < 2 * x + 2; ++j) {
        float pair = 0;
        for (int i = 2 * y; i < 2 * y + 2; ++i) pair += sample(grid, out.size, i, j, c);
        total += pair;
      }
      at<float>(out, y, x)[c] = 0.25f * total;
    });
  }
};

// Appends a row (input index, y, x, channels...) for each cell whose logit reaches `min_logit`.
struct SelectCandidates {
  const TensorView* score_maps;
  const int* input_indices;  // Of each batch item.
  int channels;
  float min_logit;
  int* count;
  float* rows;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(score_maps[block.item].size, 1, [&](int y, int x, int) {
      const float* cell = at<float>(score_maps[block.item], y, x);
      if (!(cell[0] >= min_logit)) return;
      float* row = rows + size_t(increment_atomically(count)) * (3 + channels);
      row[0] = float(input_indices[block.item]);
      row[1] = float(y);
      row[2] = float(x);
      for (int c = 0; c < channels; ++c) row[3 + c] = cell[c];
    });
  }
};

}  // namespace abc::cuda
