#include "models/arrays/array.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "models/elements.h"

namespace quantcheck {
namespace {

constexpr ElementType kFloat16{'f', 2};
constexpr ElementType kElementTypes[] = {kFloat16, {'f', 4}, {'f', 8}, {'i', 1},
                                         {'i', 2}, {'i', 4}, {'i', 8}, {'u', 1},
                                         {'u', 2}, {'u', 4}, {'u', 8}, {'b', 1}};

// Calls `visit` with a value of the C++ type that holds the elements. C++ has none for float16.
template <class Visit>
auto with_type(ElementType type, const Visit& visit) {
  const bool is_signed = type.kind == 'i';
  if (type.is_float()) return type.size == 4 ? visit(float{}) : visit(double{});
  if (type.size == 1) return is_signed ? visit(int8_t{}) : visit(uint8_t{});
  if (type.size == 2) return is_signed ? visit(int16_t{}) : visit(uint16_t{});
  if (type.size == 4) return is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return is_signed ? visit(int64_t{}) : visit(uint64_t{});
}

template <class T>
T nearest_element(double value) {
  using Limits = std::numeric_limits<T>;
  if (!Limits::is_integer) return static_cast<T>(value);
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value > static_cast<double>(Limits::lowest()) ? static_cast<T>(value) : Limits::lowest();
}

}  // namespace

std::string ElementType::name() const {
  if (kind == 'b') return "bool";
  return fmt::format("{}{}", is_float() ? "float" : (kind == 'u' ? "uint" : "int"), 8 * size);
}

std::optional<ElementType> element_type_named(std::string_view name) {
  const ElementType* found = std::ranges::find(kElementTypes, name, &ElementType::name);
  return found == std::end(kElementTypes) ? std::nullopt : std::optional(*found);
}

Array Array::of(ElementType type, Shape shape, const std::vector<double>& values) {
  if (type == kFloat16) return {type, std::move(shape), bytes_of(DType::f16, values)};
  std::string bytes(values.size() * type.size, '\0');
  with_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < values.size(); ++i) {
      const T element = nearest_element<T>(values[i]);
      std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
    }
  });
  return {type, std::move(shape), std::move(bytes)};
}

std::vector<double> Array::values(size_t first, size_t most) const {
  std::vector<double> all(std::min(size() - first, most));
  if (type == kFloat16) {
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = element_of(DType::f16, bytes.data(), first + i);
    return all;
  }
  with_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = static_cast<double>(stored_as<T>(bytes.data(), first + i));
  });
  return all;
}

Array Array::transposed(const std::vector<size_t>& order) const {
  const Shape own_strides = row_major_strides(shape);
  Array result{type, {}, std::string(bytes.size(), '\0')};
  Shape strides;
  for (const size_t axis : order) {
    result.shape.push_back(shape[axis]);
    strides.push_back(own_strides[axis] * type.size);
  }
  with_type({'u', type.size}, [&]<class T>(T) {
    Shape place(order.size());
    int64_t from = 0;
    for (size_t to = 0; to < bytes.size(); to += sizeof(T)) {
      std::memcpy(&result.bytes[to], &bytes[from], sizeof(T));
      for (size_t axis = order.size(); axis-- > 0; place[axis] = 0) {
        from += strides[axis];
        if (++place[axis] < result.shape[axis]) break;
        from -= strides[axis] * result.shape[axis];
      }
    }
  });
  return result;
}

}  // namespace quantcheck
