// The intrinsics of the AVX-512 kernels in portable C++, because qemu does not emulate them. They
// allow the tiling to be tested on any machine.
#pragma once

namespace abc {
namespace {

inline Ints load_widened(const int8_t* bytes) {
  Ints values{};
  for (int i = 0; i < kLanes; ++i) values[i] = bytes[i];
  return values;
}

inline void store_narrowed(Ints values, int8_t* bytes) {
  for (int i = 0; i < kLanes; ++i) bytes[i] = int8_t(values[i]);
}

inline SignedBytes pack_saturated(const Floats (&values)[4]) {
  return pack_saturated_scalar(values);
}

inline Ints multiply_pairs(Ints a, Ints b) { return multiply_pairs_generic(a, b); }

inline Bytes count_bits(Bytes bytes) {
  for (int i = 0; i < 4 * kLanes; ++i) bytes[i] = __builtin_popcount(bytes[i]);
  return bytes;
}

inline void multiply_add(Ints& sum, Ints activations, Ints weights) {
  for (int shift = 0; shift < 32; shift += 8) {
    const Ints weight = (((weights >> shift) & 255) ^ 128) - 128;
    sum += ((activations >> shift) & 255) * weight;
  }
}

}  // namespace
}  // namespace abc
