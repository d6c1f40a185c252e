// The parts of the module quantcheck._native. quantcheck/_native.pyi describes what they export.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "api/problem_view.h"
#include "oracle/error.h"

namespace quantcheck::python {

namespace nb = nanobind;

// The Python side converts every array to this one form.
using Doubles = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using NewDoubles = nb::ndarray<nb::numpy, double>;

inline Shape shape_of(const Doubles& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}
NewDoubles to_numpy(Values values, const Shape& shape);

// The Python side describes a contract or a problem with the structs of kernel.h, through ctypes.
template <class Struct>
const Struct& struct_at(uintptr_t address) {
  return *std::bit_cast<const Struct*>(address);
}

void bind_arrays(nb::module_& module);
void bind_caffe2(nb::module_& module);
void bind_cases(nb::module_& module);
void bind_generator(nb::module_& module);

}  // namespace quantcheck::python
