#include "geometry/lines.h"

#include <algorithm>

#include "geometry/line_fitting.h"
#include "geometry/overlap.h"

namespace abc {
namespace {

constexpr double kMaxHeightRatio = 1.3;
// In word heights. A line that one curve follows less closely is cut in two.
constexpr double kMaxResidual = 0.4;
// A line that overlaps a better one is read too, if it scores at most this much less.
constexpr double kDuplicateScoreMargin = 0.15;

// In line heights. A member that extends this far past a point contradicts a boundary there.
constexpr double kMinOverhang = 0.5;

// The width of a lone character, in line heights.
constexpr double kCharacterWidth = 0.6;
// A member covers a word if it spans this fraction of it.
constexpr double kMinCoverage = 0.3, kUncoveredScoreFactor = 0.8;
// A member's score is reduced in proportion if words span less than this fraction of it.
constexpr double kMinExplainedFraction = 0.8;
// In line heights. A member whose ends are this close to a word's gives the word its outline.
constexpr double kMaxEndError = 0.9;
// Among such members, an error of one height costs this much score.
constexpr double kEndErrorPenalty = 0.3;

// Returns the index of the member after a wide gap near the middle of the line.
size_t find_cut(const std::vector<LineMember>& members) {
  std::vector<double> next_starts(members.size() + 1, INFINITY);
  for (size_t i = members.size(); i-- > 0;) {
    next_starts[i] = std::min(next_starts[i + 1], members[i].start);
  }
  size_t cut = 1;
  double previous_end = -INFINITY, best_rank = -INFINITY;
  for (size_t i = 1; i < members.size(); ++i) {
    previous_end = std::max(previous_end, members[i - 1].end);
    const double rank = next_starts[i] - previous_end - 0.1 * std::abs(next_starts[i] - 0.5);
    if (rank > best_rank) cut = i, best_rank = rank;
  }
  return cut;
}

// Appends the line of `chain`, or the lines of its parts if one curve does not fit it.
void append_lines(Outline outlines, const double* weights, std::vector<LineMember> chain,
                  std::vector<Line>& lines) {
  std::vector<std::vector<LineMember>> pending;
  pending.push_back(std::move(chain));
  while (!pending.empty()) {
    Line line{{}, std::move(pending.back())};
    pending.pop_back();
    std::vector<LineMember>& members = line.members;
    normalize_spans(members);
    if (members.size() == 1) {
      std::copy_n(outlines[members[0].index].points, outlines.count_values(), line.points.data());
    } else if (fit_line(outlines, weights, members, line.points.data()) > kMaxResidual) {
      const auto cut = members.begin() + find_cut(members);
      pending.emplace_back(cut, members.end());
      pending.emplace_back(members.begin(), cut);
      continue;
    }
    lines.push_back(std::move(line));
  }
}

std::vector<Line> drop_duplicates(std::vector<Line> lines, int order, const double* member_scores,
                                  double max_overlap) {
  std::vector<Outline> outlines;
  std::vector<double> scores;
  for (const Line& line : lines) {
    outlines.push_back({line.points.data(), order});
    double& score = scores.emplace_back(-INFINITY);
    for (const LineMember& member : line.members) {
      score = std::max(score, member_scores[member.index]);
    }
  }
  const std::vector<int> leaders =
      find_leaders(outlines, rank_by_score(scores.data(), int(scores.size())), max_overlap, true);
  std::vector<Line> kept;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (scores[i] >= scores[leaders[i]] - kDuplicateScoreMargin)
      kept.push_back(std::move(lines[i]));
  }
  return kept;
}

struct Interval {
  double start, end;

  double measure_overlap(const LineMember& member) const {
    return std::min(end, member.end) - std::max(start, member.start);
  }
};

// An empty word spans its whole line.
Interval estimate_span(WordPosition word, double relative_height) {
  if (word.character_count == 0) return {0, 1};
  const double pitch =
      (word.last - word.first + kCharacterWidth * relative_height) / word.character_count;
  return {word.first - pitch / 2, word.last + pitch / 2};
}

}  // namespace

