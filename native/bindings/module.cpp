// The `_native` extension. abc_edge/_native.pyi documents it.
#include "bindings/bindings.h"

PYBIND11_MODULE(_native, module) {
  abc::bindings::bind_bezier_align(module);
  abc::bindings::bind_curves(module);
  abc::bindings::bind_decoding(module);
  abc::bindings::bind_executor(module);
  abc::bindings::bind_geometry(module);
  abc::bindings::bind_lines(module);
  abc::bindings::bind_training(module);
}
