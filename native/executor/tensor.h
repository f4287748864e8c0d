// Tensors have the layout (rows, columns, channels), and hold one image or crop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "utils/require.h"

namespace abc {

enum class DataType { kUint8, kInt8, kInt32, kFloat, kBits };

// NumPy's names, in the order of DataType.
inline const char* const kDataTypeNames[] = {"uint8", "int8", "int32", "float32", "bits"};

struct TensorType {
  DataType dtype;
  int channels;
  int qmax = 0;  // The maximum magnitude of a uint8 or int8 value.

  size_t get_pixel_bytes() const {
    if (dtype == DataType::kBits) return size_t(channels + 31) / 32 * 4;
    return size_t(channels) * (dtype == DataType::kUint8 || dtype == DataType::kInt8 ? 1 : 4);
  }
  // Whether it holds quantized activations, which are valid as both signed and unsigned bytes.
  bool is_quantized() const { return dtype == DataType::kUint8 && qmax <= 127; }
};

struct Size {
  int height, width;
  bool operator==(Size other) const { return height == other.height && width == other.width; }
};

inline std::string describe(TensorType type) {
  return std::string(kDataTypeNames[int(type.dtype)]) + " with " + describe(type.channels) +
         " channels and qmax " + describe(type.qmax);
}

inline std::string describe(Size size) {
  return "(" + describe(size.height) + ", " + describe(size.width) + ")";
}

// In an arena, a tensor has a zero border as wide as the largest padding of its consumers, so that
// inner loops need no bounds checks.
struct TensorView {
  uint8_t* origin;
  Size size;
  std::ptrdiff_t row_bytes, pixel_bytes;

  template <typename T = uint8_t>
  T* at(int y, int x = 0) const {
    return reinterpret_cast<T*>(origin + y * row_bytes + x * pixel_bytes);
  }
};

inline int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
inline int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace abc
