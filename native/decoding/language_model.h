// A character n-gram model in a hash table. See abc_edge/graph/language_model.py for its format.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace abc {

class LanguageModel {
 public:
  static constexpr int kOrder = 5;
  static constexpr int kBoundary = ' ';

  // `table` is [slot][check byte, value].
  explicit LanguageModel(std::vector<int8_t> table) : table_(std::move(table)) {}

  // Returns `code_point` if it is a letter of the model, and otherwise kBoundary.
  int to_symbol(int code_point) const;
  // Returns the log prior of `symbols[0]`. The preceding symbols follow it, the latest first, up
  // to a boundary or kOrder in all.
  float score_symbol(const int* symbols) const;

 private:
  std::optional<int> find_value(int64_t hash) const;

  std::vector<int8_t> table_;
};

}  // namespace abc
