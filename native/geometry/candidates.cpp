#include "geometry/candidates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry/curves.h"
#include "geometry/overlap.h"

namespace abc {
namespace {

constexpr size_t kMaxCandidates = 50000;
// A cell predicts nearby control points most accurately. The weight of a point is score^3 /
// (distance to the point + kDistanceOffset word heights)^4, tuned on validation images.
constexpr double kDistanceOffset = 1.2;

struct Candidate {
  double score;
  Point points[kMaxControlPoints];
  double weights[kMaxControlPoints];

  Outline get_outline(int point_count) const {
    return {reinterpret_cast<const double*>(points), point_count / 2 - 1};
  }
};

// Keeps the cells whose score exceeds `min_score`, by descending score.
void select_cells(std::vector<Cell>& cells, double min_score) {
  const double min_logit = std::log(min_score / (1 - min_score));
  auto is_rejected = [&](const Cell& cell) { return !(cell.prediction[0] > min_logit); };
  cells.erase(std::remove_if(cells.begin(), cells.end(), is_rejected), cells.end());
  std::stable_sort(cells.begin(), cells.end(),
                   [](const Cell& a, const Cell& b) { return a.prediction[0] > b.prediction[0]; });
  cells.resize(std::min(cells.size(), kMaxCandidates));
}

Candidate decode_cell(const Cell& cell, int point_count, double max_log_scale) {
  auto get_channel = [&](int channel) -> double { return cell.prediction[channel]; };
  Candidate result{1 / (1 + std::exp(-get_channel(0))), {}, {}};
  const double scale = std::exp(std::min(get_channel(1), max_log_scale));
  auto get_offset = [&](int i) { return Point(get_channel(2 + 2 * i), get_channel(3 + 2 * i)); };
  const double height = scale * compute_length(get_offset(0) - get_offset(point_count - 1));
  for (int i = 0; i < point_count; ++i) {
    const Point offset = scale * get_offset(i);
    const double distance = (compute_length(offset) + kDistanceOffset * height + 0.5) * cell.width;
    result.points[i] = {(cell.x + offset.real()) * cell.width,
                        (cell.y + offset.imag()) * cell.height};
    result.weights[i] =
        result.score * result.score * result.score / (distance * distance * distance * distance);
  }
  return result;
}

// Adds the weighted points of `member` to `total`, rotated by 180 degrees if that is closer to
// `representative`.
void accumulate_outline(const Candidate& member, const Candidate& representative, int point_count,
                        Candidate& total) {
  auto compute_distance = [&](int shift) {
    double sum = 0;
    for (int i = 0; i < point_count; ++i) {
      const int j = i + shift - (i + shift >= point_count ? point_count : 0);
      sum += compute_length(member.points[j] - representative.points[i]);
    }
    return sum;
  };
  const int shift = compute_distance(point_count / 2) < compute_distance(0) ? point_count / 2 : 0;
  for (int i = 0; i < point_count; ++i) {
    const int j = (i + shift) % point_count;
    total.points[i] += member.weights[j] * member.points[j];
    total.weights[i] += member.weights[j];
  }
}

}  // namespace

ScoredOutlines merge_candidates(std::vector<Cell> cells, int point_count,
                                const MergeConfig& config) {
  select_cells(cells, config.cell_threshold);
  std::vector<Candidate> candidates;
  std::vector<Outline> cell_outlines;
  candidates.reserve(cells.size());
  for (const Cell& cell : cells) {
    candidates.push_back(decode_cell(cell, point_count, config.max_log_scale));
    cell_outlines.push_back(candidates.back().get_outline(point_count));
  }
  std::vector<int> ranking(cells.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  const std::vector<int> representative_indices =
      find_leaders(cell_outlines, ranking, config.merge_iou, false);

  std::vector<Candidate> totals;
  std::vector<size_t> total_indices(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    const Candidate& representative = candidates[representative_indices[i]];
    if (representative.score < config.outline_threshold) continue;
    if (representative_indices[i] == int(i)) {
      total_indices[i] = totals.size(), totals.push_back({representative.score, {}, {}});
    }
    accumulate_outline(candidates[i], representative, point_count,
                       totals[total_indices[representative_indices[i]]]);
  }
  ScoredOutlines outlines;
  for (Candidate& total : totals) {
    for (int i = 0; i < point_count; ++i) total.points[i] /= total.weights[i];
    const Outline outline = total.get_outline(point_count);
    const auto [length, height] = compute_dimensions(outline);
    if (!(length >= config.min_length && height >= config.min_height)) continue;
    outlines.scores.push_back(total.score);
    outlines.points.insert(outlines.points.end(), outline.points, outline.points + 2 * point_count);
  }
  return outlines;
}

}  // namespace abc
