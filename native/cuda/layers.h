// The kernels that do not use tensor cores. A TensorView pointer has one entry per batch item.
#pragma once

#include "cuda/thread_block.h"

namespace abc::cuda {

struct ClearBorder {
  const TensorView* views;
  int border;

  // One block per row, including the border rows.
  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    const TensorView view = views[block.item];
    const int y = block.index - border, border_bytes = border * int(view.pixel_bytes);
    if (!view.size.height || y >= view.size.height + border) return;
    const int interior_bytes =
        y < 0 || y >= view.size.height ? 0 : int(view.row_bytes) - 2 * border_bytes;
    block.for_each_thread([&](int thread) {
      for (int i = thread; i < view.row_bytes - interior_bytes; i += kBlockThreads) {
        at(view, y, -border)[i < border_bytes ? i : i + interior_bytes] = 0;
      }
    });
  }
};

// Copies with nearest-neighbor upsampling by `factor`, in elements of type T.
template <typename T>
struct Copy {
  const TensorView *inputs, *outputs;
  int elements_per_pixel, factor;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(outputs[block.item].size, elements_per_pixel, [&](int y, int x, int i) {
      at<T>(outputs[block.item], y, x)[i] = at<T>(inputs[block.item], y / factor, x / factor)[i];
    });
  }
};

template <typename T>
struct Quantize {
  const TensorView *inputs, *outputs;
  int elements_per_pixel;
  float offset, multiplier, qmax;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(outputs[block.item].size, elements_per_pixel, [&](int y, int x, int c) {
      const float value = float(at<T>(inputs[block.item], y, x)[c]);
      at(outputs[block.item], y, x)[c] =
          uint8_t(round_clamped((value + offset) * multiplier, 0, qmax));
    });
  }
};

struct PackBits {
  const TensorView *inputs, *outputs;
  int elements_per_pixel, channels, threshold;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(
        outputs[block.item].size, elements_per_pixel, [&](int y, int x, int byte) {
          uint32_t bits = 0;
          for (int c = 8 * byte; c < min_int(8 * byte + 8, channels); ++c) {
            bits |= uint32_t(at(inputs[block.item], y, x)[c] >= threshold) << c % 8;
          }
          at(outputs[block.item], y, x)[byte] = uint8_t(bits);
        });
  }
};

// T holds one activation or four.
template <typename T>
struct MaxPool {
  const TensorView *inputs, *outputs;
  int elements_per_pixel;
  Size kernel, stride;
  int padding;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(outputs[block.item].size, elements_per_pixel, [&](int y, int x, int i) {
      uint32_t maxima = 0;
      for (int tap = 0; tap < kernel.height * kernel.width; ++tap) {
        const uint32_t activations =
            at<T>(inputs[block.item], y * stride.height - padding + tap / kernel.width,
                  x * stride.width - padding + tap % kernel.width)[i];
        // Activations are below 128, so a byte's high bit remains set where maxima >= activations.
        const uint32_t keep_mask = (((maxima | 0x80808080) - activations) >> 7 & 0x01010101) * 0xff;
        maxima = (maxima & keep_mask) | (activations & ~keep_mask);
      }
      at<T>(outputs[block.item], y, x)[i] = T(maxima);
    });
  }
};

// The weighted sum of float tensors, or the requantized sum of int8 tensors.
template <typename T>
struct Add {
  const TensorView *inputs, *outputs;
  int elements_per_pixel;
  const TensorView* others;
  float weight, other_weight, qmax;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(outputs[block.item].size, elements_per_pixel, [&](int y, int x, int c) {
      const float sum = float(at<T>(inputs[block.item], y, x)[c]) * weight +
                        float(at<T>(others[block.item], y, x)[c]) * other_weight;
      at<T>(outputs[block.item], y, x)[c] = T(sizeof(T) == 1 ? round_clamped(sum, 0, qmax) : sum);
    });
  }
};

