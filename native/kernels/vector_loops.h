// Loops that differ between instruction sets only in vector width. See make_kernel.h.
#pragma once

#include <cstring>

#include "kernels/kernel.h"
#include "utils/vector_math.h"

namespace abc {
namespace {

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using UnsignedInts = uint32_t __attribute__((vector_size(4 * kLanes)));
using Bytes = uint8_t __attribute__((vector_size(4 * kLanes)));

inline Ints load_widened(const int8_t* bytes);
inline void store_narrowed(Ints values, int8_t* bytes);  // Stores the low byte of each lane.
// Each lane of `a` and `b` holds two int16 values. Returns their dot product.
inline Ints multiply_pairs(Ints a, Ints b);

inline Ints multiply_pairs_generic(Ints a, Ints b) {
  auto extend_low = [](Ints x) { return Ints(UnsignedInts(x) << 16) >> 16; };
  return extend_low(a) * extend_low(b) + (a >> 16) * (b >> 16);
}

template <typename T>
inline T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <typename T>
inline void store(void* destination, T value) {
  std::memcpy(destination, &value, sizeof value);
}

inline Floats broadcast(float value) { return value - Floats{}; }
inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

// NaN is mapped to `qmin`.
template <typename T>
inline T clamp(T x, T qmin, T qmax) {
  x = x > qmin ? x : qmin;
  return x < qmax ? x : qmax;
}

template <typename T>
void quantize(const T* __restrict in, size_t count, float offset, float multiplier, float qmax,
              uint8_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const float x = clamp((float(in[i]) + offset) * multiplier, 0.f, qmax) + kRounder;
    out[i] = uint8_t(load<uint32_t>(&x));
  }
}

template <int VectorCount>
inline void add_product_columns(const float* vector, const float* matrix, int row_count,
                                int column_count, float* sums) {
  Floats accumulators[VectorCount];
#pragma GCC unroll 24
  for (int v = 0; v < VectorCount; ++v) accumulators[v] = load<Floats>(sums + v * kLanes);
  for (int row = 0; row < row_count; ++row, matrix += column_count) {
#pragma GCC unroll 24
    for (int v = 0; v < VectorCount; ++v) {
      accumulators[v] += vector[row] * load<Floats>(matrix + v * kLanes);
    }
  }
#pragma GCC unroll 24
  for (int v = 0; v < VectorCount; ++v) store(sums + v * kLanes, accumulators[v]);
}

void add_vector_product(const float* vector, const float* matrix, int row_count, int column_count,
                        float* sums) {
  // One accumulator per available register, so that the matrix is read in long contiguous spans.
  constexpr int kMaxVectors = kLanes == 16 ? 24 : 12;
  int c = 0;
  for (; c + kMaxVectors * kLanes <= column_count; c += kMaxVectors * kLanes) {
    add_product_columns<kMaxVectors>(vector, matrix + c, row_count, column_count, sums + c);
  }
  for (; c + 4 * kLanes <= column_count; c += 4 * kLanes) {
    add_product_columns<4>(vector, matrix + c, row_count, column_count, sums + c);
  }
  for (; c < column_count; c += kLanes) {
    add_product_columns<1>(vector, matrix + c, row_count, column_count, sums + c);
  }
}

void add_fixed_point_product(const int16_t* vector, const FixedPointMatrix& matrix,
                             bool is_reversed, float* sums) {
  constexpr int kVectors = kPanelColumns / kLanes;
  const int row_count = matrix.row_count;
  for (int i = 0; i < matrix.panel_count; ++i) {
    const size_t column = size_t(is_reversed ? matrix.panel_count - 1 - i : i) * kPanelColumns;
    const int16_t* weights = matrix.weights + column * row_count;
    Floats totals[kVectors] = {};
    for (int row = 0; row < row_count; row += kChunkRows, weights += kChunkRows * kPanelColumns) {
      const Ints first = Ints{} + load<int32_t>(vector + row),
                 second = Ints{} + load<int32_t>(vector + row + 2);
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) {
        const int16_t* pairs = weights + 2 * v * kLanes;
        totals[v] += to_floats(multiply_pairs(first, load<Ints>(pairs)) +
                               multiply_pairs(second, load<Ints>(pairs + 2 * kPanelColumns)));
      }
    }
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      const size_t c = column + v * kLanes;
      store(sums + c, load<Floats>(sums + c) + totals[v] * load<Floats>(matrix.scales + c));
    }
  }
}

