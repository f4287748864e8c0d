// Selection among the probable CTC readings of a word, with a language model as the prior.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "decoding/language_model.h"

namespace abc {

struct RescoredText {
  std::vector<int> path;  // A letter per time step, or empty if the greedy text is the best.
  double probability;     // The text's posterior, times the recognizer's mass of all candidates.
};

struct Rescorer {
  std::shared_ptr<const LanguageModel> model;
  std::vector<int> code_points;  // For each class except the blank.

  // Returns the best text that differs from the greedy `letters` only in letters of the model, or
  // nothing if `letters` is confident or resembles a code. `probabilities` is [step][class], and
  // `probability` is that of `letters`.
  std::optional<RescoredText> rescore(const float* probabilities, int step_count,
                                      const std::vector<int>& letters, double probability) const;

 private:
  bool is_eligible(const std::vector<int>& letters) const;
  std::vector<int> list_non_letters(const std::vector<int>& letters) const;
  float score_last(const int* letters, int count, bool appends_boundary) const;
  double compute_prior(const std::vector<int>& letters) const;
};

}  // namespace abc
