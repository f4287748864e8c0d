#include "geometry/lines.h"

#include <pybind11/complex.h>

#include "bindings/bindings.h"
#include "geometry/line_fitting.h"

namespace abc::bindings {
namespace {

// Linking sorts by coordinates, which NaN would leave without an order.
std::vector<Outline> list_finite_outlines(const Doubles& array) {
  const std::vector<Outline> outlines = list_outlines(array);
  for (size_t i = 0; i < outlines.size(); ++i) {
    double sum = 0;
    for (int j = 0; j < outlines[i].count_values(); ++j) {
      sum += outlines[i].points[j] * outlines[i].points[j];
    }
    require(std::isfinite(sum), "the outline of word {} is not finite", i);
  }
  return outlines;
}

// The members of several lines, one line after another.
struct MemberArrays {
  std::vector<int64_t> indices, line_indices, counts;
  std::vector<double> spans;

  void append_line(const std::vector<LineMember>& members) {
    for (const LineMember& member : members) {
      indices.push_back(member.index);
      line_indices.push_back(counts.size());
      spans.insert(spans.end(), {member.start, member.end});
    }
    counts.push_back(members.size());
  }
  Doubles make_span_array() const { return Doubles({indices.size(), size_t(2)}, spans.data()); }
};

Indices make_index_array(const std::vector<int64_t>& indices) {
  return Indices(indices.size(), indices.data());
}

Doubles allocate_outlines(size_t count, int order) {
  return Doubles({count, size_t(2 * order + 2), size_t(2)});
}

std::pair<ContiguousArray<Point>, Doubles> compute_centerlines(const Doubles& outline_array) {
  const std::vector<Outline> outlines = list_outlines(outline_array);
  ContiguousArray<Point> points({outlines.size(), size_t(kCenterlinePointCount)});
  Doubles heights(outlines.size());
  for (size_t i = 0; i < outlines.size(); ++i) {
    const Centerline centerline = compute_centerline(outlines[i]);
    std::copy(centerline.points.begin(), centerline.points.end(), points.mutable_data(i));
    heights.mutable_at(i) = centerline.height;
  }
  return {points, heights};
}

py::tuple link_word_arrays(const Doubles& outlines, double max_gap, double max_height_ratio) {
  std::vector<Centerline> words;
  for (Outline outline : list_finite_outlines(outlines)) {
    words.push_back(compute_centerline(outline));
  }
  MemberArrays arrays;
  for (const std::vector<LineMember>& line :
       call_without_gil([&] { return link_words(words, {max_gap, max_height_ratio}); })) {
    arrays.append_line(line);
  }
  return py::make_tuple(make_index_array(arrays.indices), make_index_array(arrays.counts),
                        arrays.make_span_array());
}

py::tuple fit_line_arrays(const Doubles& outlines, const Indices& indices, const Indices& counts,
                          const Doubles& spans) {
  const std::vector<double> weights(list_outlines(outlines).size(), 1);
  const Outline first = get_first_outline(outlines, outlines.data());
  require_count("span values", spans.size(), 2 * indices.size());
  Doubles fitted = allocate_outlines(counts.size(), first.order), residuals(counts.size());
  MemberArrays arrays;
  for (py::ssize_t line = 0, i = 0; line < counts.size(); ++line) {
    require_range("a member count", counts.data()[line], 1, indices.size() - i);
    std::vector<LineMember> members;
    for (const py::ssize_t end = i + counts.data()[line]; i < end; ++i) {
      require_range("a member index", indices.data()[i], 0, int64_t(weights.size()) - 1);
      members.push_back({int(indices.data()[i]), spans.data()[2 * i], spans.data()[2 * i + 1]});
    }
    normalize_spans(members);
    residuals.mutable_at(line) =
        fit_line(first, weights.data(), members, fitted.mutable_data(line));
    arrays.append_line(members);
  }
  return py::make_tuple(fitted, residuals, arrays.make_span_array());
}

py::tuple link_line_arrays(const Doubles& outlines, const Doubles& scores, double max_gap,
                           double max_overlap) {
  const size_t count = list_finite_outlines(outlines).size();
  require_count("scores", scores.size(), count);
  const Outline first = get_first_outline(outlines, outlines.data());
  const std::vector<Line> lines = call_without_gil(
      [&] { return link_lines(first, scores.data(), int(count), max_gap, max_overlap); });
  Doubles fitted = allocate_outlines(lines.size(), first.order);
  MemberArrays arrays;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::copy_n(lines[i].points.data(), first.count_values(), fitted.mutable_data(i));
    arrays.append_line(lines[i].members);
  }
  return py::make_tuple(fitted, make_index_array(arrays.indices),
                        make_index_array(arrays.line_indices), arrays.make_span_array());
}

// The outlines and relative heights of lines, then the outline, score, line and span of each
// member.
using LineArrays = std::tuple<Doubles, Doubles, Doubles, Doubles, Indices, Doubles>;

std::vector<LineView> list_lines(const LineArrays& arrays) {
  const auto& [line_outlines, heights, outlines, scores, line_indices, spans] = arrays;
  const size_t member_count = list_outlines(outlines).size();
  const Outline first = get_first_outline(outlines, outlines.data());
  std::vector<LineView> lines;
  for (Outline outline : list_outlines(line_outlines)) {
    require_count("control points", 2 * outline.order + 2, outlines.shape(1));
    lines.push_back({outline, 0, {}, first, scores.data()});
  }
  require_count("relative heights", heights.size(), lines.size());
  require_count("scores", scores.size(), member_count);
  require_count("line indices", line_indices.size(), member_count);
  require_count("span values", spans.size(), 2 * member_count);
  const double* span = spans.data();
  for (size_t i = 0; i < member_count; ++i, span += 2) {
    require_range("a line index", line_indices.data()[i], 0, int64_t(lines.size()) - 1);
    lines[line_indices.data()[i]].members.push_back({int(i), span[0], span[1]});
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    require(!lines[i].members.empty(), "line {} has no member", i);
    lines[i].relative_height = heights.data()[i];
  }
  return lines;
}

std::vector<std::tuple<int, double, double>> list_boundaries(const LineArrays& arrays) {
  std::vector<std::tuple<int, double, double>> boundaries;
  const std::vector<LineView> lines = list_lines(arrays);
  for (size_t i = 0; i < lines.size(); ++i) {
    for (const auto [t, margin] : find_boundaries(lines[i])) boundaries.emplace_back(i, t, margin);
  }
  return boundaries;
}

std::pair<Doubles, Doubles> locate_word_arrays(
    const LineArrays& arrays,
    const std::vector<std::vector<std::tuple<double, double, int>>>& words) {
  const std::vector<LineView> lines = list_lines(arrays);
  require_count("word lists", words.size(), lines.size());
  size_t word_count = 0;
  for (const auto& line_words : words) word_count += line_words.size();
  const int order = int(std::get<0>(arrays).shape(1) / 2 - 1);
  Doubles outlines = allocate_outlines(word_count, order), scores(word_count);
  double *outline = outlines.mutable_data(), *score = scores.mutable_data();
  for (size_t i = 0; i < lines.size(); ++i) {
    std::vector<WordPosition> positions;
    for (const auto& [first, last, count] : words[i]) positions.push_back({first, last, count});
    locate_words(lines[i], positions, outline, score);
    outline += positions.size() * lines[i].outline.count_values(), score += positions.size();
  }
  return {outlines, scores};
}

}  // namespace

void bind_lines(py::module_& module) {
  module.def("compute_centerlines", compute_centerlines);
  module.def("link_words", link_word_arrays);
  module.def("fit_lines", fit_line_arrays);
  module.def("link_lines", link_line_arrays);
  module.def("find_boundaries", list_boundaries);
  module.def("locate_words", locate_word_arrays);
}

}  // namespace abc::bindings
