// Merges the cells of the `edge` detector's score maps into one outline per word.
#pragma once

#include <vector>

namespace abc {

// One cell of a score map.
struct Cell {
  const float* prediction;  // The score's logit, the log of a scale, and control point offsets.
  double x, y;              // The center, in cells.
  double width, height;     // In image pixels.
};

struct MergeConfig {
  double cell_threshold, outline_threshold, merge_iou, max_log_scale, min_length, min_height;
};

struct ScoredOutlines {
  std::vector<double> points, scores;
};

// Clusters the cells above `cell_threshold` by IoU, in descending order of score. Returns the
// weighted mean outline of each cluster whose best score reaches `outline_threshold`, if that
// outline is at least `min_length` long and `min_height` high.
ScoredOutlines merge_candidates(std::vector<Cell> cells, int point_count,
                                const MergeConfig& config);

}  // namespace abc
