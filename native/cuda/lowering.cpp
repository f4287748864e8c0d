#include "cuda/lowering.h"

#include "cuda/weight_fragments.h"

namespace abc::cuda {
namespace {

template <OperandType Type>
KernelCall make_convolution_call(const ConvolutionArguments& arguments, int groups_per_warp) {
  if (groups_per_warp == 3) return Convolve<Type, 3>{arguments};
  return groups_per_warp == 2 ? KernelCall(Convolve<Type, 2>{arguments})
                              : Convolve<Type, 1>{arguments};
}

// Transposes each of the consecutive (row_count, column_count) matrices.
std::vector<float> transpose_matrices(Span<float> matrices, int row_count, int column_count) {
  std::vector<float> transposed(matrices.size());
  const size_t size = size_t(row_count) * column_count;
  for (size_t i = 0; i < transposed.size(); ++i) {
    transposed[i / size * size + i % column_count * row_count + i % size / column_count] =
        matrices[i];
  }
  return transposed;
}

// Visits the parameters of one instruction. Returns null if no kernel implements them.
struct InstructionLowering {
  Device& device;
  std::vector<DeviceBuffer>& weights;
  int input, second_input, output;  // Tensor indices.
  TensorType input_type, output_type;

  template <typename UnsupportedParameters>
  LaunchFactory operator()(const UnsupportedParameters&) const {
    return nullptr;
  }

  LaunchFactory operator()(const ConvolutionParameters& parameters) const {
    const WeightFragments packed(input_type, parameters);
    const size_t padded_channels = size_t(packed.group_count) * kGroupChannels;
    const TensorType type = parameters.output_type;
    const AddParameters residual = parameters.residual.value_or(AddParameters{});
    const EpilogueParameters epilogue{
        upload(parameters.bias.to_vector(), padded_channels),
        upload(parameters.multipliers.to_vector(), padded_channels),
        upload(parameters.offsets.to_vector(), padded_channels),
        type.dtype,
        type.channels,
        type.qmax,
        parameters.residual.has_value(),
        !parameters.bits_only && (type.dtype == DataType::kUint8 || type.dtype == DataType::kInt8),
        residual.weight,
        residual.other_weight,
        residual.qmax,
        parameters.bit_threshold.value_or(-1)};
    const ConvolutionArguments unbound{{},
                                       {},
                                       {},
                                       {},
                                       upload(packed.window_offsets),
                                       upload(packed.fragments),
                                       packed.chunk_count,
                                       packed.group_count,
                                       parameters.window.stride,
                                       parameters.window.padding,
                                       epilogue};
    const int bit_output = parameters.bit_threshold && !parameters.bits_only ? output - 1 : output;
    const bool is_aligned = input_type.get_pixel_bytes() % 4 == 0;
    const int groups_per_warp = !is_aligned                   ? 1
                                : packed.group_count % 3 == 0 ? 3
                                                              : 2 - packed.group_count % 2;
    auto make_call = packed.operand_type == OperandType::kBits
                         ? make_convolution_call<OperandType::kBits>
                     : packed.operand_type == OperandType::kNibbles
                         ? make_convolution_call<OperandType::kNibbles>
                         : make_convolution_call<OperandType::kBytes>;
    return [=, *this](const DeviceBatch& batch) -> Launch {
      ConvolutionArguments arguments = unbound;
      arguments.inputs = batch.get_views(input);
      arguments.residuals = batch.get_views(second_input);
      arguments.outputs = batch.get_views(output);
      arguments.bits = batch.get_views(bit_output);
      const Size size = batch.max_sizes[output];
      return {is_aligned ? make_call(arguments, groups_per_warp)
                         : Convolve<OperandType::kBytes, 1, false>{arguments},
              divide_up(size.height * size.width, kBlockPixels) *
                  (arguments.group_count / groups_per_warp),
              batch.batch_size};
    };
  }

  LaunchFactory operator()(const FloatConvolutionParameters& parameters) const {
    const auto [kernel, stride, padding] = parameters.window;
    if (!(kernel == Size{1, 1} && stride == kernel && padding == 0)) return nullptr;
    const int channels = output_type.channels, depth = input_type.channels;
    return bind_elementwise(Linear{{},
                                   {},
                                   channels,
                                   depth,
                                   upload(transpose_matrices(parameters.weights, channels, depth)),
                                   upload(parameters.bias.to_vector())});
  }

  LaunchFactory operator()(const IntegerAddParameters& parameters) const {
    return lower_add<int8_t>(parameters);
  }
  LaunchFactory operator()(const FloatAddParameters& parameters) const {
    return lower_add<float>(parameters);
  }

  LaunchFactory operator()(const QuantizeParameters& parameters) const {
    return input_type.dtype == DataType::kFloat ? lower_quantize<float>(parameters)
                                                : lower_quantize<uint8_t>(parameters);
  }

  LaunchFactory operator()(const PackBitsParameters& parameters) const {
    return bind_elementwise(PackBits{
        {}, {}, int(output_type.get_pixel_bytes()), output_type.channels, parameters.threshold});
  }

