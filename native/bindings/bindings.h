// Shared by the bindings. They validate every shape, so that no Python call can corrupt memory.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "geometry/bezier_align.h"
#include "utils/require.h"

namespace abc::bindings {

namespace py = pybind11;

template <typename T>
using ContiguousArray = py::array_t<T, py::array::c_style>;
// An argument of this type converts any array-like value.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Indices = ContiguousArray<int64_t>;
template <typename T>
using StridedArray = py::array_t<T, 0>;

// Formats an attribute of an array, such as its shape, only if `require` fails.
struct Attribute {
  py::handle array;
  const char* name;
};

inline std::string describe(Attribute attribute) {
  return py::str(attribute.array.attr(attribute.name));
}

inline void require_shape(bool is_valid, const char* name, const py::array& array,
                          const char* expected) {
  require(is_valid, "{} must have the shape {}, got {}", name, expected, Attribute{array, "shape"});
}

template <typename T>
ImageView<T> make_image_view(const StridedArray<T>& image) {
  require_shape(image.ndim() == 3 && image.size() > 0, "image", image,
                "(rows, columns, channels) and not be empty");
  const py::ssize_t item_size = sizeof(T);
  for (int axis = 0; axis < 3; ++axis) {
    require_range("an image dimension", image.shape(axis), 1, (1 << 30) - 1);
    require(image.strides(axis) % item_size == 0,
            "image strides must be multiples of {} bytes, got {}", item_size,
            Attribute{image, "strides"});
  }
  return {image.data(),
          int(image.shape(0)),
          int(image.shape(1)),
          int(image.shape(2)),
          image.strides(0) / item_size,
          image.strides(1) / item_size,
          image.strides(2) / item_size};
}

// Returns the first outline of an array with any number of batch axes.
inline Outline get_first_outline(const py::array& array, const double* points) {
  const py::ssize_t ndim = array.ndim(), point_count = ndim >= 2 ? array.shape(ndim - 2) : 0;
  require_shape(point_count >= 4 && point_count <= kMaxControlPoints && point_count % 2 == 0 &&
                    array.shape(ndim - 1) == 2,
                "outlines", array, "(words, 4 to 12 control points, 2)");
  return {points, int(point_count / 2 - 1)};
}

// The result points into `array`.
template <typename Array>
std::vector<Outline> list_outlines(const Array& array) {
  const Outline first = get_first_outline(array, array.data());
  require_shape(array.ndim() == 3, "outlines", array, "(words, 4 to 12 control points, 2)");
  std::vector<Outline> outlines;
  for (py::ssize_t i = 0; i < array.shape(0); ++i) outlines.push_back(first[i]);
  return outlines;
}

template <typename Function>
auto call_without_gil(Function function) {
  py::gil_scoped_release release;
  return function();
}

void bind_bezier_align(py::module_& module);
void bind_curves(py::module_& module);
void bind_decoding(py::module_& module);
void bind_executor(py::module_& module);
void bind_geometry(py::module_& module);
void bind_lines(py::module_& module);
void bind_training(py::module_& module);

}  // namespace abc::bindings
