// The thread block abstraction. Kernels compile for the GPU, where each thread executes them, and
// for the host emulator, where one call iterates over all threads of the block.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "executor/tensor.h"

#ifdef __CUDACC__
#define ABC_DEVICE __device__ __forceinline__
#define ABC_UNROLL _Pragma("unroll")
#else
#define ABC_DEVICE inline
#define ABC_UNROLL
#endif

namespace abc::cuda {

constexpr int kWarpSize = 32, kBlockThreads = 128, kSharedFloats = 3072;

// One value for each lane of a warp.
#ifdef __CUDACC__
template <typename T>
struct PerLane {
  T value;
  ABC_DEVICE T& operator[](int) { return value; }
  ABC_DEVICE const T& operator[](int) const { return value; }
};
#else
template <typename T>
struct PerLane {
  T values[kWarpSize];
  T& operator[](int lane) { return values[lane]; }
  const T& operator[](int lane) const { return values[lane]; }
};
#endif

struct ThreadBlock {
  int index;  // Within the batch item.
  int item;   // The index in the batch.
  float* shared;

#ifdef __CUDACC__
  // Ends with a barrier.
  template <typename Body>
  ABC_DEVICE void for_each_thread(Body body) const {
    body(int(threadIdx.x));
    __syncthreads();
  }
  template <typename Body>
  ABC_DEVICE void for_each_warp(Body body) const {
    body(int(threadIdx.x / kWarpSize));
  }
  template <typename Body>
  ABC_DEVICE void for_each_lane(Body body) const {
    body(int(threadIdx.x % kWarpSize));
  }
#else
  template <typename Body>
  void for_each_thread(Body body) const {
    for (int thread = 0; thread < kBlockThreads; ++thread) body(thread);
  }
  template <typename Body>
  void for_each_warp(Body body) const {
    for (int warp = 0; warp < kBlockThreads / kWarpSize; ++warp) body(warp);
  }
  template <typename Body>
  void for_each_lane(Body body) const {
    for (int lane = 0; lane < kWarpSize; ++lane) body(lane);
  }
#endif

  // Calls `body(y, x, element index)` with one thread for each element of each pixel.
  template <typename Body>
  ABC_DEVICE void for_each_element(Size size, int elements_per_pixel, Body body) const {
    for_each_warp([&](int warp) {
      for_each_lane([&](int lane) {
        const int thread_index = index * kBlockThreads + warp * kWarpSize + lane,
                  pixel = thread_index / elements_per_pixel;
        if (pixel < size.height * size.width) {
          body(pixel / size.width, pixel % size.width, thread_index % elements_per_pixel);
        }
      });
    });
  }
};

template <typename T = uint8_t>
ABC_DEVICE T* at(const TensorView& view, int y, int x) {
  return reinterpret_cast<T*>(view.origin + y * view.row_bytes + x * view.pixel_bytes);
}

// A misaligned access faults on a GPU. In the emulator, UBSan detects it.
template <typename T>
ABC_DEVICE T load_aligned(const void* from) {
  return *static_cast<const T*>(from);
}

ABC_DEVICE int min_int(int a, int b) { return a < b ? a : b; }
ABC_DEVICE int max_int(int a, int b) { return a > b ? a : b; }

// Ties round to even, and NaN is mapped to `qmin`.
ABC_DEVICE float round_clamped(float x, float qmin, float qmax) {
  return rintf(fminf(fmaxf(x, qmin), qmax));
}

ABC_DEVICE int increment_atomically(int* counter) {
#ifdef __CUDACC__
  return atomicAdd(counter, 1);
#else
  return (*counter)++;
#endif
}

}  // namespace abc::cuda
