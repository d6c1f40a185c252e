#include "oracle/formats.h"

#include <fmt/core.h>
#include <quantcheck/kernel.h>

#include <algorithm>

#include "oracle/error.h"

namespace quantcheck {
namespace {

template <class Enum, class Allowed>
void read_mask(uint32_t mask, std::string_view field, const Allowed& is_allowed,
               std::vector<Enum>& list) {
  if (mask != 0) list.clear();
  for (size_t bit = 0; bit < 32; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    if (bit >= names_of(Enum{}).size())
      throw Error(fmt::format("formats.{} has a bit that this release does not know", field));
    list.push_back(static_cast<Enum>(bit));
    if (!is_allowed(list.back()))
      throw Error(fmt::format("formats.{} cannot have {}; is each a QC_BIT()?", field,
                              name_of(list.back())));
  }
}

template <class Enum>
std::string alternatives(const std::vector<Enum>& list) {
  std::string text;
  for (const Enum item : list) text.append(text.empty() ? "" : "|").append(name_of(item));
  return text;
}

const Formats& default_formats() {
  static const Formats formats;
  return formats;
}

}  // namespace

bool Formats::is_static_8_bit() const { return *this == default_formats(); }

Formats formats_of(const qc_formats& declared) {
  Formats formats;
  const auto is_input = [](DType type) { return is_quantized(type) || is_float(type); };
  read_mask(declared.inputs, "inputs", is_input, formats.inputs);
  read_mask(declared.weights, "weights", is_weight_type, formats.weights);
  read_mask(
      declared.biases, "biases", [](DType type) { return is_float(type) || bits_of(type) >= 32; },
      formats.biases);
  read_mask(
      declared.outputs, "outputs", [&](DType type) { return is_input(type) || type == DType::s32; },
      formats.outputs);
  read_mask(declared.scales, "scales", is_float, formats.scales);
  read_mask(declared.quantizers, "quantizers", [](Quantizer) { return true; }, formats.quantizers);
  formats.has_blocks = declared.blocks != 0;
  formats.has_offsets = declared.offsets != 0;
  return formats;
}

std::optional<std::string> find_unknown_format(const Formats& formats, const Case& test) {
  const auto lacks = [](const auto& list, auto item) {
    return std::ranges::count(list, item) == 0;
  };
  const auto named = [](auto item, std::string_view what) {
    return fmt::format("{} {}", name_of(item), what);
  };
  if (test.is_concat()) {
    if (std::ranges::any_of(formats.inputs, is_8_bit)) return std::nullopt;
    return "8-bit inputs, which a concat needs";
  }
  const Tensor& weights = test.weights;
  if (lacks(formats.inputs, test.input().dtype)) return named(test.input().dtype, "inputs");
  if (lacks(formats.weights, weights.dtype)) return named(weights.dtype, "weights");
  if (test.bias && lacks(formats.biases, test.bias->dtype))
    return named(test.bias->dtype, "biases");
  if (lacks(formats.outputs, test.output.dtype)) return named(test.output.dtype, "outputs");
  if (lacks(formats.scales, weights.scale_type)) return named(weights.scale_type, "scales");
  if (is_float(test.input().dtype) && lacks(formats.quantizers, test.quantizer))
    return fmt::format("the quantizer {}", name_of(test.quantizer));
  if (weights.block > 0 && !formats.has_blocks) return "blocks";
  if (!weights.offset.empty() && !formats.has_offsets) return "offsets";
  return std::nullopt;
}

bool is_static_8_bit(const Case& test) { return !find_unknown_format(default_formats(), test); }

std::string describe(const Formats& formats) {
  if (formats.is_static_8_bit()) return "";
  std::string text = fmt::format("{} * {} -> {}", alternatives(formats.inputs),
                                 alternatives(formats.weights), alternatives(formats.outputs));
  if (formats.has_blocks) text += ", blocks";
  if (formats.has_offsets) text += ", offsets";
  if (formats.scales != default_formats().scales)
    text += ", scales " + alternatives(formats.scales);
  if (formats.quantizers != default_formats().quantizers)
    text += ", quantizer " + alternatives(formats.quantizers);
  return text;
}

}  // namespace quantcheck
