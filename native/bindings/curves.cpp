#include "geometry/curves.h"

#include "bindings/bindings.h"

namespace abc::bindings {
namespace {

std::pair<Doubles, Doubles> compute_dimension_arrays(const Doubles& outlines) {
  const Outline first = get_first_outline(outlines, outlines.data());
  const std::vector<py::ssize_t> shape(outlines.shape(), outlines.shape() + outlines.ndim() - 2);
  Doubles lengths(shape), heights(shape);
  double *length = lengths.mutable_data(), *height = heights.mutable_data();
  for (py::ssize_t i = 0, count = lengths.size(); i < count; ++i) {
    const Dimensions dimensions = compute_dimensions(first[i]);
    length[i] = dimensions.length, height[i] = dimensions.height;
  }
  return {lengths, heights};
}

// Returns the outlines that `transform(outline, index, out)` writes.
template <typename Function>
Doubles transform_outlines(const Doubles& outlines, Function transform) {
  const Outline first = get_first_outline(outlines, outlines.data());
  Doubles result(std::vector<py::ssize_t>(outlines.shape(), outlines.shape() + outlines.ndim()));
  double* out = result.mutable_data();
  for (py::ssize_t i = 0, count = outlines.size() / first.count_values(); i < count; ++i) {
    transform(first[i], i, out + i * first.count_values());
  }
  return result;
}

Doubles extract_sections(const Doubles& outlines, const Doubles& starts, const Doubles& stops) {
  const size_t count =
      outlines.size() / get_first_outline(outlines, outlines.data()).count_values();
  require_count("starts", starts.size(), count);
  require_count("stops", stops.size(), count);
  return transform_outlines(outlines, [&](Outline outline, py::ssize_t i, double* out) {
    extract_section(outline, starts.data()[i], stops.data()[i], out);
  });
}

Doubles add_margin_arrays(const Doubles& outlines, double along, double across) {
  return transform_outlines(outlines, [&](Outline outline, py::ssize_t, double* out) {
    add_margins(outline, along, across, out);
  });
}

}  // namespace

void bind_curves(py::module_& module) {
  module.def("compute_dimensions", compute_dimension_arrays);
  module.def("extract_sections", extract_sections);
  module.def("add_margins", add_margin_arrays);
}

}  // namespace abc::bindings
