// AVX-512 with VNNI, as on Cascade Lake. Population counts use a lookup table.
#include "kernels/avx512_common.h"

namespace abc {

const Kernel kAvx512Vnni =
    make_kernel<kConvolve>("avx512-vnni", convolve_by_popcount<count_bits>, kWinograd);

}  // namespace abc
