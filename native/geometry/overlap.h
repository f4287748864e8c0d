// Intersection areas of polygons, convex or not, and greedy clustering by overlap.
#pragma once

#include <vector>

#include "geometry/outline.h"

namespace abc {

class Polygon {
 public:
  // `points` are (x, y) pairs in either winding order, and must outlive the polygon.
  Polygon(const double* points, int point_count);
  double get_area() const;
  double compute_intersection(const Polygon& other) const;
  // Inexpensive bounds on the intersection area.
  double compute_intersection_upper_bound(const Polygon& other) const;
  double compute_intersection_lower_bound(const Polygon& other) const;

  static constexpr int kLanes = 4;

 private:
  // Edges as a structure of arrays, starting at their left ends. Vertical edges and unused lanes
  // have zero width.
  struct EdgeGroup {
    double left[kLanes], right[kLanes], y[kLanes], slope[kLanes], sign[kLanes];
  };

  const double* points_;
  int point_count_;
  double left_, top_, right_, bottom_, signed_area_;
  std::vector<EdgeGroup> edge_groups_;
};

// The overlap of outlines is that of polygons with this many points on each edge.
constexpr int kOverlapPointsPerSide = 5;

// Returns the indices of `scores` in descending order, with ties by index and NaN last.
std::vector<int> rank_by_score(const double* scores, int count);

// Assigns each outline, in the order of `ranking`, to the cluster whose leader it overlaps most, if
// the overlap exceeds `threshold`. Otherwise it leads a new cluster. Returns the index of each
// outline's leader. The overlap is the IoU, or with `is_relative_to_smaller` the intersection over
// the smaller area. All outlines have the same order.
std::vector<int> find_leaders(const std::vector<Outline>& outlines, const std::vector<int>& ranking,
                              double threshold, bool is_relative_to_smaller);

}  // namespace abc
