// Evaluation and transformation of outlines.
#pragma once

#include <array>
#include <cmath>
#include <complex>

#include "geometry/outline.h"

namespace abc {

// x + iy, so that multiplication by the conjugate of a direction rotates.
using Point = std::complex<double>;

// A lower bound on lengths that are used as divisors, in pixels.
constexpr double kMinLength = 1e-6;

inline double compute_length(Point vector) {
  return std::sqrt(vector.real() * vector.real() + vector.imag() * vector.imag());
}

// Zero becomes 1.
inline Point normalize(Point vector) {
  const double length = compute_length(vector);
  return length > 0 ? vector / length : Point(1);
}

// Corresponding points of the top and the bottom edge.
struct Column {
  Point top, bottom;

  Point at(double v) const { return top + v * (bottom - top); }
  Point get_center() const { return (top + bottom) * 0.5; }
};

// Returns the control points `index` of both edges, counted in reading direction.
inline Column read_column(Outline outline, int index) {
  const double *top = outline.points + 2 * index,
               *bottom = outline.points + 2 * (2 * outline.order + 1 - index);
  return {{top[0], top[1]}, {bottom[0], bottom[1]}};
}

inline void write_column(Column column, int order, int index, double* points) {
  double *top = points + 2 * index, *bottom = points + 2 * (2 * order + 1 - index);
  top[0] = column.top.real(), top[1] = column.top.imag();
  bottom[0] = column.bottom.real(), bottom[1] = column.bottom.imag();
}

// De Casteljau's algorithm on both edges, with the parameter `get_parameter(degree)` in each pass.
template <typename Function>
Column evaluate_blossom(Outline outline, Function get_parameter) {
  Point top[kMaxOrder + 1], bottom[kMaxOrder + 1];
  for (int i = 0; i <= outline.order; ++i) {
    const Column column = read_column(outline, i);
    top[i] = column.top, bottom[i] = column.bottom;
  }
  for (int degree = outline.order; degree > 0; --degree) {
    const double t = get_parameter(degree);
    for (int i = 0; i < degree; ++i) {
      top[i] += t * (top[i + 1] - top[i]);
      bottom[i] += t * (bottom[i + 1] - bottom[i]);
    }
  }
  return {top[0], bottom[0]};
}

inline Column evaluate_column(Outline outline, double t, double scale = 1) {
  const Column column = evaluate_blossom(outline, [t](int) { return t; });
  return {column.top * scale, column.bottom * scale};
}

// The length of the center line, and the mean height.
struct Dimensions {
  double length, height;
};

Dimensions compute_dimensions(Outline outline);

std::array<double, kMaxOrder + 1> compute_bernstein_basis(int order, double t);

// These write an outline of the same order to `out`, which must not overlap `outline`.

// The part from t = `start` to t = `stop`. Values outside [0, 1] extrapolate.
void extract_section(Outline outline, double start, double stop, double* out);
// Adds a margin at both ends (`along`) and above and below (`across`), in heights.
void add_margins(Outline outline, double along, double across, double* out);

}  // namespace abc
