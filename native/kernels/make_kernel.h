// Builds a Kernel from its convolution functions and the shared loops. A kernel source defines
// `kLanes`, includes this header, and then defines `load_widened`, `store_narrowed`,
// `pack_saturated` and `multiply_pairs`. Everything has internal linkage, so that the linker cannot
// merge code for different instruction sets.
#pragma once

#include "kernels/bit_loops.h"
#include "kernels/requantize_loops.h"
#include "kernels/winograd_loops.h"

namespace abc {
namespace {

template <StripFunction ConvolveInt8, StripFunction ConvolveLowBit = ConvolveInt8>
constexpr Kernel make_kernel(const char* name, StripFunction convolve_binary,
                             WinogradMultiplier winograd = {
                                 multiply_each_point<ConvolveInt8, ConvolveLowBit>, 24, 1}) {
  return {name,
          ConvolveInt8,
          ConvolveLowBit,
          convolve_binary,
          winograd,
          transform_winograd_input,
          transform_winograd_output,
          requantize,
          pack_bits,
          threshold_bits,
          quantize<uint8_t>,
          quantize<float>,
          add_vector_product,
          add_fixed_point_product,
          add_matrix_product,
          apply_sigmoid,
          update_lstm_cell};
}

}  // namespace
}  // namespace abc
