#include "training/winograd.h"

#include <immintrin.h>

#include <cstddef>
#include <cstdlib>

namespace abc::training {
namespace {

using Vector = __m256;
using std::size_t;
constexpr int kPoints = 36;

// One-dimensional transforms. `transform_2d` applies one to the columns and then to the rows.
struct InputTransform {  // B transposed
  static constexpr int kInputSize = 6, kOutputSize = 6;
  static void apply(const Vector* d, Vector* r) {
    const Vector a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = 2 * (d[3] - d[1]);
    r[0] = 4 * d[0] - 5 * d[2] + d[4], r[1] = a + b, r[2] = a - b;
    r[3] = c + e, r[4] = c - e, r[5] = 4 * d[1] - 5 * d[3] + d[5];
  }
};
struct OutputTransform {  // A transposed
  static constexpr int kInputSize = 6, kOutputSize = 4;
  static void apply(const Vector* m, Vector* r) {
    const Vector a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
    r[0] = m[0] + a + c, r[1] = b + 2 * d, r[2] = a + 4 * c, r[3] = b + 8 * d + m[5];
  }
};
struct OutputGradientTransform {  // A
  static constexpr int kInputSize = 4, kOutputSize = 6;
  static void apply(const Vector* g, Vector* r) {
    const Vector a = g[0] + g[2], b = g[1] + g[3], c = g[0] + 4 * g[2], d = 2 * g[1] + 8 * g[3];
    r[0] = g[0], r[1] = a + b, r[2] = a - b, r[3] = c + d, r[4] = c - d, r[5] = g[3];
  }
};
struct WeightTransform {  // G
  static constexpr int kInputSize = 3, kOutputSize = 6;
  static void apply(const Vector* w, Vector* r) {
    const Vector a = (w[0] + w[2]) * (-1.f / 6), b = w[1] * (1.f / 6);
    const Vector c = w[0] * (1.f / 24) + w[2] * (1.f / 6), d = w[1] * (1.f / 12);
    r[0] = w[0] * 0.25f, r[1] = a - b, r[2] = a + b, r[3] = c + d, r[4] = c - d, r[5] = w[2];
  }
};
struct WeightGradientTransform {  // G transposed
  static constexpr int kInputSize = 6, kOutputSize = 3;
  static void apply(const Vector* u, Vector* r) {
    const Vector a = (u[1] + u[2]) * (-1.f / 6), c = u[3] + u[4];
    r[0] = u[0] * 0.25f + a + c * (1.f / 24);
    r[1] = (u[2] - u[1]) * (1.f / 6) + (u[3] - u[4]) * (1.f / 12);
    r[2] = a + c * (1.f / 6) + u[5];
  }
};

template <typename Transform, typename Load, typename Store>
inline void transform_2d(Load load, Store store) {
  Vector intermediate[Transform::kOutputSize][Transform::kInputSize], in[6], out[6];
#pragma GCC unroll 6
  for (int x = 0; x < Transform::kInputSize; ++x) {
    for (int y = 0; y < Transform::kInputSize; ++y) in[y] = load(y, x);
    Transform::apply(in, out);
    for (int y = 0; y < Transform::kOutputSize; ++y) intermediate[y][x] = out[y];
  }
#pragma GCC unroll 6
  for (int y = 0; y < Transform::kOutputSize; ++y) {
    Transform::apply(intermediate[y], out);
    for (int x = 0; x < Transform::kOutputSize; ++x) store(y, x, out[x]);
  }
}

// One matrix for each of the 36 points, in panels of 16 columns. The padded stride between points
// avoids cache set conflicts.
struct PointMatrices {
  int rows;
  size_t stride;
  float* data;
  PointMatrices(int rows, int columns)
      : rows(rows),
        stride(size_t(rows) * columns + 16),
        data(static_cast<float*>(std::aligned_alloc(64, kPoints * stride * sizeof(float)))) {
    if (!data) std::abort();
  }
  PointMatrices(const PointMatrices&) = delete;
  ~PointMatrices() { std::free(data); }
  float* at(int point, int row, int column) const {
    return data + point * stride + (size_t(column / 16) * rows + row) * 16 + column % 16;
  }
};

// Adds to c (Rows x 16) the product of a (Rows x depth, any strides) and b (depth x 16).
template <int Rows>
inline void multiply_add(Vector (&c)[Rows][2], const float* a, int row_stride, int depth_stride,
                         const float* b, int depth) {
#pragma GCC unroll 4
  for (int k = 0; k < depth; ++k, a += depth_stride, b += 16) {
    const Vector left = _mm256_load_ps(b), right = _mm256_load_ps(b + 8);
    for (int r = 0; r < Rows; ++r) {
      const Vector value = _mm256_set1_ps(a[r * row_stride]);
      c[r][0] = _mm256_fmadd_ps(value, left, c[r][0]);
      c[r][1] = _mm256_fmadd_ps(value, right, c[r][1]);
    }
  }
}

template <int Rows>
inline void store_panel(const Vector (&c)[Rows][2], float* out, bool add) {
  for (int i = 0; i < 2 * Rows; ++i) {
    const Vector sum = c[i / 2][i % 2];
    _mm256_store_ps(out + 8 * i, add ? sum + _mm256_load_ps(out + 8 * i) : sum);
  }
}

struct Tile {
  int image, top, left;
};

struct Tiling {
  ConvolutionShape shape;
  int tiles_per_row = (shape.width + 3) / 4, tiles_per_column = (shape.height + 3) / 4;
  int count = shape.batch * tiles_per_row * tiles_per_column;

