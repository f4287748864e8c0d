#include "decoding/language_model.h"

namespace abc {
namespace {

constexpr int64_t kHashMultiplier = 1000003, kHashModulus = 2147483647;
constexpr float kValueScale = 1.0f / 16;

}  // namespace

std::optional<int> LanguageModel::find_value(int64_t hash) const {
  const int64_t slot_count = int64_t(table_.size() / 2);
  const int8_t* slot = &table_[size_t(hash % slot_count) * 2];
  return slot[0] == hash / slot_count % 127 + 1 ? std::optional<int>(slot[1]) : std::nullopt;
}

int LanguageModel::to_symbol(int code_point) const {
  return find_value(code_point) ? code_point : kBoundary;
}

float LanguageModel::score_symbol(const int* symbols) const {
  if (symbols[0] == kBoundary && symbols[1] == kBoundary) return 0;
  int total = 0;
  int64_t hash = 0;
  for (int i = 0; i < kOrder; ++i) {
    hash = (hash * kHashMultiplier + symbols[i]) % kHashModulus;
    const std::optional<int> value = find_value(hash);
    if (!value) break;
    total += *value;
    if (i > 0 && symbols[i] == kBoundary) break;
  }
  return float(total) * kValueScale;
}

}  // namespace abc
