// The input and output transforms of executor/winograd.cpp.
#pragma once

#include "kernels/vector_loops.h"

namespace abc {
namespace {

template <typename Vector>
__attribute__((always_inline)) inline void transform_activations(const uint8_t* in,
                                                                 std::ptrdiff_t row_bytes,
                                                                 size_t channels,
                                                                 uint8_t zero_point, uint8_t* out,
                                                                 size_t point_bytes) {
  Vector rows[4][4];
#pragma GCC unroll 4
  for (int x = 0; x < 4; ++x) {
    auto load_element = [&](int y) { return load<Vector>(in + y * row_bytes + x * channels); };
    rows[0][x] = load_element(0) - load_element(2);
    rows[1][x] = load_element(1) + load_element(2);
    rows[2][x] = load_element(2) - load_element(1);
    rows[3][x] = load_element(1) - load_element(3);
  }
#pragma GCC unroll 4
  for (int y = 0; y < 4; ++y, out += 4 * point_bytes) {
    const Vector* d = rows[y];
    const Vector shifted = d[1] + zero_point;
    store(out, d[0] - d[2] + zero_point);
    store(out + point_bytes, (y == 1 ? d[1] : shifted) + d[2]);
    store(out + 2 * point_bytes, d[2] - d[1] + zero_point);
    store(out + 3 * point_bytes, shifted - d[3]);
  }
}

void transform_winograd_input(const uint8_t* corner, std::ptrdiff_t row_bytes, int channels,
                              int tile_count, int zero_point, uint8_t* out, size_t point_bytes) {
  using Narrow = uint8_t __attribute__((vector_size(kLanes < 8 ? 16 : kMinWinogradChannels)));
  constexpr int kWidth = sizeof(Bytes), kNarrowWidth = sizeof(Narrow);
  for (int tile = 0; tile < tile_count; ++tile, corner += 2 * channels, out += channels) {
    int c = 0;
    for (; kWidth > kNarrowWidth && c + kWidth <= channels; c += kWidth) {
      transform_activations<Bytes>(corner + c, row_bytes, channels, zero_point, out + c,
                                   point_bytes);
    }
    for (; c < channels; c += kNarrowWidth) {
      // The last vector may overlap the one before it.
      c = c + kNarrowWidth < channels ? c : channels - kNarrowWidth;
      transform_activations<Narrow>(corner + c, row_bytes, channels, zero_point, out + c,
                                    point_bytes);
    }
  }
}

// A WinogradMultiplier that runs a direct convolution for each point.
template <StripFunction ConvolveInt8, StripFunction ConvolveLowBit = ConvolveInt8>
void multiply_each_point(const Strip& points, const int* max_int16_quads, size_t point_sums) {
  Strip strip = points;
  strip.row_count = 1;
  for (int point = 0; point < kWinogradPoints; ++point) {
    strip.max_int16_quads = max_int16_quads[point];
    (strip.max_int16_quads >= kMinInt16Quads ? ConvolveLowBit : ConvolveInt8)(strip);
    strip.window_offset += strip.row_bytes;
    strip.weights += strip.quad_count * kBlockChannels * kQuadBytes;
    strip.sums += point_sums;
  }
}

// m[1] + m[2] is even, apart from a constant that the zero point adds and `corrections` remove.
inline void transform_output_1d(const Ints (&m)[4], Ints& first, Ints& second) {
  const Ints half = (m[1] + m[2]) >> 1;
  first = m[0] + half;
  second = half - m[2] - m[3];
}

void transform_winograd_output(const WinogradProducts& arguments) {
  const auto [products, point_sums, tile_count, channels, corrections, sums, padded_channels,
              row_sums] = arguments;
  for (int c = 0; c < channels; c += kLanes) {
    Ints correction[4];
    for (int i = 0; i < 4; ++i) correction[i] = load<Ints>(corrections + i * padded_channels + c);
    int32_t* out = sums + c;
    for (int tile = 0; tile < tile_count; ++tile) {
      Ints columns[2][4];
      const int32_t* in = products + tile * channels + c;
#pragma GCC unroll 4
      for (int y = 0; y < 4; ++y, in += 4 * point_sums) {
        // Without this barrier, GCC keeps a pointer for each point, and spills them.
        asm("" : "+r"(in));
        transform_output_1d({load<Ints>(in), load<Ints>(in + point_sums),
                             load<Ints>(in + 2 * point_sums), load<Ints>(in + 3 * point_sums)},
                            columns[0][y], columns[1][y]);
      }
#pragma GCC unroll 2
      for (int x = 0; x < 2; ++x, out += padded_channels) {
        Ints upper, lower;
        transform_output_1d(columns[x], upper, lower);
        store(out, upper + correction[x]);
        store(out + row_sums, lower + correction[2 + x]);
      }
    }
  }
}

}  // namespace
}  // namespace abc
