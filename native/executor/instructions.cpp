#include "executor/instructions.h"

#include "executor/fields.h"

namespace abc {
namespace {

TensorType parse_tensor_type(const Record& record) {
  const std::string_view name = record["dtype"].bytes;
  const auto match = std::find(std::begin(kDataTypeNames), std::end(kDataTypeNames), name);
  require(match != std::end(kDataTypeNames), "unknown data type '{}'", name);
  const TensorType type{DataType(match - kDataTypeNames), record["channels"].to_int(),
                        record["qmax"].to_int()};
  require_range("qmax", type.qmax, 0, 255);
  return type;
}

Size parse_window_size(const Record& record, const char* name) {
  const std::vector<int> sides = record[name].to_ints();
  require_count("values in a kernel size or stride", sides.size(), 2);
  for (int side : sides) require_range(name, side, 1, 64);
  return {sides[0], sides[1]};
}

Window parse_window(const Record& instruction) {
  const Record record(instruction["window"]);
  const int padding = record["padding"].to_int();
  require_range("padding", padding, 0, 32);
  return {parse_window_size(record, "kernel"), parse_window_size(record, "stride"), padding};
}

AddParameters parse_add(const Record& instruction) {
  const Record record(instruction["addition"]);
  return {record["weight"].to_float(), record["other_weight"].to_float(), record["qmax"].to_int()};
}

ConvolutionParameters parse_convolution(const Record& record) {
  const Field threshold = record["bit_threshold"];
  return {parse_window(record),
          parse_tensor_type(Record(record["output_type"])),
          record["weights"].to_array<int8_t>(),
          record["bias"].to_array<int32_t>(),
          record["multipliers"].to_array<float>(),
          record["offsets"].to_array<float>(),
          record["addition"].bytes.empty() ? std::nullopt : std::optional(parse_add(record)),
          threshold.bytes.empty() ? std::nullopt : std::optional(threshold.to_int()),
          record["bits_only"].to_int() != 0};
}

Instruction parse_instruction(const Record& record) {
  const std::string_view kind = record["kind"].bytes;
  auto make_instruction = [&](size_t input_count, InstructionParameters parameters) {
    const std::vector<int> inputs = record["inputs"].to_ints();
    require(inputs.size() == input_count, "expected {} inputs for the instruction '{}', got {}",
            input_count, kind, inputs.size());
    return Instruction{kind, inputs, parameters};
  };
  auto get_floats = [&](const char* name) { return record[name].to_array<float>(); };

  if (kind == "convolution") {
    const ConvolutionParameters parameters = parse_convolution(record);
    return make_instruction(parameters.residual ? 2 : 1, parameters);
  }
  if (kind == "float_convolution") {
    return make_instruction(1,
                            FloatConvolutionParameters{parse_window(record), get_floats("weights"),
                                                       get_floats("bias")});
  }
  if (kind == "integer_add") return make_instruction(2, IntegerAddParameters{parse_add(record)});
  if (kind == "float_add") return make_instruction(2, FloatAddParameters{parse_add(record)});
  if (kind == "quantize") {
    return make_instruction(
        1, QuantizeParameters{record["offset"].to_float(), record["multiplier"].to_float(),
                              record["qmax"].to_int()});
  }
  if (kind == "pack_bits") {
    return make_instruction(1, PackBitsParameters{record["threshold"].to_int()});
  }
  if (kind == "max_pool") return make_instruction(1, MaxPoolParameters{parse_window(record)});
  if (kind == "upsample") return make_instruction(1, UpsampleParameters{record["factor"].to_int()});
  if (kind == "upsample_to") return make_instruction(2, UpsampleToParameters{});
  if (kind == "concatenate") return make_instruction(2, ConcatenateParameters{});
  if (kind == "coordinates") return make_instruction(1, CoordinatesParameters{});
  if (kind == "column_mean") return make_instruction(1, ColumnMeanParameters{});
  if (kind == "standardize") {
    return make_instruction(1, StandardizeParameters{record["epsilon"].to_double()});
  }
  if (kind == "group_norm") {
    return make_instruction(
        1, GroupNormParameters{record["groups"].to_int(), record["epsilon"].to_double(),
                               get_floats("gain"), get_floats("shift")});
  }
  if (kind == "activation") {
    return make_instruction(1, ActivationParameters{record["is_swish"].to_int() != 0});
  }
  if (kind == "lstm") return make_instruction(1, LstmParameters{get_floats("weights")});
  if (kind == "attention") {
    return make_instruction(
        1, AttentionParameters{
               record["step_count"].to_int(), get_floats("scorer"), get_floats("embedding"),
               get_floats("combine"), get_floats("combine_bias"), get_floats("gru"),
               get_floats("gru_bias"), get_floats("output"), get_floats("output_bias")});
  }
  throw_invalid_argument("unknown instruction '{}'", kind);
}

}  // namespace

// The first record declares the input, and the last one lists the outputs.
ProgramDefinition parse_program(std::string_view bytecode) {
  const std::vector<Field> records = split_fields(bytecode);
  require(records.size() >= 2, "expected an input and an output record, got {} records",
          records.size());
  const std::string_view last_kind = Record(records.back())["kind"].bytes;
  require(last_kind == "outputs", "the program is truncated: its last instruction is '{}'",
          last_kind);
  ProgramDefinition definition{parse_tensor_type(Record(Record(records.front())["input_type"])),
                               {},
                               Record(records.back())["inputs"].to_ints()};
  for (size_t i = 1; i + 1 < records.size(); ++i) {
    definition.instructions.push_back(parse_instruction(Record(records[i])));
  }
  return definition;
}

}  // namespace abc