void add_matrix_product(const float* windows, int pixel_count, int depth, const float* matrix,
                        int block_count, float* sums) {
  constexpr int kVectors = kBlockChannels / kLanes, kTilePixels = 12 / kVectors;
  const size_t column_count = size_t(block_count) * kBlockChannels;
  for (int block = 0; block < block_count; ++block, matrix += size_t(depth) * kBlockChannels) {
    for (int first = 0; first < pixel_count; first += kTilePixels) {
      const float* in = windows + size_t(first) * depth;
      float* out = sums + first * column_count + block * kBlockChannels;
      auto get_address = [&](int i) {
        return out + i / kVectors * column_count + i % kVectors * kLanes;
      };
      Floats accumulators[kTilePixels * kVectors];
#pragma GCC unroll 12
      for (int i = 0; i < kTilePixels * kVectors; ++i) {
        accumulators[i] = load<Floats>(get_address(i));
      }
      for (int d = 0; d < depth; ++d) {
#pragma GCC unroll 12
        for (int i = 0; i < kTilePixels * kVectors; ++i) {
          accumulators[i] +=
              in[size_t(i / kVectors) * depth + d] *
              load<Floats>(matrix + size_t(d) * kBlockChannels + i % kVectors * kLanes);
        }
      }
#pragma GCC unroll 12
      for (int i = 0; i < kTilePixels * kVectors; ++i) store(get_address(i), accumulators[i]);
    }
  }
}

// The error is below 1e-6.
inline Floats compute_sigmoid(Floats x) {
  return 1 / (1 + compute_exp<Floats, Ints>(-clamp(x, broadcast(-30), broadcast(30))));
}

void apply_sigmoid(float* values, int count) {
  for (int i = 0; i < count; i += kLanes) {
    store(values + i, compute_sigmoid(load<Floats>(values + i)));
  }
}

inline Floats compute_tanh(Floats x) { return 2 * compute_sigmoid(2 * x) - 1; }

void update_lstm_cell(const float* gates, int units, float* cell, float* hidden,
                      int16_t* quantized_hidden) {
  for (int u = 0; u < units; u += kLanes) {
    auto load_gate = [&](int index) { return load<Floats>(gates + index * units + u); };
    const Floats state = compute_sigmoid(load_gate(1)) * load<Floats>(cell + u) +
                         compute_sigmoid(load_gate(0)) * compute_tanh(load_gate(2));
    store(cell + u, state);
    store(hidden + u, compute_sigmoid(load_gate(3)) * compute_tanh(state));
  }
  for (int u = 0; u < units; ++u) {
    const float rounded = hidden[u] * INT16_MAX + kRounder;
    quantized_hidden[u] = int16_t(load<uint32_t>(&rounded));
  }
}

// The start of one tile's windows, weights and sums.
struct Tile {
  const uint8_t* const* windows;
  const int8_t* weights;
  int32_t* sums;
  size_t block_bytes;
  size_t sums_per_pixel;
};

// Runs `ConvolveTile` on each tile of the strip, for the channels from `block`. Their weights stay
// in cache.
template <int TilePixels, void (*ConvolveTile)(const Strip&, const Tile&)>
__attribute__((flatten, noinline)) void for_each_tile(const Strip strip, int block) {
  static_assert(kStripPixels % TilePixels == 0);
  const size_t block_bytes = strip.block_bytes;
  const size_t sums_per_pixel = strip.block_count * kBlockChannels;
  for (int pixel = 0; pixel < strip.pixel_count; pixel += TilePixels) {
    ConvolveTile(strip, Tile{strip.windows + pixel, strip.weights + block * block_bytes,
                             strip.sums + size_t(pixel) * sums_per_pixel + block * kBlockChannels,
                             block_bytes, sums_per_pixel});
  }
}

// For kernels whose tile is one block wide.
template <int TilePixels, void (*ConvolveTile)(const Strip&, const Tile&)>
void convolve_by_blocks(const Strip& strip) {
  for (int block = 0; block < strip.block_count; ++block) {
    for_each_tile<TilePixels, ConvolveTile>(strip, block);
  }
}

}  // namespace
}  // namespace abc
