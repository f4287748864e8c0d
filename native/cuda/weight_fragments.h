// The weights of an integer convolution as the B fragments of mma.
#pragma once

#include <vector>

#include "cuda/convolution.h"
#include "executor/instructions.h"

namespace abc::cuda {

struct WeightFragments {
  WeightFragments(TensorType input, const ConvolutionParameters& parameters);

  OperandType operand_type;
  // A chunk is the window values of one mma, and a group is 32 output channels.
  int chunk_count, group_count;
  std::vector<WindowOffset> window_offsets;  // The source of each register of the A fragments.
  std::vector<FragmentB> fragments;
};

}  // namespace abc::cuda