std::vector<Line> link_lines(Outline outlines, const double* scores, int count, double max_gap,
                             double max_overlap) {
  const std::vector<int> ranking = rank_by_score(scores, count);
  std::vector<Centerline> centerlines;
  std::vector<double> weights(count);
  for (int index : ranking) {
    centerlines.push_back(compute_centerline(outlines[index]));
    weights[index] = scores[index] * scores[index] * scores[index] * scores[index];
  }
  std::vector<Line> lines;
  for (std::vector<LineMember>& chain : link_words(centerlines, {max_gap, kMaxHeightRatio})) {
    for (LineMember& member : chain) member.index = ranking[member.index];
    append_lines(outlines, weights.data(), std::move(chain), lines);
  }
  return drop_duplicates(std::move(lines), outlines.order, scores, max_overlap);
}

std::vector<Boundary> find_boundaries(const LineView& line) {
  const double overhang = kMinOverhang * line.relative_height;
  std::vector<Boundary> boundaries;
  for (const LineMember& member : line.members) {
    for (double t : {member.start, member.end}) {
      if (!(t > overhang && t < 1 - overhang)) continue;
      double margin = line.scores[member.index];
      for (const LineMember& other : line.members) {
        if (other.start < t - overhang && other.end > t + overhang) {
          margin = std::min(margin, line.scores[member.index] - line.scores[other.index]);
        }
      }
      if (margin > 0) boundaries.push_back({t, margin});
    }
  }
  return boundaries;
}

// Returns the median, along `span`, of the best score of the members at each point.
double compute_median_score(const LineView& line, const std::vector<double>& member_scores,
                            Interval span) {
  constexpr int kPointCount = 5;
  double scores[kPointCount] = {};
  for (int point = 0; point < kPointCount; ++point) {
    const double t = span.start + (point + 0.5) / kPointCount * (span.end - span.start);
    for (size_t i = 0; i < line.members.size(); ++i) {
      if (line.members[i].start <= t && t <= line.members[i].end) {
        scores[point] = std::max(scores[point], member_scores[i]);
      }
    }
  }
  std::sort(scores, scores + kPointCount);
  return scores[kPointCount / 2];
}

// A word's score is that of the best member that covers much of it. A word that is much longer than
// its members has their median score, and one outside them a fraction of the line's worst.
void locate_words(const LineView& line, const std::vector<WordPosition>& words, double* outlines,
                  double* scores) {
  std::vector<Interval> spans;
  for (WordPosition word : words) spans.push_back(estimate_span(word, line.relative_height));
  // Characters that the recognizer skips leave a confident fragment in a much longer member.
  std::vector<double> member_scores;
  for (const LineMember& member : line.members) {
    double explained = 0;
    for (Interval span : spans) explained += std::max(span.measure_overlap(member), 0.0);
    explained /= std::max(member.end - member.start, kMinLength);
    member_scores.push_back(line.scores[member.index] *
                            std::min(explained / kMinExplainedFraction, 1.0));
  }
  const double min_score = *std::min_element(member_scores.begin(), member_scores.end());
  for (Interval span : spans) {
    double score = std::max(kUncoveredScoreFactor * min_score,
                            compute_median_score(line, member_scores, span));
    double best_rank = -INFINITY;
    const LineMember* match = nullptr;
    for (size_t i = 0; i < line.members.size(); ++i) {
      const LineMember& member = line.members[i];
      if (span.measure_overlap(member) > kMinCoverage * (span.end - span.start)) {
        score = std::max(score, member_scores[i]);
      }
      const double error =
          std::max(std::abs(span.start - member.start), std::abs(span.end - member.end)) /
          line.relative_height;
      const double rank = member_scores[i] - kEndErrorPenalty * error;
      if (error < kMaxEndError && rank > best_rank) match = &member, best_rank = rank;
    }
    if (match) {
      std::copy_n(line.outlines[match->index].points, line.outline.count_values(), outlines);
    } else {
      extract_section(line.outline, span.start, span.end, outlines);
    }
    outlines += line.outline.count_values();
    *scores++ = score;
  }
}

}  // namespace abc
