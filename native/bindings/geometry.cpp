#include <numeric>

#include "bindings/bindings.h"
#include "geometry/candidates.h"
#include "geometry/overlap.h"

namespace abc::bindings {
namespace {

using Floats = ContiguousArray<float>;
template <typename T>
using Pair = std::array<T, 2>;
// Cell indices and predictions, then a pyramid level's margin, extent, origin and scale.
using LevelCandidates =
    std::tuple<Indices, Floats, Pair<int>, Pair<int>, Pair<double>, Pair<double>>;

std::pair<Indices, Floats> select_candidates(const Floats& score_map, float min_logit) {
  require_shape(score_map.ndim() == 3 && score_map.shape(2) > 0, "score_map", score_map,
                "(rows, columns, channels)");
  const py::ssize_t channel_count = score_map.shape(2);
  const float* prediction = score_map.data();
  std::vector<int64_t> cells;
  std::vector<float> predictions;
  for (int64_t y = 0, height = score_map.shape(0), width = score_map.shape(1); y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, prediction += channel_count) {
      if (!(*prediction >= min_logit)) continue;
      cells.insert(cells.end(), {x, y});
      predictions.insert(predictions.end(), prediction, prediction + channel_count);
    }
  }
  const py::ssize_t count = cells.size() / 2;
  return {Indices({count, py::ssize_t(2)}, cells.data()),
          Floats({count, channel_count}, predictions.data())};
}

// Appends the candidates that lie in the area that their level covers.
void append_cells(const LevelCandidates& level, int stride, int point_count,
                  std::vector<Cell>& cells) {
  const auto& [indices, predictions, margin, extent, origin, scale] = level;
  require_shape(predictions.ndim() == 2 && predictions.shape(1) == 2 + 2 * point_count,
                "predictions", predictions, "(cells, 2 + 2 * control points)");
  require_shape(indices.size() == 2 * predictions.shape(0), "cells", indices, "(cells, 2)");
  const int64_t* index = indices.data();
  for (py::ssize_t i = 0; i < predictions.shape(0); ++i, index += 2) {
    Pair<double> center;
    bool is_covered = true;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t first = margin[axis] / stride,
                    end = (int64_t(extent[axis]) + stride / 2) / stride;
      is_covered &= first <= index[axis] && index[axis] < end;
      center[axis] = (origin[axis] + margin[axis]) / stride + (double(index[axis]) - first) + 0.5;
    }
    if (is_covered) {
      cells.push_back(
          {predictions.data(i), center[0], center[1], stride * scale[0], stride * scale[1]});
    }
  }
}

std::pair<Doubles, Doubles> merge_candidate_arrays(const std::vector<LevelCandidates>& levels,
                                                   int stride, int order, double cell_threshold,
                                                   double outline_threshold, double merge_iou,
                                                   double max_log_scale, double min_length,
                                                   double min_height) {
  require_range("stride", stride, 1, 256);
  require_range("order", order, 1, kMaxOrder);
  const py::ssize_t point_count = 2 * order + 2;
  std::vector<Cell> cells;
  for (const LevelCandidates& level : levels) append_cells(level, stride, int(point_count), cells);
  const MergeConfig config{cell_threshold, outline_threshold, merge_iou,
                           max_log_scale,  min_length,        min_height};
  const ScoredOutlines outlines = call_without_gil(
      [&] { return merge_candidates(std::move(cells), int(point_count), config); });
  const py::ssize_t count = outlines.scores.size();
  return {Doubles({count, point_count, py::ssize_t(2)}, outlines.points.data()),
          Doubles(count, outlines.scores.data())};
}

std::vector<Polygon> list_polygons(const std::vector<Doubles>& arrays) {
  std::vector<Polygon> polygons;
  for (const Doubles& points : arrays) {
    require_shape(points.ndim() == 2 && points.shape(1) == 2, "a polygon", points, "(points, 2)");
    polygons.emplace_back(points.data(), int(points.shape(0)));
  }
  return polygons;
}

Doubles compute_intersection_areas(const std::vector<Doubles>& first,
                                   const std::vector<Doubles>& second) {
  const std::vector<Polygon> rows = list_polygons(first), columns = list_polygons(second);
  Doubles areas({rows.size(), columns.size()});
  double* out = areas.mutable_data();
  for (const Polygon& row : rows) {
    for (const Polygon& column : columns) *out++ = row.compute_intersection(column);
  }
  return areas;
}

// Without `scores`, the outlines are in descending rank. Returns the ranking and the leaders.
std::pair<std::vector<int>, std::vector<int>> rank_and_group(const Doubles& outline_array,
                                                             const std::optional<Doubles>& scores,
                                                             double threshold, bool of_smaller) {
  const std::vector<Outline> outlines = list_outlines(outline_array);
  std::vector<int> ranking(outlines.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  if (scores) {
    require_count("scores", scores->size(), outlines.size());
    ranking = rank_by_score(scores->data(), int(outlines.size()));
  }
  return {ranking,
          call_without_gil([&] { return find_leaders(outlines, ranking, threshold, of_smaller); })};
}

Indices group_outlines(const Doubles& outlines, const std::optional<Doubles>& scores,
                       double threshold, bool of_smaller) {
  const std::vector<int> leaders = rank_and_group(outlines, scores, threshold, of_smaller).second;
  Indices result(leaders.size());
  std::copy(leaders.begin(), leaders.end(), result.mutable_data());
  return result;
}

Indices suppress_outlines(const Doubles& outlines, const Doubles& scores, double threshold,
                          bool of_smaller) {
  const auto [ranking, leaders] = rank_and_group(outlines, scores, threshold, of_smaller);
  std::vector<int64_t> survivors;
  for (int index : ranking) {
    if (leaders[index] == index) survivors.push_back(index);
  }
  return Indices(survivors.size(), survivors.data());
}

}  // namespace

void bind_geometry(py::module_& module) {
  module.attr("OVERLAP_POINTS_PER_SIDE") = kOverlapPointsPerSide;
  module.def("select_candidates", select_candidates);
  module.def("merge_candidates", merge_candidate_arrays);
  module.def("compute_intersection_areas", compute_intersection_areas);
  module.def("group_by_overlap", group_outlines);
  module.def("suppress", suppress_outlines);
}

}  // namespace abc::bindings
