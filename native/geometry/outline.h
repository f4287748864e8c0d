#pragma once

namespace abc {

constexpr int kMaxOrder = 5, kMaxControlPoints = 2 * kMaxOrder + 2;

// Control points (x, y) along the top edge, then back along the bottom.
struct Outline {
  const double* points;
  int order;

  int count_values() const { return 4 * (order + 1); }
  // Returns the outline `index` of a contiguous array that starts with this one.
  Outline operator[](long index) const { return {points + index * count_values(), order}; }
};

}  // namespace abc
