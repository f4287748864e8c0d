// Shared by the Arm kernels. Activations are at most 127, so they are multiplied as signed bytes.
#pragma once

#include <arm_neon.h>

constexpr int kLanes = 4;
#include "kernels/make_kernel.h"

namespace abc {
namespace {

inline int8x16_t broadcast_quad(const void* bytes) {
  return vreinterpretq_s8_s32(vdupq_n_s32(load<int32_t>(bytes)));
}

inline Ints load_widened(const int8_t* bytes) {
  return Ints(vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(broadcast_quad(bytes))))));
}

inline SignedBytes pack_saturated(const Floats (&values)[4]) {
  auto pack_pair = [&](int v) {
    return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(float32x4_t(values[v]))),
                           vcvtnq_s32_f32(float32x4_t(values[v + 1])));
  };
  return SignedBytes(vqmovn_high_s16(vqmovn_s16(pack_pair(0)), pack_pair(2)));
}

inline Ints multiply_pairs(Ints a, Ints b) {
  const int16x8_t x = int16x8_t(a), y = int16x8_t(b);
  return Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

inline Bytes count_bits(Bytes bytes) { return Bytes(vcntq_u8(uint8x16_t(bytes))); }

inline void store_narrowed(Ints values, int8_t* bytes) {
  const int16x4_t halves = vmovn_s32(int32x4_t(values));
  store(bytes, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0));
}

}  // namespace
}  // namespace abc
