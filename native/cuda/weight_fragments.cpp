#include "cuda/weight_fragments.h"

namespace abc::cuda {
namespace {

OperandType select_operand_type(TensorType input, Span<int8_t> weights) {
  if (input.dtype == DataType::kBits) return OperandType::kBits;
  auto is_4_bit = [](int weight) { return weight % 2 && std::abs(weight) <= 15; };
  const bool fits_nibbles = input.qmax <= 15 && input.get_pixel_bytes() % 8 == 0 &&
                            std::all_of(weights.begin(), weights.end(), is_4_bit);
  return fits_nibbles ? OperandType::kNibbles : OperandType::kBytes;
}

}  // namespace

WeightFragments::WeightFragments(TensorType input, const ConvolutionParameters& parameters)
    : operand_type(select_operand_type(input, parameters.weights)) {
  const Size kernel = parameters.window.kernel;
  const Span<int8_t> weights = parameters.weights;
  const int pixel_bytes = int(input.get_pixel_bytes()),
            output_channels = parameters.output_type.channels;
  const size_t window_values = weights.size() / output_channels;
  const int bits = operand_type == OperandType::kBits      ? 1
                   : operand_type == OperandType::kNibbles ? 4
                                                           : 8;
  const int bytes_per_register = bits == 4 ? 8 : 4, values_per_register = 32 / bits;
  const int registers_per_row = divide_up(kernel.width * pixel_bytes, bytes_per_register);
  const int values_per_pixel = bits == 1 ? 8 * pixel_bytes : pixel_bytes;
  chunk_count = divide_up(kernel.height * registers_per_row, 8);
  group_count = divide_up(output_channels, kGroupChannels);
  const int tile_count = group_count * kGroupTiles;
  window_offsets.resize(size_t(chunk_count) * 8);
  fragments.resize(size_t(chunk_count) * (tile_count + 1) * kWarpSize);
  for (int r = 0; r < kernel.height * registers_per_row; ++r) {
    const int row = r / registers_per_row;
    window_offsets[r] = {row, r % registers_per_row * bytes_per_register};
    FragmentB* chunk = &fragments[size_t(r / 8) * (tile_count + 1) * kWarpSize + r % 8 / 2];
    for (int v = 0; v < values_per_register; ++v) {
      const int index = r % registers_per_row * values_per_register + v;
      const int column = index / values_per_pixel, c = index % values_per_pixel;
      if (column >= kernel.width || c >= input.channels) continue;
      // `load_operand` packs a second word of activations into the high nibbles of the first.
      const int shift = bits == 4 ? v % 4 * 8 + v / 4 * 4 : v * bits;
      const size_t tap = size_t(row * kernel.width + column) * input.channels + c;
      for (int k = 0; k < output_channels; ++k) {
        const int8_t weight = weights[k * window_values + tap];
        const uint32_t encoded = bits == 8 ? uint8_t(weight) : (weight + (1 << bits) - 1) / 2;
        const int tile = k / kGroupChannels * kGroupTiles + k % 8 / 2;
        chunk[tile * kWarpSize + 4 * (k % kGroupChannels / 8 * 2 + k % 2)].r[r % 2] |= encoded
                                                                                       << shift;
      }
      for (int n = 0; n < 8; ++n) chunk[tile_count * kWarpSize + 4 * n].r[r % 2] |= 1u << shift;
    }
  }
}

}  // namespace abc::cuda
