#include "geometry/overlap.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "geometry/curves.h"
#include "utils/multiversion.h"

namespace abc {
namespace {

struct Edge {
  double x0, y0, x1, y1;
};

Edge get_edge(const double* points, int point_count, int i) {
  const int next = i + 1 < point_count ? i + 1 : 0;
  return {points[2 * i], points[2 * i + 1], points[2 * next], points[2 * next + 1]};
}

using Doubles = double __attribute__((vector_size(8 * Polygon::kLanes)));

#define ABC_INLINE __attribute__((always_inline)) inline
ABC_INLINE Doubles min_lanes(Doubles a, Doubles b) { return a < b ? a : b; }
ABC_INLINE Doubles max_lanes(Doubles a, Doubles b) { return a > b ? a : b; }
ABC_INLINE Doubles load_lanes(const double* values) {
  Doubles result;
  std::memcpy(&result, values, sizeof result);
  return result;
}

std::vector<int> group_by_overlap(const std::vector<Polygon>& polygons, double threshold,
                                  bool is_relative_to_smaller) {
  std::vector<int> representatives, representative_indices, candidates;
  for (const Polygon& polygon : polygons) {
    const int index = int(representative_indices.size());
    int best_index = index;
    double max_overlap = threshold;
    auto compute_overlap = [&](int representative,
                               double (Polygon::*measure)(const Polygon&) const) {
      const double intersection = (polygon.*measure)(polygons[representative]);
      const double a = polygon.get_area(), b = polygons[representative].get_area();
      return intersection > 0
                 ? intersection / (is_relative_to_smaller ? std::min(a, b) : a + b - intersection)
                 : 0;
    };
    // The bounds decide most cases without the exact intersection.
    candidates.clear();
    for (int representative : representatives) {
      if (compute_overlap(representative, &Polygon::compute_intersection_upper_bound) > threshold) {
        candidates.push_back(representative);
      }
    }
    if (candidates.size() == 1 &&
        compute_overlap(candidates[0], &Polygon::compute_intersection_lower_bound) > threshold) {
      best_index = candidates[0];
      candidates.clear();
    }
    for (int representative : candidates) {
      const double exact_overlap = compute_overlap(representative, &Polygon::compute_intersection);
      if (exact_overlap > max_overlap) best_index = representative, max_overlap = exact_overlap;
    }
    if (best_index == index) representatives.push_back(index);
    representative_indices.push_back(best_index);
  }
  return representative_indices;
}

}  // namespace

Polygon::Polygon(const double* points, int point_count)
    : points_(points),
      point_count_(point_count),
      left_(INFINITY),
      top_(INFINITY),
      right_(-INFINITY),
      bottom_(-INFINITY),
      signed_area_(0),
      edge_groups_((point_count + kLanes - 1) / kLanes) {
  for (int i = 0; i < point_count; ++i) {
    const Edge edge = get_edge(points, point_count, i);
    left_ = std::min(left_, edge.x0);
    right_ = std::max(right_, edge.x0);
    top_ = std::min(top_, edge.y0);
    bottom_ = std::max(bottom_, edge.y0);
    signed_area_ += (edge.x1 - edge.x0) * (edge.y0 + edge.y1) / 2;
    const double slope = (edge.y1 - edge.y0) / (edge.x1 - edge.x0);
    if (!std::isfinite(slope)) continue;
    EdgeGroup& group = edge_groups_[i / kLanes];
    const int lane = i % kLanes, is_rightward = edge.x0 < edge.x1;
    group.left[lane] = is_rightward ? edge.x0 : edge.x1;
    group.right[lane] = is_rightward ? edge.x1 : edge.x0;
    group.y[lane] = is_rightward ? edge.y0 : edge.y1;
    group.slope[lane] = slope;
    group.sign[lane] = is_rightward ? 1 : -1;
  }
}

double Polygon::get_area() const { return std::abs(signed_area_); }

// A polygon is the signed sum of the trapezoids under its edges, so the intersection is the signed
// sum, over pairs of edges, of the area under both. This needs no clipping and has no degenerate
// cases.
ABC_MULTIVERSION double Polygon::compute_intersection(const Polygon& other) const {
  if (left_ >= other.right_ || other.left_ >= right_ || top_ >= other.bottom_ ||
      other.top_ >= bottom_) {
    return 0;
  }
  Doubles totals = {};
  for (int i = 0; i < point_count_; ++i) {
    const EdgeGroup& a = edge_groups_[i / kLanes];
    const int lane = i % kLanes;
    for (const EdgeGroup& b : other.edge_groups_) {
      const Doubles start_x = max_lanes(load_lanes(b.left), a.left[lane] - Doubles{});
      const Doubles width =
          max_lanes(min_lanes(load_lanes(b.right), a.right[lane] - Doubles{}) - start_x, Doubles{});
      const Doubles a0 = a.y[lane] + a.slope[lane] * (start_x - a.left[lane]),
                    a1 = a0 + a.slope[lane] * width;
      const Doubles b0 = load_lanes(b.y) + load_lanes(b.slope) * (start_x - load_lanes(b.left)),
                    b1 = b0 + load_lanes(b.slope) * width;
      // min(a, b) = (a + b) / 2 - |a - b| / 2, integrated over the common x range.
      const Doubles gap0 = a0 - b0, gap1 = a1 - b1,
                    gap_sum = max_lanes(gap0, -gap0) + max_lanes(gap1, -gap1);
      const Doubles gap =
          gap0 * gap1 >= 0 ? gap_sum / 2 : (gap0 * gap0 + gap1 * gap1) / (2 * gap_sum);
      const Doubles area = width * ((a0 + a1 + b0 + b1) / 4 - top_ - gap / 2);
      totals += width > 0 ? a.sign[lane] * load_lanes(b.sign) * area : Doubles{};
    }
  }
  const double total = totals[0] + totals[1] + totals[2] + totals[3];
  // A self-intersecting polygon can count an area twice.
  return std::min({std::abs(total), get_area(), other.get_area()});
}

double Polygon::compute_intersection_upper_bound(const Polygon& other) const {
  const double width = std::min(right_, other.right_) - std::max(left_, other.left_);
  const double height = std::min(bottom_, other.bottom_) - std::max(top_, other.top_);
  return std::min({std::max(width, 0.) * std::max(height, 0.), get_area(), other.get_area()});
}

// The symmetric difference lies within the area that is swept when each edge moves to the
// corresponding edge of `other`.
double Polygon::compute_intersection_lower_bound(const Polygon& other) const {
  if (point_count_ != other.point_count_) return 0;
  double twice_swept_area = 0;
  for (int i = 0; i < point_count_; ++i) {
    const Edge a = get_edge(points_, point_count_, i), b = get_edge(other.points_, point_count_, i);
    twice_swept_area += std::abs((a.x1 - a.x0) * (b.y1 - a.y0) - (a.y1 - a.y0) * (b.x1 - a.x0)) +
                        std::abs((b.x1 - b.x0) * (a.y0 - b.y0) - (b.y1 - b.y0) * (a.x0 - b.x0));
  }
  return (get_area() + other.get_area() - twice_swept_area / 2) / 2;
}

std::vector<int> rank_by_score(const double* scores, int count) {
  std::vector<int> ranking(count);
  std::iota(ranking.begin(), ranking.end(), 0);
  std::stable_sort(ranking.begin(), ranking.end(), [&](int a, int b) {
    return scores[a] > scores[b] || (std::isnan(scores[b]) && !std::isnan(scores[a]));
  });
  return ranking;
}

std::vector<int> find_leaders(const std::vector<Outline>& outlines, const std::vector<int>& ranking,
                              double threshold, bool is_relative_to_smaller) {
  if (outlines.empty()) return {};
  constexpr int kLastPoint = kOverlapPointsPerSide - 1;
  const int order = outlines[0].order;
  std::array<double, kMaxOrder + 1> bases[kOverlapPointsPerSide];
  for (int i = 0; i <= kLastPoint; ++i) {
    bases[i] = compute_bernstein_basis(order, double(i) / kLastPoint);
  }
  std::vector<std::array<double, 4 * kOverlapPointsPerSide>> vertices(outlines.size());
  std::vector<Polygon> polygons;
  polygons.reserve(outlines.size());
  for (int index : ranking) {
    for (int i = 0; i <= kLastPoint; ++i) {
      Column sum;
      for (int j = 0; j <= order; ++j) {
        const Column column = read_column(outlines[index], j);
        sum.top += bases[i][j] * column.top, sum.bottom += bases[i][j] * column.bottom;
      }
      write_column(sum, kLastPoint, i, vertices[index].data());
    }
    polygons.emplace_back(vertices[index].data(), 2 * kOverlapPointsPerSide);
  }
  const std::vector<int> groups = group_by_overlap(polygons, threshold, is_relative_to_smaller);
  std::vector<int> leaders(outlines.size());
  for (size_t i = 0; i < groups.size(); ++i) leaders[ranking[i]] = ranking[groups[i]];
  return leaders;
}

}  // namespace abc
