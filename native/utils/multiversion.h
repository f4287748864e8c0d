// Function multiversioning for loops outside the kernels: the compiler emits a baseline and an AVX2
// version, and the dynamic loader selects one.
#pragma once

#if defined(__x86_64__) && defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#define ABC_MULTIVERSION __attribute__((target_clones("avx2", "default")))
#else
#define ABC_MULTIVERSION
#endif

// A function or lambda that an ABC_MULTIVERSION function calls must be inlined to use its target.
#define ABC_ALWAYS_INLINE __attribute__((always_inline))
