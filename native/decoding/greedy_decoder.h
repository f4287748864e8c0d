// Greedy decoding of a recognizer's logits, which are [time step][class]. The last class is the CTC
// blank, or the attention decoder's end token. A letter is a class after case folding.
#pragma once

#include <cstdint>
#include <vector>

#include "decoding/rescoring.h"

namespace abc {

struct Transcription {
  std::vector<int> characters;  // Class indices.
  std::vector<float> scores;    // The peak probability of each character's letter.
  double confidence;
  std::vector<int> peak_steps;  // The time step of each score.
};

struct DecodedWord : Transcription {
  int start_step, stop_step;  // The time steps between the spaces on both sides.
};

struct GreedyDecoder {
  std::vector<int> letter_indices;  // For each class, the class of its case-folded form.
  std::vector<uint8_t> is_allowed;  // For each class.
  // With CTC, repeated letters are merged. Otherwise end tokens are skipped, as in AdelaiDet.
  bool is_ctc;
  Rescorer rescorer;  // If it has a model, it may replace the best path.

  int get_class_count() const { return int(letter_indices.size()); }
  // Returns the softmax [time step][class], with each class's probability moved to its letter.
  std::vector<float> compute_letter_probabilities(const float* logits, int step_count) const;
  // `path` has a letter for each time step. If it is empty, the most probable allowed ones are
  // used.
  Transcription decode(const float* logits, int step_count, std::vector<int> path) const;
  // Decodes the best CTC path, and splits it at the class `space`. A word's confidence includes the
  // spaces that separate it from its neighbors, so that an uncertain split lowers both.
  std::vector<DecodedWord> decode_words(const float* logits, int step_count, int space) const;

 private:
  std::vector<int> find_best_path(const float* probabilities, int step_count) const;
  // Returns the characters of `path` from `start_step` to `stop_step`, with its probability.
  Transcription collapse_path(const float* logits, const float* probabilities,
                              const std::vector<int>& path, int start_step, int stop_step) const;
  // Replaces `word`, which was collapsed from these steps of `path`, by the rescorer's choice.
  // Returns the factor by which its probability changes.
  double rescore_word(const float* logits, const float* probabilities, std::vector<int>& path,
                      int start_step, int stop_step, Transcription& word) const;
  std::vector<int> fold_case(const std::vector<int>& characters) const;
  // Returns the probability of the letter sequence `text`, given the letter `probabilities`.
  double compute_text_probability(const float* probabilities, int step_count,
                                  const std::vector<int>& text) const;
};

}  // namespace abc
