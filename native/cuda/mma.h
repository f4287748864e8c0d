// The tensor core product of a 16 x K and a K x 8 matrix, in fragments across a warp's registers.
#pragma once

#include "cuda/thread_block.h"

namespace abc::cuda {

// K is 32 for bytes, 64 for nibbles and 256 for bits.
enum class OperandType { kBytes, kNibbles, kBits };

struct FragmentA {
  uint32_t r[4];
};
struct alignas(8) FragmentB {
  uint32_t r[2];
};
struct FragmentC {
  int32_t r[4];
};

#ifdef __CUDACC__

#define ABC_MMA(form)                                                                   \
  asm("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+r"(c.value.r[0]), "+r"(c.value.r[1]), "+r"(c.value.r[2]), "+r"(c.value.r[3])  \
      : "r"(a.value.r[0]), "r"(a.value.r[1]), "r"(a.value.r[2]), "r"(a.value.r[3]),     \
        "r"(b.value.r[0]), "r"(b.value.r[1]))

template <OperandType Type>
ABC_DEVICE void mma(PerLane<FragmentC>& c, const PerLane<FragmentA>& a,
                    const PerLane<FragmentB>& b) {
  if (Type == OperandType::kBytes) ABC_MMA("m16n8k32.row.col.s32.u8.s8.s32");
  if (Type == OperandType::kNibbles) ABC_MMA("m16n8k64.row.col.s32.u4.u4.s32");
  if (Type == OperandType::kBits) ABC_MMA("m16n8k256.row.col.s32.b1.b1.s32.and.popc");
}

#else

// From the PTX manual's "Matrix Fragments for mma.m16n8k32", "m16n8k64" and "m16n8k256". With
// group = lane / 4, t = lane % 4, and n elements per register, least significant first:
//   A's register i is row group + 8 (i % 2), from column n t + 4 n (i / 2).
//   B's register i is column group, from row n t + 4 n i.
//   C's register i is row group + 8 (i / 2), column 2 t + i % 2.
template <OperandType Type>
void mma(PerLane<FragmentC>& c, const PerLane<FragmentA>& a, const PerLane<FragmentB>& b) {
  constexpr int kBits = Type == OperandType::kBytes ? 8 : Type == OperandType::kNibbles ? 4 : 1;
  constexpr int n = 32 / kBits;
  int16_t left[16][8 * n], right[8][8 * n];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int group = lane / 4, lane_in_group = lane % 4;
    for (int e = 0; e < n; ++e) {
      auto extract = [&](uint32_t word) { return word >> e * kBits & ((1 << kBits) - 1); };
      for (int i = 0; i < 4; ++i) {
        left[group + 8 * (i % 2)][n * lane_in_group + 4 * n * (i / 2) + e] = extract(a[lane].r[i]);
      }
      for (int i = 0; i < 2; ++i) {
        right[group][n * lane_in_group + 4 * n * i + e] = int8_t(extract(b[lane].r[i]));
      }
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int16_t *row = left[lane / 4 + 8 * (i / 2)], *column = right[2 * (lane % 4) + i % 2];
      int32_t sum = 0;
      for (int k = 0; k < 8 * n; ++k) sum += row[k] * column[k];
      c[lane].r[i] += sum;
    }
  }
}

#endif

}  // namespace abc::cuda
