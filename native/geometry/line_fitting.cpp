#include "geometry/line_fitting.h"

#include <algorithm>

namespace abc {
namespace {

constexpr int kSamplesPerWord = 5, kMaxUnknowns = kMaxOrder + 1;
// Word boxes follow ascenders and descenders, so a straight line has residuals of this many
// heights.
constexpr double kMaxStraightResidual = 0.22;
// In radians, between the normals at both ends of a line.
constexpr double kMaxStraightTurn = 0.1;
// The weights of the penalty on second differences, relative to the sum of the sample weights.
constexpr double kStraightPenalty = 1e3, kCurvedPenalty = 2e-5;

// A point of a center line, with the vector from it to the top edge.
struct Frame {
  Point center, upward;

  void add(double weight, const Frame& other) {
    center += weight * other.center, upward += weight * other.upward;
  }
  // Returns the signed distance of `point` above the center line.
  double measure_offset(Point point) const {
    return ((point - center) * std::conj(normalize(upward))).real();
  }
};

using Curve = std::array<Frame, kMaxUnknowns>;

struct Sample : Frame {
  std::array<double, kMaxUnknowns> basis;
  double word_height;

  Frame evaluate(const Curve& curve) const {
    Frame frame;
    for (int i = 0; i < kMaxUnknowns; ++i) frame.add(basis[i], curve[i]);
    return frame;
  }
};

struct NormalEquations {
  int size;
  double gram[kMaxUnknowns][kMaxUnknowns] = {}, total_weight = 0;
  Curve moments = {};

  void add_sample(const Sample& sample, double weight) {
    total_weight += weight;
    for (int i = 0; i < size; ++i) {
      moments[i].add(weight * sample.basis[i], sample);
      for (int j = 0; j < size; ++j) gram[i][j] += weight * sample.basis[i] * sample.basis[j];
    }
  }
};

// The matrix is positive definite, so Gauss-Jordan elimination needs no pivoting.
Curve solve_with_penalty(NormalEquations equations, double penalty) {
  auto& [size, gram, total_weight, curve] = equations;
  constexpr int kDifference[] = {1, -2, 1};
  for (int first = 0; first + 2 < size; ++first) {
    for (int i = 0; i < 9; ++i) {
      gram[first + i / 3][first + i % 3] +=
          penalty * total_weight * kDifference[i / 3] * kDifference[i % 3];
    }
  }
  for (int pivot = 0; pivot < size; ++pivot) {
    for (int i = 0; i < size; ++i) {
      if (i == pivot) continue;
      const double factor = -gram[i][pivot] / gram[pivot][pivot];
      for (int j = pivot; j < size; ++j) gram[i][j] += factor * gram[pivot][j];
      curve[i].add(factor, curve[pivot]);
    }
  }
  for (int i = 0; i < size; ++i) curve[i].center /= gram[i][i], curve[i].upward /= gram[i][i];
  return curve;
}

double compute_residual(const Curve& curve, const std::vector<Sample>& samples) {
  double residual = 0;
  for (const Sample& sample : samples) {
    const double offset = sample.evaluate(curve).measure_offset(sample.center);
    residual = std::max(residual, std::abs(offset) / sample.word_height);
  }
  return residual;
}

// Writes the outline around `curve` that covers the mean extent of each word.
void write_outline(const Curve& curve, const std::vector<Sample>& samples, int order, double* out) {
  double above = -INFINITY, below = -INFINITY;
  for (auto word = samples.begin(); word != samples.end(); word += kSamplesPerWord) {
    double mean_extent = 0, mean_offset = 0;
    for (auto sample = word; sample != word + kSamplesPerWord; ++sample) {
      const Frame fitted = sample->evaluate(curve);
      const double divisor = kSamplesPerWord * std::max(compute_length(fitted.upward), kMinLength);
      mean_extent += compute_length(sample->upward) / divisor;
      mean_offset += fitted.measure_offset(sample->center) / divisor;
    }
    above = std::max(above, mean_extent + mean_offset);
    below = std::max(below, mean_extent - mean_offset);
  }
  for (int i = 0; i <= order; ++i) {
    const auto [center, upward] = curve[i];
    write_column({center + above * upward, center - below * upward}, order, i, out);
  }
}

}  // namespace

void normalize_spans(std::vector<LineMember>& members) {
  double start = INFINITY, end = -INFINITY;
  for (const LineMember& member : members) {
    start = std::min(start, member.start), end = std::max(end, member.end);
  }
  // Samples at a single t would not determine a curve.
  const bool has_length = end - start > kMinLength;
  for (LineMember& member : members) {
    member.start = has_length ? (member.start - start) / (end - start) : 0;
    member.end = has_length ? (member.end - start) / (end - start) : 1;
  }
}

double fit_line(Outline outlines, const double* weights, const std::vector<LineMember>& members,
                double* out) {
  const int order = outlines.order;
  NormalEquations equations{order + 1};
  std::vector<Sample> samples;
  samples.reserve(members.size() * kSamplesPerWord);
  for (const auto [index, start, end] : members) {
    const auto [length, height] = compute_dimensions(outlines[index]);
    for (int i = 0; i < kSamplesPerWord; ++i) {
      const double position = i / (kSamplesPerWord - 1.0);
      const Column column = evaluate_column(outlines[index], position);
      samples.push_back({{column.get_center(), (column.top - column.bottom) * 0.5},
                         compute_bernstein_basis(order, start + position * (end - start)),
                         std::max(height, kMinLength)});
      equations.add_sample(samples.back(),
                           weights[index] * std::sqrt(std::max(length, kMinLength)));
    }
  }
  const Curve straight = solve_with_penalty(equations, kStraightPenalty),
              curved = solve_with_penalty(equations, kCurvedPenalty);
  // Words of different heights make a straight line look curved, but do not turn its normals.
  const double turn = std::arg(curved[order].upward * std::conj(normalize(curved[0].upward)));
  const double residual = compute_residual(straight, samples);
  const bool is_curved =
      residual > kMaxStraightResidual * (1 + (std::abs(turn) < kMaxStraightTurn));
  write_outline(is_curved ? curved : straight, samples, order, out);
  return is_curved ? compute_residual(curved, samples) : residual;
}

}  // namespace abc
