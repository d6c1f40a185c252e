// Makes NumPy arrays, and reads the one DLPack type that NumPy lacks.
#include <quantcheck/helpers.h>

#include "oracle/layout.h"
#include "python/native/bindings.h"

namespace quantcheck::python {
namespace {

std::optional<NewDoubles> read_bfloat16(nb::handle given) {
  constexpr nb::dlpack::dtype kBfloat16{static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16,
                                        1};
  nb::ndarray<nb::ro, nb::device::cpu> array;
  if (!nb::try_cast(given, array) || array.dtype() != kBfloat16) return std::nullopt;
  const Tensor place{.shape = {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                     .strides = {array.stride_ptr(), array.stride_ptr() + array.ndim()}};
  Values values;
  for (const int64_t offset : memory_offsets(place))
    values.push_back(qc_half_to_float(QC_BF16, static_cast<const uint16_t*>(array.data())[offset]));
  return to_numpy(std::move(values), place.shape);
}

}  // namespace

NewDoubles to_numpy(Values values, const Shape& shape) {
  auto* owned = new Values(std::move(values));
  const nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<Values*>(held); });
  owned->reserve(1);  // NumPy wants an address even for an empty array.
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  return {owned->data(), sizes.size(), sizes.data(), owner};
}

void bind_arrays(nb::module_& module) { module.def("read_bfloat16", read_bfloat16); }

}  // namespace quantcheck::python
