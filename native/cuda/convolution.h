// Convolution as an implicit GEMM of (pixels, window values) by (window values, output channels). A
// warp computes 32 pixels and up to 96 channels, and loads its operands directly into tensor core
// fragments.
//
// A low-bit weight is 2 z - qmax with z unsigned, so the sum is 2 sum(x z) - qmax sum(x). An
// additional product with a tile of ones computes sum(x).
#pragma once

#include "cuda/mma.h"

namespace abc::cuda {

constexpr int kWarpPixels = 32, kBlockPixels = kWarpPixels * kBlockThreads / kWarpSize;
// The four tiles of a group are permuted so that each lane receives eight adjacent channels.
constexpr int kGroupChannels = 32, kGroupTiles = 4;

// The location of one operand register's activations in a window.
struct WindowOffset {
  int row, byte;
};

struct EpilogueParameters {
  const int32_t* bias;  // All three arrays are padded to whole groups.
  const float *multipliers, *offsets;
  DataType dtype;
  int channels, qmax;
  bool has_residual, writes_activations;
  float weight, residual_weight;
  int sum_qmax, bit_threshold;  // A threshold of -1 disables the bit output.
};

struct ConvolutionArguments {
  const TensorView *inputs, *residuals, *outputs, *bits;  // One view per batch item.
  const WindowOffset* window_offsets;                     // [chunk][lane % 4][2]
  const FragmentB* weights;  // [chunk][tile, then the tile of ones][lane]
  int chunk_count, group_count;
  Size stride;
  int padding;
  EpilogueParameters epilogue;
};

// `IsAligned` means that a pixel is a multiple of 4 bytes. 4-bit activations are stored one per
// byte, and packed here.
template <OperandType Type, bool IsAligned>
ABC_DEVICE uint32_t load_operand(const uint8_t* source) {
  if (Type == OperandType::kNibbles) {
    const uint64_t nibbles = load_aligned<uint64_t>(source) & 0x0f0f0f0f0f0f0f0f;
    return uint32_t(nibbles) | uint32_t(nibbles >> 32) << 4;
  }
  if (IsAligned) return load_aligned<uint32_t>(source);
  const int misalignment = int(reinterpret_cast<uintptr_t>(source) % 4);
  const uint64_t next = load_aligned<uint32_t>(source - misalignment + 4);
  return uint32_t((next << 32 | load_aligned<uint32_t>(source - misalignment)) >> 8 * misalignment);
}

struct Accumulators {
  int32_t sums[8];
};

// Not inlined, because a kernel has up to twelve call sites.
#ifdef __CUDACC__
__device__ __noinline__
#endif
    inline void run_epilogue(const ConvolutionArguments& arguments, int item, int y, int x,
                             int first, Accumulators accumulators) {
  const EpilogueParameters& epilogue = arguments.epilogue;
  const int count = min_int(epilogue.channels - first, 8);
  const bool is_aligned = epilogue.channels % 8 == 0 && count == 8;
  uint8_t* out = at(arguments.outputs[item], y, x);
  uint64_t residuals = 0, activations = 0;
  uint32_t bits = 0;
  if (epilogue.has_residual) {
    const uint8_t* in = at(arguments.residuals[item], y, x) + first;
    if (is_aligned) residuals = load_aligned<uint64_t>(in);
    for (int i = 0; !is_aligned && i < count; ++i) residuals |= uint64_t(in[i]) << 8 * i;
  }
  ABC_UNROLL
  for (int i = 0; i < 8; ++i) {
    if (i >= count) break;
    const int c = first + i, sum = accumulators.sums[i] + epilogue.bias[c];
    const float scaled = float(sum) * epilogue.multipliers[c], qmax = float(epilogue.qmax);
    if (epilogue.dtype == DataType::kInt32) {
      reinterpret_cast<int32_t*>(out)[c] = sum;
    } else if (epilogue.dtype == DataType::kFloat) {
      reinterpret_cast<float*>(out)[c] = scaled + epilogue.offsets[c];
    } else {
      float quantized = round_clamped(scaled, epilogue.dtype == DataType::kInt8 ? -qmax : 0, qmax);
      if (epilogue.has_residual) {
        const float residual = float(int8_t(residuals >> 8 * i));
        quantized = round_clamped(quantized * epilogue.weight + residual * epilogue.residual_weight,
                                  0, float(epilogue.sum_qmax));
      }
      activations |= uint64_t(uint8_t(int(quantized))) << 8 * i;
      bits |= uint32_t(int(quantized) >= epilogue.bit_threshold) << i;
    }
  }
  if (epilogue.writes_activations && is_aligned) {
    *reinterpret_cast<uint64_t*>(out + first) = activations;
  }
  for (int i = 0; epilogue.writes_activations && !is_aligned && i < count; ++i) {
    out[first + i] = uint8_t(activations >> 8 * i);
  }
  if (epilogue.bit_threshold >= 0) at(arguments.bits[item], y, x)[first / 8] = uint8_t(bits);
}

template <OperandType Type, int GroupCount, bool IsAligned = true>
struct Convolve : ConvolutionArguments {
  static constexpr int kTiles = GroupCount * kGroupTiles,
                       kWeightOffset = Type == OperandType::kBits ? 1 : 15;
  static constexpr bool kIsUnsigned = Type != OperandType::kBytes;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    const int blocks_per_tile = group_count / GroupCount;
    block.for_each_warp([&](int warp) {
      const int first = block.index / blocks_per_tile * kBlockPixels + warp * kWarpPixels;
      const Size size = outputs[block.item].size;
      if (first < size.height * size.width) {
        run_warp(block, first, block.index % blocks_per_tile * GroupCount, size);
      }
    });
  }

