// AVX-512 with VNNI and VPOPCNTDQ, from Ice Lake and Zen 4 on: three instructions for 512 products.
#include "kernels/avx512_common.h"

namespace abc {
namespace {

inline void add_hamming_distance(Ints& sum, Ints activations, Ints weights) {
#ifdef ABC_EMULATE_AVX512
  for (int i = 0; i < kLanes; ++i) sum[i] += __builtin_popcount(activations[i] ^ weights[i]);
#else
  Ints differing;
  asm("vpxord %3, %2, %1; vpopcntd %1, %1; vpaddd %1, %0, %0"
      : "+v"(sum), "=&v"(differing)
      : "v"(activations), "v"(weights));
#endif
}

}  // namespace

const Kernel kAvx512Vpopcntdq =
    make_kernel<kConvolve>("avx512-vpopcntdq", convolve_strip<add_hamming_distance>, kWinograd);

}  // namespace abc
