// Linking of words, and of overlapping fragments of words, into lines of text.
#pragma once

#include <vector>

#include "geometry/curves.h"

namespace abc {

constexpr int kCenterlinePointCount = 5;

struct Centerline {
  std::array<Point, kCenterlinePointCount> points;  // In reading direction.
  double height;                                    // Positive.
};

Centerline compute_centerline(Outline outline);

struct LinkConfig {
  double max_gap;  // In heights. A negative value is the minimum overlap.
  double max_height_ratio;
};

struct LineMember {
  int index;
  double start, end;  // In pixels along the line, from an arbitrary origin.
};

// Returns the members of each line by ascending center. Lines grow from the first unassigned word
// of `words`, so better words should come first. Each word is in exactly one line.
std::vector<std::vector<LineMember>> link_words(const std::vector<Centerline>& words,
                                                const LinkConfig& config);

}  // namespace abc
