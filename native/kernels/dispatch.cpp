#include "kernels/dispatch.h"

#include "utils/require.h"

#if defined(__x86_64__)
#include <cpuid.h>
constexpr unsigned kAvxVnniBit = 1 << 4;
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace abc {

std::vector<const Kernel*> list_supported_kernels() {
  std::vector<const Kernel*> kernels;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    if (__builtin_cpu_supports("avx512vpopcntdq")) kernels.push_back(&kAvx512Vpopcntdq);
    kernels.push_back(&kAvx512Vnni);
  }
  if (__builtin_cpu_supports("avx2")) {
    unsigned features = 0, unused;
    if (__get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features & kAvxVnniBit) {
      kernels.push_back(&kAvxVnni);
    }
    kernels.push_back(&kAvx2);
  }
#elif defined(__aarch64__)
#if defined(__linux__)
  if (getauxval(AT_HWCAP2) & HWCAP2_I8MM) kernels.push_back(&kNeonI8mm);
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) kernels.push_back(&kNeonDot);
#elif defined(__ARM_FEATURE_DOTPROD)
  kernels.push_back(&kNeonDot);
#endif
  kernels.push_back(&kNeon);
#endif
  kernels.push_back(&kPortable);
  return kernels;
}

const Kernel& get_kernel(const std::string& name) {
  for (const Kernel* kernel : list_supported_kernels()) {
    if (name == kernel->name) return *kernel;
  }
  throw_invalid_argument("this processor cannot run the kernel '{}'", name);
}

}  // namespace abc
