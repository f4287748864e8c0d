// Requantization of accumulators. Each kernel source defines `load_widened` and `pack_saturated`.
#pragma once

#include "kernels/vector_loops.h"

namespace abc {
namespace {

using SignedBytes = int8_t __attribute__((vector_size(4 * kLanes)));

// Rounds four vectors of values up to 127 half to even, and saturates them to int8.
inline SignedBytes pack_saturated(const Floats (&values)[4]);

inline SignedBytes pack_saturated_scalar(const Floats (&values)[4]) {
  int8_t bytes[sizeof(SignedBytes)];
  for (int v = 0; v < 4; ++v) {
    store_narrowed(Ints(clamp(values[v], broadcast(-128), broadcast(127)) + kRounder),
                   bytes + v * kLanes);
  }
  return load<SignedBytes>(bytes);
}

template <bool HasResidual>
void requantize_array(const Requantization parameters, const int32_t* sums, size_t count,
                      const int8_t* residuals, int8_t* activations) {
  constexpr size_t kWidth = sizeof(SignedBytes);
  const Floats qmin = broadcast(parameters.qmin), qmax = broadcast(parameters.qmax);
  const Floats upper_bound = HasResidual ? broadcast(parameters.sum_qmax) : qmax;
  const SignedBytes lower_bound = SignedBytes{} + int8_t(HasResidual ? 0 : parameters.qmin);
  auto requantize_vector = [&](size_t i, int c) __attribute__((always_inline)) {
    Floats values[4];
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const int lane = v * kLanes;
      // The addition is unsigned, because the discarded lanes past `count` may overflow.
      Floats x = to_floats(Ints(load<UnsignedInts>(sums + i + lane) +
                                load<UnsignedInts>(parameters.bias + c + lane)));
      x *= load<Floats>(parameters.multipliers + c + lane);
      if (HasResidual) {
        x = clamp(x, qmin, qmax) + kRounder - kRounder;
        x = x * parameters.weight +
            to_floats(load_widened(residuals + i + lane)) * parameters.residual_weight;
      }
      values[v] = x < upper_bound ? x : upper_bound;
    }
    const SignedBytes bytes = pack_saturated(values);
    return bytes > lower_bound ? bytes : lower_bound;
  };
  size_t i = 0;
  int c = 0;
  for (; i + kWidth <= count;
       i += kWidth, c = c + int(kWidth) < parameters.period ? c + kWidth : 0) {
    store(activations + i, requantize_vector(i, c));
  }
  if (i < count) {
    const SignedBytes tail = requantize_vector(i, c);
    std::memcpy(activations + i, &tail, count - i);
  }
}

void requantize(const Requantization& parameters, const int32_t* sums, size_t count,
                const int8_t* residuals, int8_t* activations) {
  (residuals ? requantize_array<true> : requantize_array<false>)(parameters, sums, count, residuals,
                                                                 activations);
}

}  // namespace
}  // namespace abc
