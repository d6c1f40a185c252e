#include "models/onnx/clamps.h"

#include <cmath>

#include "oracle/formats/parameters.h"

namespace quantcheck::onnx_file {
namespace {

Form::Activation activation_of(const RealClamp& clamp) {
  using enum Form::Activation;
  if (clamp.low == 0 && !clamp.high) return relu;
  if (clamp.low == 0 && clamp.high == 6) return relu6;
  return clamp.low == -1 && clamp.high == 1 ? relu_n1_to_1 : none;
}

}  // namespace

std::optional<RealClamp> clamp_of(const Operands& operands, const Node& node) {
  if (node.type == "Relu") return RealClamp{0, std::nullopt};
  if (node.type != "Clip") return std::nullopt;
  bool is_constant = true;
  const auto bound = [&](const std::string& key, size_t index) -> std::optional<double> {
    if (!node.floats.contains(key) && node.input(index).empty()) return std::nullopt;
    const Constant* given = operands.constant(node.input(index));
    double value = node.floats.contains(key) ? node.floats.at(key) : NAN;
    if (given != nullptr && given->size() == 1) value = (*given)[0];
    is_constant = is_constant && !std::isnan(value);
    return std::clamp(value, -0x1p127, 0x1p127);
  };
  const RealClamp clamp{bound("min", 1), bound("max", 2)};
  return is_constant ? std::optional(clamp) : std::nullopt;
}

// A Clip applies its maximum last, so the maximum wins where the bounds cross.
RealClamp fuse_clamps(const Operands& operands, std::string& result) {
  constexpr int kLongestChain = 16;
  RealClamp all;
  for (int i = 0; i < kLongestChain; ++i) {
    const Node* next = operands.only_consumer(result);
    const std::optional<RealClamp> clamp =
        next != nullptr && next->input(0) == result ? clamp_of(operands, *next) : std::nullopt;
    if (!clamp) break;
    result = next->output();
    if (clamp->low) all.low = std::max(all.low.value_or(*clamp->low), *clamp->low);
    if (all.low && all.high) all.high = std::max(*all.low, *all.high);
    if (clamp->high) all.high = std::min(all.high.value_or(*clamp->high), *clamp->high);
    if (all.low && all.high) all.low = std::min(*all.low, *all.high);
  }
  return all;
}

void set_clamp(Case& test, const RealClamp& clamp, bool is_real) {
  Output& output = test.output;
  const auto stored = [&](double bound) {
    if (!is_real) return quantize(bound, {}, output.dtype);
    return quantize(static_cast<float>(bound) / output.scale.value_or(1), {1, output.zero_point},
                    output.dtype);
  };
  if (clamp.low) output.min = stored(*clamp.low);
  if (clamp.high) output.max = stored(*clamp.high);
  if (is_real) test.form.activation = activation_of(clamp);
}

}  // namespace quantcheck::onnx_file
