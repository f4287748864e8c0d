// The lines of the `edge` pipeline, and the relation of their words to the detections.
#pragma once

#include <vector>

#include "geometry/linking.h"

namespace abc {

struct Line {
  std::array<double, 2 * kMaxControlPoints> points;
  std::vector<LineMember> members;  // With spans in the parameter t of the line.
};

// Links the `count` detections from `outlines` into lines that one curve fits, and drops lines that
// overlap a much better one by more than `max_overlap`.
std::vector<Line> link_lines(Outline outlines, const double* scores, int count, double max_gap,
                             double max_overlap);

// A line whose members index `outlines` and `scores`.
struct LineView {
  Outline outline;
  double relative_height;  // In units of t.
  std::vector<LineMember> members;
  Outline outlines;
  const double* scores;
};

// An end of a member inside its line, which no better member extends across.
struct Boundary {
  double t;
  double score_margin;  // Over the best member that does extend across it.
};

std::vector<Boundary> find_boundaries(const LineView& line);

// The parameters t of the centers of a word's first and last character.
struct WordPosition {
  double first, last;
  int character_count;
};

// Writes an outline and a detection score for each of the `words` of `line`. The outline is that
// of the member with the word's extent, or else a section of the line.
void locate_words(const LineView& line, const std::vector<WordPosition>& words, double* outlines,
                  double* scores);

}  // namespace abc
