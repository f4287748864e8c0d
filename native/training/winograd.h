// Float 3x3 convolutions for training, by Winograd F(4x4, 3x3) (Lavin and Gray, 2016), with a
// quarter of the multiplications of a direct convolution. Requires AVX2 and FMA.
#pragma once

namespace abc::training {

// Stride 1, padding 1. Feature maps are NHWC, weights are [3][3][input][output], and both channel
// counts are multiples of 16.
struct ConvolutionShape {
  int batch, height, width, input_channels, output_channels;
};

void convolve(ConvolutionShape shape, const float* input, const float* weights, float* output);
void compute_weight_gradient(ConvolutionShape shape, const float* input,
                             const float* output_gradient, float* gradient);

}  // namespace abc::training