  LaunchFactory operator()(const MaxPoolParameters& parameters) const {
    if (input_type.dtype == DataType::kFloat) return nullptr;
    const auto [kernel, stride, padding] = parameters.window;
    const int channels = output_type.channels;
    if (channels % 4) {
      return bind_elementwise(MaxPool<uint8_t>{{}, {}, channels, kernel, stride, padding});
    }
    return bind_elementwise(MaxPool<uint32_t>{{}, {}, channels / 4, kernel, stride, padding});
  }

  LaunchFactory operator()(const UpsampleParameters& parameters) const {
    return [*this, factor = parameters.factor](const DeviceBatch& batch) {
      return make_copy_launch(batch.get_views(input), batch.get_views(output),
                              batch.max_sizes[output], output_type.get_pixel_bytes(),
                              batch.batch_size, factor);
    };
  }

  LaunchFactory operator()(const StandardizeParameters& parameters) const {
    return [*this, epsilon = parameters.epsilon](const DeviceBatch& batch) -> Launch {
      return {Standardize{batch.get_views(input), batch.get_views(output), output_type.channels,
                          epsilon},
              1, batch.batch_size};
    };
  }

  LaunchFactory operator()(const LstmParameters& parameters) const {
    const int units = output_type.channels / 2;
    // The four gates, the cell and the hidden state must fit in shared memory.
    if (6 * units > kSharedFloats) return nullptr;
    const float* matrices = upload(transpose_matrices(parameters.weights, 4 * units, units));
    return [=, *this](const DeviceBatch& batch) -> Launch {
      return {Lstm{batch.get_views(input), batch.get_views(output), units, matrices},
              2 * batch.max_sizes[output].height, batch.batch_size};
    };
  }

  // Copies `values` to the device, padded with zeros to `min_count`.
  template <typename T>
  const T* upload(std::vector<T> values, size_t min_count = 0) const {
    values.resize(std::max(values.size(), min_count));
    return weights.emplace_back().upload(device, values);
  }

  // For a kernel with one thread per element. Its views are filled in for each batch.
  template <typename Kernel>
  LaunchFactory bind_elementwise(Kernel unbound) const {
    return [=, *this](const DeviceBatch& batch) -> Launch {
      Kernel kernel = unbound;
      kernel.inputs = batch.get_views(input);
      kernel.outputs = batch.get_views(output);
      if constexpr (std::is_same_v<Kernel, Add<float>> || std::is_same_v<Kernel, Add<int8_t>>) {
        kernel.others = batch.get_views(second_input);
      }
      return {kernel, count_blocks(batch.max_sizes[output], kernel.elements_per_pixel),
              batch.batch_size};
    };
  }

  template <typename T>
  LaunchFactory lower_add(AddParameters parameters) const {
    const auto [weight, other_weight, qmax] = parameters;
    return bind_elementwise(
        Add<T>{{}, {}, output_type.channels, {}, weight, other_weight, float(qmax)});
  }

  template <typename T>
  LaunchFactory lower_quantize(QuantizeParameters parameters) const {
    const auto [offset, multiplier, qmax] = parameters;
    return bind_elementwise(
        Quantize<T>{{}, {}, output_type.channels, offset, multiplier, float(qmax)});
  }
};

}  // namespace

int count_blocks(Size size, int elements_per_pixel) {
  const int64_t element_count = int64_t(size.height) * size.width * elements_per_pixel;
  require(element_count < INT32_MAX - kBlockThreads,
          "a tensor of size {} is too large: it has {} elements, and the limit is 2^31", size,
          element_count);
  return divide_up(int(element_count), kBlockThreads);
}

Launch make_copy_launch(const TensorView* sources, const TensorView* destinations, Size size,
                        int pixel_bytes, int batch_size, int factor) {
  const int elements_per_pixel = pixel_bytes % 4 ? pixel_bytes : pixel_bytes / 4;
  return {pixel_bytes % 4
              ? KernelCall(Copy<uint8_t>{sources, destinations, elements_per_pixel, factor})
              : Copy<uint32_t>{sources, destinations, elements_per_pixel, factor},
          count_blocks(size, elements_per_pixel), batch_size};
}

std::vector<Layer> lower_program(const ProgramDefinition& definition, const Program& program,
                                 Device& device, std::vector<DeviceBuffer>& weights) {
  std::vector<Layer> layers;
  for (int output : program.list_instruction_outputs()) {
    const auto& [kind, inputs, parameters] = definition.instructions[layers.size()];
    const InstructionLowering lowering{device,
                                       weights,
                                       inputs.front(),
                                       inputs.back(),
                                       output,
                                       program.get_type(inputs.front()),
                                       program.get_type(output)};
    layers.push_back({output, std::visit(lowering, parameters)});
    if (!layers.back().make_launch) {
      throw std::runtime_error("no CUDA kernel implements the instruction '" + describe(kind) +
                               "' for an input of " + describe(lowering.input_type));
    }
  }
  return layers;
}

}  // namespace abc::cuda
