#include "geometry/linking.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <queue>
#include <tuple>

namespace abc {
namespace {

constexpr int kSegmentCount = kCenterlinePointCount - 1;
// Offsets across the line, in heights: between neighbors, and between outlines that overlap.
constexpr double kMaxNeighborOffset = 0.45, kMaxOverlapOffset = 0.3;
// The cosines of 45 and 30 degrees.
constexpr double kMinNeighborCosine = 0.707, kMinOverlapCosine = 0.866;
// Outlines that share less than this many heights count as neighbors.
constexpr double kMinOverlap = 0.5;
// A word that extends a line by less than this many heights is a duplicate of other members.
constexpr double kMinExtension = 0.25;

struct Projection {
  double position, offset;
  Point direction;
};

struct Word : Centerline {
  std::array<Point, kSegmentCount> directions;
  std::array<double, kCenterlinePointCount> positions{};
  double left, top, right, bottom;  // With a margin that includes every possible neighbor.

  Word(const Centerline& centerline, double max_gap) : Centerline(centerline) {
    left = right = points[0].real(), top = bottom = points[0].imag();
    for (int i = 0; i < kSegmentCount; ++i) {
      const Point segment = points[i + 1] - points[i];
      directions[i] = normalize(segment);
      positions[i + 1] = positions[i] + compute_length(segment);
      left = std::min(left, points[i + 1].real()), right = std::max(right, points[i + 1].real());
      top = std::min(top, points[i + 1].imag()), bottom = std::max(bottom, points[i + 1].imag());
    }
    const double margin = (std::max(max_gap, 0.0) + kMaxNeighborOffset) * height;
    left -= margin, top -= margin, right += margin, bottom += margin;
  }

  double get_length() const { return positions.back(); }