  Tile operator[](int i) const {
    return {i / (tiles_per_row * tiles_per_column), i / tiles_per_row % tiles_per_column * 4,
            i % tiles_per_row * 4};
  }
  bool contains(int y, int x) const {
    return unsigned(y) < unsigned(shape.height) && unsigned(x) < unsigned(shape.width);
  }
  size_t get_pixel_index(int image, int y, int x) const {
    return (size_t(image) * shape.height + y) * shape.width + x;
  }
};

// Transforms the tiles from `first` into the rows of `matrices`. Rows past the last tile are zero.
template <typename Transform>
void transform_tiles(const Tiling& tiling, int first, const float* map, int channels,
                     const PointMatrices& matrices) {
  constexpr int size = Transform::kInputSize, halo = (size - 4) / 2;
  alignas(32) static const float zeros[8] = {};
  for (int row = 0; row < matrices.rows; ++row) {
    const Tile tile = tiling[first + row];
    const float* pixels[size][size];
    int masks[size][size];
    for (int y = 0; y < size; ++y) {
      for (int x = 0; x < size; ++x) {
        const int map_y = tile.top + y - halo, map_x = tile.left + x - halo;
        const bool is_valid = first + row < tiling.count && tiling.contains(map_y, map_x);
        pixels[y][x] =
            is_valid ? map + tiling.get_pixel_index(tile.image, map_y, map_x) * channels : zeros;
        masks[y][x] = is_valid ? -1 : 0;
      }
    }
    for (int c = 0; c < channels; c += 8) {
      float* out = matrices.at(0, row, c);
      transform_2d<Transform>(
          [&](int y, int x) { return _mm256_loadu_ps(pixels[y][x] + (c & masks[y][x])); },
          [&](int y, int x, Vector v) { _mm256_store_ps(out + (6 * y + x) * matrices.stride, v); });
    }
  }
}

}  // namespace

void convolve(ConvolutionShape shape, const float* input, const float* weights, float* output) {
  constexpr int kTiles = 24;
  const int input_channels = shape.input_channels, output_channels = shape.output_channels;
  const Tiling tiling{shape};
  const PointMatrices filters(input_channels, output_channels), tiles(kTiles, input_channels),
      sums(kTiles, output_channels);
  for (int k = 0; k < output_channels; k += 8) {
    for (int c = 0; c < input_channels; ++c) {
      transform_2d<WeightTransform>(
          [&](int y, int x) {
            return _mm256_loadu_ps(weights +
                                   (size_t(3 * y + x) * input_channels + c) * output_channels + k);
          },
          [&](int y, int x, Vector v) { _mm256_store_ps(filters.at(6 * y + x, c, k), v); });
    }
  }
  for (int first = 0; first < tiling.count; first += kTiles) {
    transform_tiles<InputTransform>(tiling, first, input, input_channels, tiles);
    for (int point = 0; point < kPoints; ++point) {
      for (int k = 0; k < output_channels; k += 16) {
        for (int row = 0; row < kTiles; row += 6) {
          Vector c[6][2] = {};
          for (int channel = 0; channel < input_channels; channel += 16) {
            multiply_add(c, tiles.at(point, row, channel), 16, 1, filters.at(point, channel, k),
                         16);
          }
          store_panel(c, sums.at(point, row, k), false);
        }
      }
    }
    for (int row = 0; row < kTiles && first + row < tiling.count; ++row) {
      const Tile tile = tiling[first + row];
      for (int k = 0; k < output_channels; k += 8) {
        const float* in = sums.at(0, row, k);
        float* out =
            output + tiling.get_pixel_index(tile.image, tile.top, tile.left) * output_channels + k;
        transform_2d<OutputTransform>(
            [&](int y, int x) { return _mm256_load_ps(in + (6 * y + x) * sums.stride); },
            [&](int y, int x, Vector v) {
              if (tiling.contains(tile.top + y, tile.left + x)) {
                _mm256_storeu_ps(out + (size_t(y) * shape.width + x) * output_channels, v);
              }
            });
      }
    }
  }
}

void compute_weight_gradient(ConvolutionShape shape, const float* input,
                             const float* output_gradient, float* gradient) {
  constexpr int kTiles = 64;
  const int input_channels = shape.input_channels, output_channels = shape.output_channels;
  const Tiling tiling{shape};
  const PointMatrices sums(input_channels, output_channels), tiles(kTiles, input_channels),
      gradient_tiles(kTiles, output_channels);
  for (int first = 0; first < tiling.count; first += kTiles) {
    transform_tiles<InputTransform>(tiling, first, input, input_channels, tiles);
    transform_tiles<OutputGradientTransform>(tiling, first, output_gradient, output_channels,
                                             gradient_tiles);
    for (int point = 0; point < kPoints; ++point) {
      for (int k = 0; k < output_channels; k += 16) {
        auto add = [&](auto& c, int channel) {
          multiply_add(c, tiles.at(point, 0, channel), 1, 16, gradient_tiles.at(point, 0, k),
                       kTiles);
          store_panel(c, sums.at(point, channel, k), first > 0);
        };
        for (int channel = 0; channel < input_channels; channel += 16) {
          Vector first_sums[6][2] = {}, middle_sums[5][2] = {}, last_sums[5][2] = {};
          add(first_sums, channel), add(middle_sums, channel + 6), add(last_sums, channel + 11);
        }
      }
    }
  }
  for (int k = 0; k < output_channels; k += 8) {
    for (int c = 0; c < input_channels; ++c) {
      transform_2d<WeightGradientTransform>(
          [&](int y, int x) { return _mm256_load_ps(sums.at(6 * y + x, c, k)); },
          [&](int y, int x, Vector v) {
            _mm256_storeu_ps(
                gradient + (size_t(3 * y + x) * input_channels + c) * output_channels + k, v);
          });
    }
  }
}

}  // namespace abc::training
