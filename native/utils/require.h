// Argument checks. Python receives a failure as ValueError.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace abc {

// Overload `describe` beside a type to use it in messages.
inline std::string describe(std::string_view text) { return std::string(text); }

template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
std::string describe(T number) {
  return std::to_string(number);
}

template <typename... Values>
[[noreturn]] __attribute__((cold, noinline)) void throw_invalid_argument(std::string_view format,
                                                                         const Values&... values) {
  std::string message;
  for (const std::string& value : std::initializer_list<std::string>{describe(values)...}) {
    const size_t index = format.find("{}");
    message.append(format.substr(0, index)).append(value);
    format.remove_prefix(index == format.npos ? format.size() : index + 2);
  }
  throw std::invalid_argument(message.append(format));
}

// Throws std::invalid_argument unless `condition` holds. Each "{}" in `format` is replaced by the
// next of `values`. No string is built on success.
template <typename... Values>
void require(bool condition, const char* format, const Values&... values) {
  if (!condition) throw_invalid_argument(format, values...);
}

inline void require_range(const char* name, long long value, long long min, long long max) {
  require(value >= min && value <= max, "{} must be from {} to {}, got {}", name, min, max, value);
}

inline void require_count(const char* name, size_t actual, size_t expected) {
  require(actual == expected, "expected {} {}, got {}", expected, name, actual);
}

}  // namespace abc