  // The first and last segments extend without limit.
  Projection project(Point point) const {
    for (int i = 0;; ++i) {
      const Point local = (point - points[i]) * std::conj(directions[i]);
      if (i == kSegmentCount - 1 || positions[i] + local.real() <= positions[i + 1]) {
        return {positions[i] + local.real(), std::abs(local.imag()), directions[i]};
      }
    }
  }
};

struct Link {
  double gap;  // In heights. It is negative for an overlap.
  int index;
  double start;  // Of the word `index`, along the other word.
};

// Returns the gap in pixels if `second` continues `first`.
std::optional<double> measure_gap(const Word& first, const Word& second, double height) {
  const Point end = first.directions.back(), start = second.directions.front();
  // The direction of a single character is unreliable.
  const Point direction = normalize(end * std::min(first.get_length(), 2 * height) +
                                    start * std::min(second.get_length(), 2 * height));
  const Point gap = (second.points.front() - first.points.back()) * std::conj(direction);
  const double min_length = std::min(first.get_length(), second.get_length());
  if (gap.real() < -std::min(kMinOverlap * height, min_length / 2) ||
      std::abs(gap.imag()) > kMaxNeighborOffset * height ||
      (end * std::conj(start)).real() < kMinNeighborCosine) {
    return std::nullopt;
  }
  return gap.real();
}

// Returns the start of `b` along `a` if they follow one path where they overlap.
std::optional<double> measure_overlap(const Word& a, const Word& b, double height) {
  double offset_sum = 0, cosine_sum = 0, start_sum = 0;
  int count = 0;
  for (const auto& [base, other, sign] : {std::tuple(&a, &b, 1), std::tuple(&b, &a, -1)}) {
    for (int i = 0; i < kCenterlinePointCount; ++i) {
      const Projection projection = base->project(other->points[i]);
      if (projection.position < 0 || projection.position > base->get_length()) continue;
      const Point direction = other->directions[std::min(i, kSegmentCount - 1)];
      offset_sum += projection.offset;
      cosine_sum += (projection.direction * std::conj(direction)).real();
      start_sum += sign * (projection.position - other->positions[i]);
      ++count;
    }
  }
  if (!count || offset_sum > kMaxOverlapOffset * height * count ||
      cosine_sum < kMinOverlapCosine * count) {
    return std::nullopt;
  }
  return start_sum / count;
}

// Returns the start of `b` along `a`, if both can be in one line.
std::optional<double> locate_word(const Word& a, const Word& b, double height) {
  if (const auto start = measure_overlap(a, b, height)) return start;
  if (const auto gap = measure_gap(a, b, height)) return a.get_length() + *gap;
  if (const auto gap = measure_gap(b, a, height)) return -b.get_length() - *gap;
  return std::nullopt;
}

bool have_similar_heights(const Word& a, const Word& b, double max_ratio) {
  return a.height <= max_ratio * b.height && b.height <= max_ratio * a.height;
}

std::vector<std::vector<Link>> find_links(const std::vector<Word>& words,
                                          const LinkConfig& config) {
  std::vector<int> order(words.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return words[a].top < words[b].top; });
  std::vector<std::vector<Link>> links(words.size());
  for (auto i = order.begin(); i != order.end(); ++i) {
    const Word& a = words[*i];
    for (auto j = i + 1; j != order.end() && words[*j].top <= a.bottom; ++j) {
      const Word& b = words[*j];
      if (b.left > a.right || a.left > b.right) continue;
      if (!have_similar_heights(a, b, config.max_height_ratio)) continue;
      const double height = std::max(a.height, b.height);
      const std::optional<double> start = locate_word(a, b, height);
      if (!start) continue;
      const double gap = std::max(*start - a.get_length(), -*start - b.get_length()) / height;
      const bool is_contained = std::min(a.get_length(), b.get_length()) < -2 * gap * height;
      if (!(gap <= config.max_gap || is_contained)) continue;
      links[*i].push_back({gap, *j, *start});
      links[*j].push_back({gap, *i, -*start});
    }
  }
  return links;
}

std::vector<LineMember> grow_line(int seed, const std::vector<Word>& words,
                                  const std::vector<std::vector<Link>>& links,
                                  const LinkConfig& config, std::vector<bool>& is_assigned) {
  // (gap, index, start): overlapping words come first, by rank, then neighbors by distance.
  using Entry = std::tuple<double, int, double>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  std::vector<LineMember> members;
  double line_start = 0, line_end = 0;
  for (queue.emplace(0, seed, 0); !queue.empty();) {
    const auto [gap, index, start] = queue.top();
    queue.pop();
    const Word& word = words[index];
    if (is_assigned[index]) continue;
    if (index != seed && !have_similar_heights(word, words[seed], 1.25 * config.max_height_ratio)) {
      continue;
    }
    const double end = start + word.get_length(), center = (start + end) / 2;
    // A neighbor of a member that lies beside other members belongs to another row.
    if (gap > 0 && center > line_start && center < line_end) continue;
    is_assigned[index] = true;
    members.push_back({index, start, end});
    const double extension = std::max(line_start - start, end - line_end);
    if (index != seed && extension < kMinExtension * word.height) continue;
    line_start = std::min(line_start, start), line_end = std::max(line_end, end);
    for (const Link& link : links[index]) {
      if (is_assigned[link.index]) continue;
      queue.emplace(std::max(link.gap + kMinOverlap, 0.0), link.index, start + link.start);
    }
  }
  std::stable_sort(members.begin(), members.end(), [](const LineMember& a, const LineMember& b) {
    return a.start + a.end < b.start + b.end;
  });
  return members;
}

}  // namespace

Centerline compute_centerline(Outline outline) {
  Centerline centerline{{}, std::max(compute_dimensions(outline).height, kMinLength)};
  for (int i = 0; i < kCenterlinePointCount; ++i) {
    centerline.points[i] = evaluate_column(outline, double(i) / kSegmentCount).get_center();
  }
  return centerline;
}

std::vector<std::vector<LineMember>> link_words(const std::vector<Centerline>& centerlines,
                                                const LinkConfig& config) {
  std::vector<Word> words;
  for (const Centerline& centerline : centerlines) words.emplace_back(centerline, config.max_gap);
  const std::vector<std::vector<Link>> links = find_links(words, config);
  std::vector<bool> is_assigned(words.size());
  std::vector<std::vector<LineMember>> lines;
  for (int seed = 0; seed < int(words.size()); ++seed) {
    if (!is_assigned[seed]) lines.push_back(grow_line(seed, words, links, config, is_assigned));
  }
  return lines;
}

}  // namespace abc
