// Exporters compute a Reshape's target from its input: Shape, Gather, Unsqueeze and Concat.
#include <algorithm>

#include "models/onnx/graph.h"
#include "models/reading.h"

namespace quantcheck::onnx_file {

std::optional<Constant> fold_extents(const Graph& graph, const Node& node) {
  constexpr size_t kWidth = sizeof(int64_t);
  const auto operand = [&](size_t i) -> const Constant* {
    const Constant* found = graph.constant(node.input(i));
    const bool is_short_list = found != nullptr && found->type == kInt64 &&
                               found->shape.size() <= 1 && found->size() <= kMaxModelRank;
    return is_short_list ? found : nullptr;
  };
  Constant result{kInt64, {}, {}};
  if (node.type == "Shape" && node.integers.empty()) {
    const std::optional<Shape>& shape = graph.value(node.input(0)).shape;
    if (!shape || shape->empty() || std::ranges::count(*shape, kUnknown) > 0) return std::nullopt;
    result.bytes.assign(reinterpret_cast<const char*>(shape->data()), shape->size() * kWidth);
  } else if (node.type == "Gather" && operand(0) != nullptr && operand(1) != nullptr) {
    const auto count = static_cast<double>(operand(0)->size());
    for (size_t i = 0; i < operand(1)->size(); ++i) {
      const double index = (*operand(1))[i] + ((*operand(1))[i] < 0 ? count : 0);
      if (index < 0 || index >= count) return std::nullopt;
      result.bytes += operand(0)->bytes.substr(static_cast<size_t>(index) * kWidth, kWidth);
    }
    result.shape = operand(1)->shape;
    return result;
  } else if (node.type == "Unsqueeze" && operand(0) != nullptr && operand(0)->shape.empty()) {
    result.bytes = operand(0)->bytes;
  } else if (node.type == "Concat" && node.inputs.size() <= kMaxModelRank) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (operand(i) == nullptr) return std::nullopt;
      result.bytes += operand(i)->bytes;
    }
  } else {
    return std::nullopt;
  }
  result.shape = {static_cast<int64_t>(result.size())};
  return result;
}

}  // namespace quantcheck::onnx_file