  // Each lane handles the pixels lane / 4 + 8 p, for p from 0 to 3.
  ABC_DEVICE void run_warp(const ThreadBlock& block, int first, int group, Size size) const {
    const TensorView input = inputs[block.item];
    const int pixel_count = size.height * size.width, row_bytes = int(input.row_bytes);
    PerLane<const uint8_t*> windows[4];
    block.for_each_lane([&](int lane) {
      ABC_UNROLL
      for (int p = 0; p < 4; ++p) {
        const int pixel = min_int(first + lane / 4 + 8 * p, pixel_count - 1);
        windows[p][lane] = at(input, pixel / size.width * stride.height - padding,
                              pixel % size.width * stride.width - padding);
      }
    });

    PerLane<FragmentC> sums[2][kTiles + 1] = {};
    const int tile_count = group_count * kGroupTiles;
    for (int chunk = 0; chunk < chunk_count; ++chunk) {
      PerLane<FragmentA> activations[2];
      block.for_each_lane([&](int lane) {
        ABC_UNROLL
        for (int half = 0; half < 2; ++half) {
          const WindowOffset offset = window_offsets[(chunk * 4 + lane % 4) * 2 + half];
          ABC_UNROLL
          for (int p = 0; p < 4; ++p) {
            const uint8_t* source = windows[p][lane] + (offset.row * row_bytes + offset.byte);
            activations[p / 2][lane].r[2 * half + p % 2] = load_operand<Type, IsAligned>(source);
          }
        }
      });
      ABC_UNROLL
      for (int t = 0; t < kTiles + kIsUnsigned; ++t) {
        const int tile =
            chunk * (tile_count + 1) + (t < kTiles ? group * kGroupTiles + t : tile_count);
        PerLane<FragmentB> panel;
        block.for_each_lane(
            [&](int lane) { panel[lane] = weights[size_t(tile) * kWarpSize + lane]; });
        mma<Type>(sums[0][t], activations[0], panel);
        mma<Type>(sums[1][t], activations[1], panel);
      }
    }

    block.for_each_lane([&](int lane) {
      ABC_UNROLL
      for (int p = 0; p < 4; ++p) {
        const int pixel = first + lane / 4 + 8 * p, row = 2 * (p % 2);
        const int correction = kWeightOffset * sums[p / 2][kTiles][lane].r[row];
        ABC_UNROLL
        for (int g = 0; g < GroupCount; ++g) {
          Accumulators accumulators;
          ABC_UNROLL
          for (int i = 0; i < 8; ++i) {
            const int sum = sums[p / 2][g * kGroupTiles + i / 2][lane].r[row + i % 2];
            accumulators.sums[i] = kIsUnsigned ? 2 * sum - correction : sum;
          }
          const int channel = (group + g) * kGroupChannels + 8 * (lane % 4);
          if (pixel < pixel_count) {
            run_epilogue(*this, block.item, pixel / size.width, pixel % size.width, channel,
                         accumulators);
          }
        }
      }
    });
  }
};

}  // namespace abc::cuda
