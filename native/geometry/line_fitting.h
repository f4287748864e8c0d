// One outline for a chain of word outlines, by least squares.
#pragma once

#include <vector>

#include "geometry/linking.h"

namespace abc {

// Maps the starts and ends of `members` to the parameter t of their line, from 0 to 1.
void normalize_spans(std::vector<LineMember>& members);

// Fits an outline around `members`, whose spans are normalized, and writes it to `out`. They index
// `outlines` and the positive `weights`. Returns the largest distance of a member's center line
// from that of the result, in the member's heights.
//
// A line is straight unless its words deviate from that. Its height covers its tallest word.
double fit_line(Outline outlines, const double* weights, const std::vector<LineMember>& members,
                double* out);

}  // namespace abc
