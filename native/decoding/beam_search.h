// Beam search over a recognizer's time steps. The last class is the blank.
#pragma once

#include <functional>
#include <vector>

namespace abc {

struct Hypothesis {
  std::vector<int> labels;
  std::vector<int> path;  // One alignment of `labels`: a class per time step.
  double probability;     // Summed over the alignments that end in the same class.
};

// Returns the factor of the last of `count` labels, which are the end of a hypothesis.
using LabelPrior = std::function<double(const int* labels, int count)>;
constexpr int kMaxPriorLabels = 5;

// Returns up to `beam_width` hypotheses, by descending probability. `probabilities` is
// [step][class]. A class at or below `min_probability` is not expanded. With a `prior`, the
// hypotheses' probabilities include it, and are relative to the best one's.
std::vector<Hypothesis> run_beam_search(const float* probabilities, int step_count, int class_count,
                                        bool is_ctc, int beam_width, double min_probability,
                                        const LabelPrior& prior = nullptr);

// Returns the probability of `labels`, summed over their CTC alignments.
double compute_ctc_likelihood(const float* probabilities, int step_count, int class_count,
                              const std::vector<int>& labels);

}  // namespace abc
