#include "decoding/rescoring.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "decoding/beam_search.h"

namespace abc {
namespace {

constexpr double kMaxProbability = 0.95, kMinClassProbability = 2e-3;
constexpr int kBeamWidth = 16;
static_assert(LanguageModel::kOrder <= kMaxPriorLabels);
// A shorter Latin text, or one with a digit, is as likely a code as a word.
constexpr int kMinLetterCount = 4, kFirstCjkCodePoint = 0x3000;
// All texts below this prior count as equal, so that none is preferred among random letters.
constexpr double kMinLogPrior = -2;

}  // namespace

bool Rescorer::is_eligible(const std::vector<int>& letters) const {
  int letter_count = 0;
  bool has_digit = false;
  for (int letter : letters) {
    const int code_point = code_points[letter], symbol = model->to_symbol(code_point);
    if (symbol >= kFirstCjkCodePoint) return true;
    letter_count += symbol != LanguageModel::kBoundary;
    has_digit |= code_point >= '0' && code_point <= '9';
  }
  return letter_count >= kMinLetterCount && !has_digit;
}

std::vector<int> Rescorer::list_non_letters(const std::vector<int>& letters) const {
  std::vector<int> result;
  std::copy_if(letters.begin(), letters.end(), std::back_inserter(result), [&](int letter) {
    return model->to_symbol(code_points[letter]) == LanguageModel::kBoundary;
  });
  return result;
}

float Rescorer::score_last(const int* letters, int count, bool appends_boundary) const {
  std::array<int, LanguageModel::kOrder> symbols;
  symbols.fill(LanguageModel::kBoundary);
  for (int i = appends_boundary; i < LanguageModel::kOrder && count > 0; ++i) {
    symbols[i] = model->to_symbol(code_points[letters[--count]]);
  }
  return model->score_symbol(symbols.data());
}

double Rescorer::compute_prior(const std::vector<int>& letters) const {
  const int count = int(letters.size());
  double total = score_last(letters.data(), count, true);
  for (int i = 1; i <= count; ++i) total += score_last(letters.data(), i, false);
  return std::exp(std::clamp(total, kMinLogPrior, 600.0));
}

std::optional<RescoredText> Rescorer::rescore(const float* probabilities, int step_count,
                                              const std::vector<int>& letters,
                                              double probability) const {
  if (!model || probability > kMaxProbability || !is_eligible(letters)) return std::nullopt;
  const int class_count = int(code_points.size()) + 1;
  const std::vector<Hypothesis> hypotheses = run_beam_search(
      probabilities, step_count, class_count, true, kBeamWidth, kMinClassProbability,
      [&](const int* suffix, int count) { return std::exp(score_last(suffix, count, false)); });
  const std::vector<int> non_letters = list_non_letters(letters);
  double best_weight = probability * compute_prior(letters);
  double total_weight = best_weight, total_probability = probability;
  std::vector<const std::vector<int>*> seen{&letters};
  RescoredText result;
  for (const Hypothesis& hypothesis : hypotheses) {
    const std::vector<int>& text = hypothesis.labels;
    const auto is_equal = [&](const std::vector<int>* other) { return *other == text; };
    if (text.empty() || std::any_of(seen.begin(), seen.end(), is_equal)) continue;
    seen.push_back(&text);
    if (list_non_letters(text) != non_letters) continue;
    const double likelihood = compute_ctc_likelihood(probabilities, step_count, class_count, text);
    const double weight = likelihood * compute_prior(text);
    total_probability += likelihood;
    total_weight += weight;
    if (weight > best_weight) {
      best_weight = weight;
      result.path = hypothesis.path;
    }
  }
  if (!(total_weight > 0)) return std::nullopt;
  result.probability = std::min(best_weight / total_weight * total_probability, 1.0);
  return result;
}

}  // namespace abc
