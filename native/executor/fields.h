// The byte format of abc_edge/compiler/instructions.py. A field is a uint64 length, that many
// bytes, and zero padding to a multiple of 8. Arrays keep their data type; numbers are doubles.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "utils/require.h"
#include "utils/span.h"

namespace abc {

struct Field {
  std::string_view bytes;

  template <typename T>
  Span<T> to_array() const {
    require(reinterpret_cast<uintptr_t>(bytes.data()) % alignof(T) == 0 &&
                bytes.size() % sizeof(T) == 0,
            "a field of {} bytes is not an aligned array of {}-byte values", bytes.size(),
            sizeof(T));
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  double to_double() const {
    require_count("value in a scalar field", to_array<double>().size(), 1);
    return to_array<double>()[0];
  }
  float to_float() const { return float(to_double()); }
  int to_int() const { return convert_to_int(to_double()); }
  std::vector<int> to_ints() const {
    std::vector<int> values;
    for (double value : to_array<double>()) values.push_back(convert_to_int(value));
    return values;
  }

 private:
  static int convert_to_int(double value) {
    require(std::abs(value) <= INT32_MAX, "expected a 32-bit integer, got {}", value);
    return int(value);
  }
};

inline std::vector<Field> split_fields(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    uint64_t length = 0;
    require(bytes.size() % sizeof length == 0, "the program is truncated: {} bytes remain",
            bytes.size());
    std::memcpy(&length, bytes.data(), sizeof length);
    bytes.remove_prefix(sizeof length);
    require(length <= bytes.size(), "the program is truncated: a field has {} of {} bytes",
            bytes.size(), length);
    fields.push_back({bytes.substr(0, length)});
    bytes.remove_prefix((length + sizeof length - 1) / sizeof length * sizeof length);
  }
  return fields;
}

// A field that holds alternating names and values.
class Record {
 public:
  explicit Record(Field field) : fields_(split_fields(field.bytes)) {}

  Field operator[](std::string_view name) const {
    for (size_t i = 0; i + 1 < fields_.size(); i += 2) {
      if (fields_[i].bytes == name) return fields_[i + 1];
    }
    throw_invalid_argument("an instruction lacks the field '{}'", name);
  }

 private:
  std::vector<Field> fields_;
};

}  // namespace abc
