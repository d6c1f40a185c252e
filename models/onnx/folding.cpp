// Computes the constant subgraphs that exporters emit. Examples are a zero point made by
// ConstantOfShape and Cast, transposed weights, and a Reshape's target made by Shape, Gather and
// arithmetic.
#include <algorithm>
#include <cmath>
#include <functional>

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {
namespace {

constexpr std::string_view kKeepOrder[] = {"Flatten", "Identity", "Reshape", "Squeeze",
                                           "Unsqueeze"};

// Throws Unsupported for a value that the result's type, or a double, does not hold.
void append(Constant& result, double value) {
  if (result.type == kDouble || result.type == kBool) {
    result.bytes += result.type == kBool ? bytes_as<uint8_t>(std::array{value != 0})
                                         : bytes_as<double>(std::array{value});
    return;
  }
  const DType type = dtype_of(result.type).value_or(DType::f16);
  require<Unsupported>(is_8_bit(type) || bits_of(type) >= 32, "no such type");
  bool fits = value > lowest(type) - 1.0 && value < highest(type) + 1.0;
  if (type == DType::s64) fits = std::abs(value) <= 0x1p52;
  if (type == DType::f32) fits = std::abs(value) < 0x1p127;
  require<Unsupported>(fits, "out of range");
  result.bytes += bytes_of(type, {value});
}

// Each member function throws Error if the node cannot be folded.
class Folder {
 public:
  Folder(const Graph& graph, const Node& node, Constant result)
      : graph_(graph), node_(node), result_(std::move(result)) {}

  Constant fold() {
    const std::string& type = node_.type;
    if (type == "Shape" || type == "Size") {
      extents();
    } else if (is_in(kKeepOrder, type) || (type == "Cast" && operand(0).type == result_.type)) {
      result_.bytes = operand(0).bytes;
    } else if (type == "ConstantOfShape") {
      const Constant value = node_.value.value_or(Constant{kFloat, {}, std::string(4, '\0')});
      each([&](const Shape&) { copy(value, 0); });
    } else if (type == "Expand") {
      each([&](const Shape& at) { copy(operand(0), broadcast(operand(0), at)); });
    } else if (type == "Where") {
      each([&](const Shape& at) {
        const Constant& chosen = operand(value_at(0, at) != 0 ? 1 : 2);
        copy(chosen, broadcast(chosen, at));
      });
    } else if (type == "Transpose") {
      transpose();
    } else if (type == "Gather") {
      gather();
    } else if (type == "Concat") {
      concat();
    } else if (type == "Slice") {
      slice();
    } else {
      each([&](const Shape& at) { append(result_, compute(at)); });
    }
    require(result_.bytes.size() == element_count(result_.shape) * element_size(result_.type),
            "another size");
    return std::move(result_);
  }

 private:
  const Constant& operand(size_t index) const {
    const Constant* found = graph_.constant(node_.input(index));
    if (found == nullptr || element_size(found->type) == 0) throw Unsupported("not constant");
    return *found;
  }

  void each(const std::function<void(const Shape&)>& visit) const {
    for (int64_t i = 0; i < element_count(result_.shape); ++i)
      visit(coordinates_of(i, result_.shape));
  }

  // This copies bytes, because a double does not hold the INT64_MAX that ends a Slice.
  void copy(const Constant& from, size_t index) {
    require(from.type == result_.type && index < from.size(), "no such element");
    result_.bytes.append(from.bytes, index * element_size(from.type), element_size(from.type));
  }

  static size_t index_of(const Constant& from, const Shape& at) {
    require(at.size() == from.shape.size(), "another rank");
    size_t index = 0;
    for (size_t i = 0; i < at.size(); ++i) {
      require(at[i] >= 0 && at[i] < from.shape[i], "no such element");
      index = index * from.shape[i] + at[i];
    }
    return index;
  }

  static size_t broadcast(const Constant& from, const Shape& at) {
    require(from.shape.size() <= at.size(), "another rank");
    Shape own(at.end() - std::ssize(from.shape), at.end());
    for (size_t i = 0; i < own.size(); ++i) own[i] = from.shape[i] == 1 ? 0 : own[i];
    return index_of(from, own);
  }

  double value_at(size_t index, const Shape& at) const {
    return operand(index)[broadcast(operand(index), at)];
  }

  int64_t integer_at(size_t input, size_t index) const {
    require(index < operand(input).size() && !std::isnan(operand(input)[index]), "no such element");
    return static_cast<int64_t>(std::clamp<double>(operand(input)[index], INT32_MIN, INT32_MAX));
  }

  void extents() {
    const Shape shape = graph_.value(node_.input(0)).shape.value_or(Shape{kUnknown});
    if (node_.type == "Size") {
      require(is_known(shape), "no shape");
      return append(result_, static_cast<double>(element_count(shape)));
    }
    const int64_t start = node_.integer("start", 0);
    int64_t axis = std::max<int64_t>(start < 0 ? start + std::ssize(shape) : start, 0);
    each([&](const Shape&) {
      require(axis < std::ssize(shape) && shape[axis] != kUnknown, "no shape");
      append(result_, static_cast<double>(shape[axis++]));
    });
  }

  void transpose() {
    const Shape& order = node_.list("perm");
    each([&](const Shape& at) {
      Shape from(at.rbegin(), at.rend());
      for (size_t i = 0; i < std::min(order.size(), at.size()); ++i)
        from[axis_in(order[i], at.size())] = at[i];
      copy(operand(0), index_of(operand(0), from));
    });
  }

  void gather() {
    const Constant& data = operand(0);
    const auto axis = static_cast<int64_t>(axis_in(node_.integer("axis", 0), data.shape.size()));
    const int64_t end = axis + std::ssize(operand(1).shape);
    require(end <= std::ssize(result_.shape), "another rank");
    each([&](Shape at) {
      const int64_t index =
          integer_at(1, index_of(operand(1), {at.begin() + axis, at.begin() + end}));
      at.insert(at.erase(at.begin() + axis, at.begin() + end),
                index < 0 ? index + data.shape[axis] : index);
      copy(data, index_of(data, at));
    });
  }

  void concat() {
    const auto axis = static_cast<int64_t>(axis_in(node_.integer("axis", 0), result_.shape.size()));
    if (element_count(result_.shape) == 0) return;
    const size_t rows = element_count({result_.shape.begin(), result_.shape.begin() + axis});
    std::vector<const std::string*> parts;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      require(operand(i).type == result_.type, "another type");
      if (operand(i).size() > 0) parts.push_back(&operand(i).bytes);
    }
    for (size_t row = 0; row < rows; ++row) {
      for (const std::string* part : parts)
        result_.bytes.append(*part, row * (part->size() / rows), part->size() / rows);
    }
  }

  void slice() {
    const Constant& data = operand(0);
    require(data.shape.size() == result_.shape.size(), "another rank");
    Shape starts(data.shape.size(), 0);
    Shape steps(data.shape.size(), 1);
    for (size_t i = 0; i < operand(1).size(); ++i) {
      const int64_t named = node_.input(3).empty() ? static_cast<int64_t>(i) : integer_at(3, i);
      const size_t axis = axis_in(named, starts.size());
      const int64_t start = integer_at(1, i) + (integer_at(1, i) < 0 ? data.shape[axis] : 0);
      starts[axis] = std::max<int64_t>(std::min(start, data.shape[axis] - 1), 0);
      if (!node_.input(4).empty()) steps[axis] = integer_at(4, i);
    }
    each([&](Shape at) {
      for (size_t i = 0; i < at.size(); ++i) at[i] = starts[i] + at[i] * steps[i];
      copy(data, index_of(data, at));
    });
  }

  // One operation in double, rounded to float32, gives the same result as the float32 operation.
  double compute(const Shape& at) const {
    const std::string& type = node_.type;
    const double a = value_at(0, at);
    if (type == "Cast" || type == "CastLike") return a;
    if (type == "Neg") return -a;
    if (type == "Floor") return std::floor(a);
    if (type == "Ceil") return std::ceil(a);
    if (type == "Sqrt") return std::sqrt(a);
    require<Unsupported>(node_.inputs.size() == 2, "no rule");
    const double b = value_at(1, at);
    if (type == "Add") return a + b;
    if (type == "Sub") return a - b;
    if (type == "Mul") return a * b;
    if (type == "Min") return std::min(a, b);
    if (type == "Max") return std::max(a, b);
    if (type == "Equal") return a == b ? 1 : 0;
    require<Unsupported>((type == "Div" || type == "Mod") && b != 0, "no rule");
    if (type == "Div") return a / b;
    return node_.integer("fmod", 0) != 0 ? std::fmod(a, b) : a - std::floor(a / b) * b;
  }

  const Graph& graph_;
  const Node& node_;
  Constant result_;
};

}  // namespace

std::optional<Constant> fold(const Graph& graph, const Node& node, Allowance& budget) {
  const Value& value = graph.value(node.output());
  const auto is_constant = [&](const std::string& name) {
    return name.empty() || graph.constant(name) != nullptr;
  };
  const bool reads_extents = node.type == "Shape" || node.type == "Size";
  const bool converts = node.type.ends_with("uantizeLinear");
  if (!value.shape || element_size(value.type) == 0 || converts || node.type != kind_of(node) ||
      (!reads_extents && !std::ranges::all_of(node.inputs, is_constant)))
    return std::nullopt;
  try {
    budget.spend(element_count(*value.shape));
    return Folder(graph, node, {value.type, *value.shape, {}}).fold();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace quantcheck::onnx_file