struct Linear {
  const TensorView *inputs, *outputs;
  int elements_per_pixel, depth;
  const float *matrix, *bias;  // [input][output]

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    block.for_each_element(outputs[block.item].size, elements_per_pixel, [&](int y, int x, int k) {
      const float* in = at<float>(inputs[block.item], y, x);
      float sum = bias[k];
      for (int c = 0; c < depth; ++c) sum += in[c] * matrix[size_t(c) * elements_per_pixel + k];
      at<float>(outputs[block.item], y, x)[k] = sum;
    });
  }
};

// One block per batch item. Float tensors are contiguous.
struct Standardize {
  const TensorView *inputs, *outputs;
  int channels;
  double epsilon;

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    const TensorView view = inputs[block.item];
    const int pixel_count = view.size.height * view.size.width;
    if (!pixel_count) return;
    const float* in = at<float>(view, 0, 0);
    float* out = at<float>(outputs[block.item], 0, 0);
    double *sums = reinterpret_cast<double*>(block.shared), *variance = sums + 2 * kBlockThreads;
    for (int c = 0; c < channels; ++c) {
      block.for_each_thread([&](int thread) {
        double sum = 0, square_sum = 0;
        for (int i = thread; i < pixel_count; i += kBlockThreads) {
          const double value = in[i * channels + c];
          sum += value;
          square_sum += value * value;
        }
        sums[2 * thread] = sum;
        sums[2 * thread + 1] = square_sum;
      });
      for (int half = kBlockThreads; half >= 2; half /= 2) {
        block.for_each_thread([&](int thread) {
          if (thread < half) sums[thread] += sums[thread + half];
        });
      }
      block.for_each_thread([&](int thread) {
        const double mean = sums[0] / pixel_count;
        if (thread == 0) {
          *variance =
              (c ? *variance : 0) + fmax(sums[1] / pixel_count - mean * mean, 0.0) / channels;
        }
        for (int i = thread; i < pixel_count; i += kBlockThreads) {
          out[i * channels + c] = in[i * channels + c] - float(mean);
        }
      });
    }
    block.for_each_thread([&](int thread) {
      const float gain = float(1 / sqrt(*variance + epsilon));
      for (int i = thread; i < pixel_count * channels; i += kBlockThreads) out[i] *= gain;
    });
  }
};

// One block per row and direction.
struct Lstm {
  const TensorView *inputs, *outputs;
  int units;
  const float* matrices;  // [direction][previous unit][gate][unit]

  ABC_DEVICE static float sigmoid(float x) { return 1 / (1 + expf(-x)); }

  ABC_DEVICE void operator()(const ThreadBlock& block) const {
    const TensorView in = inputs[block.item], out = outputs[block.item];
    const int y = block.index / 2, direction = block.index % 2, gate_count = 4 * units;
    if (y >= out.size.height) return;
    float *gates = block.shared, *cell = gates + gate_count, *hidden = cell + units;
    const float* matrix = matrices + size_t(direction) * units * gate_count;
    block.for_each_thread([&](int thread) {
      for (int u = thread; u < 2 * units; u += kBlockThreads) cell[u] = 0;
    });
    for (int step = 0; step < out.size.width; ++step) {
      const int x = direction ? out.size.width - 1 - step : step;
      block.for_each_thread([&](int thread) {
        for (int g = thread; g < gate_count; g += kBlockThreads) {
          float sum = at<float>(in, y, x)[direction * gate_count + g];
          for (int u = 0; u < units; ++u) sum += hidden[u] * matrix[u * gate_count + g];
          gates[g] = sum;
        }
      });
      block.for_each_thread([&](int thread) {
        for (int u = thread; u < units; u += kBlockThreads) {
          cell[u] =
              sigmoid(gates[units + u]) * cell[u] + sigmoid(gates[u]) * tanhf(gates[2 * units + u]);
          hidden[u] = sigmoid(gates[3 * units + u]) * tanhf(cell[u]);
          at<float>(out, y, x)[direction * units + u] = hidden[u];
        }
      });
    }
  }
};

}  // namespace abc::cuda
