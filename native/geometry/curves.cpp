#include "geometry/curves.h"

#include <algorithm>

namespace abc {

Dimensions compute_dimensions(Outline outline) {
  constexpr int kSampleCount = 7;
  Dimensions sums{};
  Point previous_center;
  for (int i = 0; i < kSampleCount; ++i) {
    const Column column = evaluate_column(outline, i / (kSampleCount - 1.0));
    sums.height += compute_length(column.top - column.bottom);
    if (i > 0) sums.length += compute_length(column.get_center() - previous_center);
    previous_center = column.get_center();
  }
  return {sums.length, sums.height / kSampleCount};
}

std::array<double, kMaxOrder + 1> compute_bernstein_basis(int order, double t) {
  std::array<double, kMaxOrder + 1> basis{1};
  for (int degree = 1; degree <= order; ++degree) {
    for (int i = degree; i > 0; --i) basis[i] = (1 - t) * basis[i] + t * basis[i - 1];
    basis[0] *= 1 - t;
  }
  return basis;
}

void extract_section(Outline outline, double start, double stop, double* out) {
  for (int i = 0; i <= outline.order; ++i) {
    auto get_parameter = [&](int degree) { return degree <= i ? stop : start; };
    write_column(evaluate_blossom(outline, get_parameter), outline.order, i, out);
  }
}

void add_margins(Outline outline, double along, double across, double* out) {
  const auto [length, height] = compute_dimensions(outline);
  // Cubics diverge far outside [0, 1], so each end extends by at most half the length.
  const double extension = std::min(along * height / std::max(length, kMinLength), 0.5);
  extract_section(outline, -extension, 1 + extension, out);
  for (int i = 0; i <= outline.order; ++i) {
    const Column column = read_column({out, outline.order}, i);
    const Point offset = (column.top - column.bottom) * across;
    write_column({column.top + offset, column.bottom - offset}, outline.order, i, out);
  }
}

}  // namespace abc
