// Arithmetic on the compiler's generic vectors of any width.
#pragma once

namespace abc {
namespace {

// Adding 1.5 x 2^23 rounds half to even and leaves the integer in the low bits.
constexpr float kRounder = 12582912.f;

// Evaluates exp(x) as a power of two times a Taylor series, for |x| up to 80. The relative error is
// below 1e-5. `Bits` is the vector of 32-bit integers that has the size of `Floats`.
template <typename Floats, typename Bits>
__attribute__((always_inline)) inline Floats compute_exp(Floats x) {
  const Floats power = x * 1.44269504f, shifted = power + kRounder;
  const Floats r = (power - (shifted - kRounder)) * 0.69314718f;
  const Floats series =
      1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120)))));
  return series * Floats(((Bits(shifted) + 127) & 255) << 23);
}

}  // namespace
}  // namespace abc
