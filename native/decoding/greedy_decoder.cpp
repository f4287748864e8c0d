#include "decoding/greedy_decoder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "decoding/beam_search.h"

#include "utils/multiversion.h"
#include "utils/vector_math.h"

namespace abc {
namespace {

// Classes this far below the maximum logit have about 1e-7 of its probability, and are skipped.
constexpr float kMinRelativeLogit = -16;

constexpr int kLanes = 8;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

// Writes the softmax of `count` logits. `out` has room for a further `kLanes` values.
ABC_MULTIVERSION void compute_softmax(const float* logits, int count, float* out) {
  std::copy_n(logits, count, out);
  std::fill_n(out + count, kLanes, -__builtin_inff());
  Floats x, maxima = out[count] - Floats{}, totals{};
  for (int c = 0; c < count; c += kLanes) {
    std::memcpy(&x, out + c, sizeof x);
    maxima = x > maxima ? x : maxima;
  }
  float max_logit = maxima[0], total = 0;
  for (int lane = 1; lane < kLanes; ++lane) max_logit = std::max(max_logit, maxima[lane]);
  for (int c = 0; c < count; c += kLanes) {
    std::memcpy(&x, out + c, sizeof x);
    x -= max_logit;
    const auto is_significant = x > kMinRelativeLogit;
    x = is_significant ? compute_exp<Floats, Bits>(is_significant ? x : Floats{}) : Floats{};
    totals += x;
    std::memcpy(out + c, &x, sizeof x);
  }
  for (int lane = 0; lane < kLanes; ++lane) total += totals[lane];
  const float scale = total > 0 ? 1 / total : 0;
  for (int c = 0; c < count; ++c) out[c] *= scale;
}

}  // namespace

std::vector<float> GreedyDecoder::compute_letter_probabilities(const float* logits,
                                                               int step_count) const {
  const int class_count = get_class_count();
  std::vector<int> folded_classes;
  for (int c = 0; c < class_count; ++c) {
    if (letter_indices[c] != c) folded_classes.push_back(c);
  }
  std::vector<float> result(size_t(step_count) * class_count + kLanes);
  for (float* row = result.data(); step_count-- > 0; row += class_count, logits += class_count) {
    compute_softmax(logits, class_count, row);
    for (int c : folded_classes) row[letter_indices[c]] += std::exchange(row[c], 0);
  }
  result.resize(result.size() - kLanes);
  return result;
}

std::vector<int> GreedyDecoder::find_best_path(const float* probabilities, int step_count) const {
  const int blank = get_class_count() - 1;
  std::vector<int> path;
  for (const float* row = probabilities; step_count-- > 0; row += blank + 1) {
    int best_class = blank;
    for (int c = 0; c < blank && row[best_class] <= 0.5f; ++c) {
      if (is_allowed[c] && row[letter_indices[c]] > row[best_class]) best_class = letter_indices[c];
    }
    path.push_back(best_class);
  }
  return path;
}

Transcription GreedyDecoder::collapse_path(const float* logits, const float* probabilities,
                                           const std::vector<int>& path, int start_step,
                                           int stop_step) const {
  const int class_count = get_class_count(), blank = class_count - 1;
  Transcription result{{}, {}, 1, {}};
  for (int step = start_step; step < stop_step; ++step) {
    const float probability = probabilities[size_t(step) * class_count + path[step]];
    result.confidence *= probability;
    if (path[step] == blank) continue;
    if (!is_ctc || step == start_step || path[step - 1] != path[step]) {
      result.peak_steps.push_back(step);
      result.scores.push_back(probability);
    } else if (probability > result.scores.back()) {
      result.peak_steps.back() = step;
      result.scores.back() = probability;
    }
  }
  for (int step : result.peak_steps) {
    const float* row = logits + size_t(step) * class_count;
    int best_class = -1;
    for (int c = 0; c < blank; ++c) {
      if (letter_indices[c] == path[step] && is_allowed[c] &&
          (best_class < 0 || row[c] > row[best_class])) {
        best_class = c;
      }
    }
    result.characters.push_back(best_class < 0 ? path[step] : best_class);
  }
  return result;
}

std::vector<int> GreedyDecoder::fold_case(const std::vector<int>& characters) const {
  std::vector<int> letters;
  for (int character : characters) letters.push_back(letter_indices[character]);
  return letters;
}

double GreedyDecoder::rescore_word(const float* logits, const float* probabilities,
                                   std::vector<int>& path, int start_step, int stop_step,
                                   Transcription& word) const {
  if (!rescorer.model) return 1;
  const float* rows = probabilities + size_t(start_step) * get_class_count();
  const std::vector<int> letters = fold_case(word.characters);
  const double probability = compute_text_probability(rows, stop_step - start_step, letters);
  const auto rescored = rescorer.rescore(rows, stop_step - start_step, letters, probability);
  if (!rescored || !(probability > 0)) return 1;
  if (!rescored->path.empty()) {
    std::copy(rescored->path.begin(), rescored->path.end(), path.begin() + start_step);
    word = collapse_path(logits, probabilities, path, start_step, stop_step);
  }
  return rescored->probability / probability;
}

Transcription GreedyDecoder::decode(const float* logits, int step_count,
                                    std::vector<int> path) const {
  const std::vector<float> probabilities = compute_letter_probabilities(logits, step_count);
  if (int(path.size()) < step_count) path = find_best_path(probabilities.data(), step_count);
  Transcription result = collapse_path(logits, probabilities.data(), path, 0, step_count);
  if (is_ctc) {
    const double probability =
        compute_text_probability(probabilities.data(), step_count, fold_case(result.characters));
    const double factor = rescore_word(logits, probabilities.data(), path, 0, step_count, result);
    result.confidence = std::min(probability * factor, 1.0);
  }
  return result;
}

std::vector<DecodedWord> GreedyDecoder::decode_words(const float* logits, int step_count,
                                                     int space) const {
  const int class_count = get_class_count(), blank = class_count - 1;
  std::vector<float> probabilities = compute_letter_probabilities(logits, step_count);
  std::vector<int> path = find_best_path(probabilities.data(), step_count);
  std::vector<DecodedWord> words;
  for (int start = 0, stop; start < step_count; start = stop + 1) {
    stop = int(std::find(path.begin() + start, path.end(), space) - path.begin());
    DecodedWord word{collapse_path(logits, probabilities.data(), path, start, stop), start, stop};
    if (!word.characters.empty()) words.push_back(std::move(word));
  }
  // Between two words, any space separates them. Elsewhere in a gap, a space equals a blank.
  std::vector<double> split_probabilities(words.size() + 1, 1);
  for (size_t i = 0; i <= words.size() && space >= 0; ++i) {
    const int stop = i < words.size() ? words[i].peak_steps.front() : step_count;
    double no_space_probability = 1;
    for (int step = i ? words[i - 1].peak_steps.back() + 1 : 0; step < stop; ++step) {
      float* row = &probabilities[size_t(step) * class_count];
      no_space_probability *= 1 - std::min(row[space], 1.0f);
      row[blank] += std::exchange(row[space], 0);
    }
    if (i > 0 && i < words.size()) split_probabilities[i] = 1 - no_space_probability;
  }
  for (size_t i = 0; i < words.size(); ++i) {
    DecodedWord& word = words[i];
    // The outer words also answer for the margins, where a sign or a digit may be missed.
    const int start = i ? word.start_step : 0;
    const int stop = i + 1 < words.size() ? word.stop_step : step_count;
    const double probability = compute_text_probability(&probabilities[size_t(start) * class_count],
                                                        stop - start, fold_case(word.characters));
    const double factor =
        rescore_word(logits, probabilities.data(), path, word.start_step, word.stop_step, word);
    word.confidence =
        split_probabilities[i] * split_probabilities[i + 1] * std::min(probability * factor, 1.0);
  }
  return words;
}

double GreedyDecoder::compute_text_probability(const float* probabilities, int step_count,
                                               const std::vector<int>& text) const {
  if (is_ctc) {
    return std::min(compute_ctc_likelihood(probabilities, step_count, get_class_count(), text),
                    1.0);
  }
  const int length = int(text.size());
  double product = length <= step_count;
  for (int i = 0; i < std::min(length + 1, step_count); ++i) {
    product *= probabilities[size_t(i) * get_class_count() +
                             (i < length ? text[i] : get_class_count() - 1)];
  }
  return std::min(product, 1.0);
}

}  // namespace abc
