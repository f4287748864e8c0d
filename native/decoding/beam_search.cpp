#include "decoding/beam_search.h"

#include <algorithm>
#include <map>

namespace abc {
namespace {

// A sequence of classes, as a reference to its prefix, so that extending it takes constant time.
struct Link {
  int prefix, last_class;
};
constexpr int kEmpty = -1;

std::vector<int> unwind(const std::vector<Link>& links, int index) {
  std::vector<int> classes;
  for (; index != kEmpty; index = links[index].prefix) classes.push_back(links[index].last_class);
  return {classes.rbegin(), classes.rend()};
}

double apply_prior(const LabelPrior& prior, const std::vector<Link>& links, int index) {
  int suffix[kMaxPriorLabels], start = kMaxPriorLabels;
  for (; index != kEmpty && start > 0; index = links[index].prefix) {
    suffix[--start] = links[index].last_class;
  }
  return prior(suffix + start, kMaxPriorLabels - start);
}

struct BeamEntry {
  int labels, last_class, path;  // `labels` and `path` are indices of links.
  double probability;
};

}  // namespace

std::vector<Hypothesis> run_beam_search(const float* probabilities, int step_count, int class_count,
                                        bool is_ctc, int beam_width, double min_probability,
                                        const LabelPrior& prior) {
  const int blank = class_count - 1;
  std::vector<Link> links;
  auto append = [&](int prefix, int last_class) {
    links.push_back({prefix, last_class});
    return int(links.size()) - 1;
  };
  // Equal label sequences share one link, so they compare equal by index.
  std::map<std::pair<int, int>, int> label_links;
  std::vector<BeamEntry> beam{{kEmpty, blank, kEmpty, 1}}, next;
  for (int step = 0; step < step_count; ++step, probabilities += class_count) {
    next.clear();
    for (int c = 0; c < class_count; ++c) {
      if (!(probabilities[c] > min_probability)) continue;
      const size_t first_of_class = next.size();
      for (const BeamEntry& entry : beam) {
        double probability = entry.probability * probabilities[c];
        if (probability <= min_probability / beam_width) break;
        int labels = entry.labels;
        if (c != blank && !(is_ctc && c == entry.last_class)) {
          const auto [position, is_new] = label_links.try_emplace({labels, c});
          if (is_new) position->second = append(labels, c);
          labels = position->second;
          if (prior) probability *= apply_prior(prior, links, labels);
        }
        // The beam is sorted, so the first path to reach an entry is among its most probable.
        const auto duplicate = std::find_if(next.begin() + first_of_class, next.end(),
                                            [&](const auto& e) { return e.labels == labels; });
        if (duplicate != next.end()) {
          duplicate->probability += probability;
        } else {
          next.push_back({labels, c, append(entry.path, c), probability});
        }
      }
    }
    std::stable_sort(next.begin(), next.end(),
                     [](const auto& a, const auto& b) { return a.probability > b.probability; });
    beam.assign(next.begin(), next.begin() + std::min(next.size(), size_t(beam_width)));
    if (!prior) continue;
    for (BeamEntry& entry : beam) entry.probability /= next.front().probability;
  }
  std::vector<Hypothesis> hypotheses;
  for (const BeamEntry& entry : beam) {
    hypotheses.push_back(
        {unwind(links, entry.labels), unwind(links, entry.path), entry.probability});
  }
  return hypotheses;
}

// The forward algorithm (Graves et al., 2006). Odd states are labels, even ones blanks.
double compute_ctc_likelihood(const float* probabilities, int step_count, int class_count,
                              const std::vector<int>& labels) {
  const int state_count = 2 * int(labels.size()) + 1;
  std::vector<double> alpha(state_count);
  alpha[0] = 1;
  for (int step = 0; step < step_count; ++step, probabilities += class_count) {
    for (int s = state_count - 1; s >= 0; --s) {
      const bool may_skip = s % 2 && s >= 3 && labels[s / 2] != labels[s / 2 - 1];
      alpha[s] += (s > 0 ? alpha[s - 1] : 0) + (may_skip ? alpha[s - 2] : 0);
      alpha[s] *= probabilities[s % 2 ? labels[s / 2] : class_count - 1];
    }
  }
  return alpha[state_count - 1] + (state_count > 1 ? alpha[state_count - 2] : 0);
}

}  // namespace abc
