#include "oracle/formats/formats.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include <ranges>

#include "oracle/error.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

struct Role {
  std::string_view name;
  uint32_t qc_formats::* mask;
  std::vector<DType> Formats::* types;
  bool (*allows)(DType);
};

constexpr Role kRoles[] = {
    {"inputs", &qc_formats::inputs, &Formats::inputs, is_layer_input_type},
    {"weights", &qc_formats::weights, &Formats::weights, is_weight_type},
    {"biases", &qc_formats::biases, &Formats::biases,
     [](DType type) { return is_float(type) || bits_of(type) >= 32; }},
    {"outputs", &qc_formats::outputs, &Formats::outputs,
     [](DType type) { return is_quantized(type) || is_float(type) || type == DType::s32; }},
    {"scales", &qc_formats::scales, &Formats::scales, is_scale_type}};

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

template <class Enum>
bool lacks(const std::vector<Enum>& list, Enum item) {
  return std::ranges::count(list, item) == 0;
}

// Names may be separated by spaces, commas or bars.
std::vector<Encoding> read_encodings(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == ',' || c == '|'; }, ' ');
  const std::vector<Encoding> known = weight_encodings();
  std::vector<Encoding> named;
  for (const auto word : std::views::split(text, ' ')) {
    const std::string name(word.begin(), word.end());
    const Encoding encoding = from_name<Encoding>(name).value_or(Encoding::none);
    if (!name.empty() && lacks(known, encoding))
      throw Error(fmt::format("formats.encodings has '{}', and the encodings of weights are {}",
                              name, alternatives(known)));
    if (!name.empty() && lacks(named, encoding)) named.push_back(encoding);
  }
  return named;
}

// Returns the defaults of a kernel that declares these encodings.
Formats formats_with(const std::vector<Encoding>& encodings) {
  if (encodings.empty()) return {};
  Formats formats{.inputs = {}, .weights = {}, .outputs = {DType::f32}, .encodings = encodings};
  for (const Encoding encoding : encodings) {
    const Encoding input = info_of(encoding).input;
    const DType type = input == Encoding::none ? DType::f32 : info_of(input).dtype;
    if (lacks(formats.inputs, type)) formats.inputs.push_back(type);
  }
  return formats;
}

std::string named(auto item, std::string_view what) {
  return fmt::format("{} {}", name_of(item), what);
}

// An encoding only limits a tensor, so a kernel that takes all such weights takes encoded ones too.
std::optional<std::string> find_undeclared_weights(const Formats& formats, const Tensor& weights) {
  if (!lacks(formats.encodings, weights.encoding)) return std::nullopt;
  std::optional<std::string> part;
  if (!weights.offset.empty() && !formats.has_offsets) part = "offsets";
  if (weights.block > 0 && !formats.has_blocks) part = "blocks";
  if (lacks(formats.scales, weights.scale_type)) part = named(weights.scale_type, "scales");
  if (lacks(formats.weights, weights.dtype)) part = named(weights.dtype, "weights");
  if (!part || weights.encoding == Encoding::none) return part;
  return fmt::format("the encoding {}", name_of(weights.encoding));
}

std::optional<std::string> find_undeclared_input(const Formats& formats, const Case& test) {
  const Tensor& input = test.input();
  const Encoding paired = formats.paired_input(test.weights.encoding);
  if (is_float(input.dtype)) {
    if (lacks(formats.quantizers, test.quantizer))
      return fmt::format("the quantizer {}", name_of(test.quantizer));
  } else if (paired != Encoding::none) {
    if (input.encoding == paired) return std::nullopt;
    return fmt::format("a quantized input that is not in {}", name_of(paired));
  } else if (!formats.has(test.input_scales())) {
    return fmt::format("an input with a scale for each {}", name_of(test.input_scales()));
  }
  const int64_t block = input_block(test);
  const int64_t usual = lacks(formats.encodings, test.weights.encoding)
                            ? test.weights.block
                            : usual_input_block(test.weights);
  if (formats.has_input_blocks || block == 0 || block == usual ||
      test.input_scales() == InputScales::row)
    return std::nullopt;
  return "input blocks of a length of their own";
}

const Formats& default_formats() {
  static const Formats formats;
  return formats;
}

}  // namespace

bool Formats::is_static_8_bit() const { return *this == default_formats(); }

bool Formats::has(InputScales scales_of_input) const {
  return input_scales.empty() ? scales_of_input == InputScales::tensor
                              : !lacks(input_scales, scales_of_input);
}

Encoding Formats::paired_input(Encoding of_weights) const {
  const bool is_paired = input_scales.empty() && !lacks(encodings, of_weights);
  return is_paired ? info_of(of_weights).input : Encoding::none;
}

Formats every_format() {
  Formats formats{.has_blocks = true,
                  .has_offsets = true,
                  .encodings = weight_encodings(),
                  .input_scales = {InputScales::tensor, InputScales::row, InputScales::block},
                  .has_input_blocks = true,
                  .sums = {Sums::f32, Sums::f16}};
  for (const Role& role : kRoles) {
    std::vector<DType>& types = formats.*role.types = {};
    for (size_t i = 0; i < std::size(kTypes); ++i) {
      if (role.allows(static_cast<DType>(i))) types.push_back(static_cast<DType>(i));
    }
  }
  for (size_t i = 1; i < names_of(Quantizer{}).size(); ++i)
    formats.quantizers.push_back(static_cast<Quantizer>(i));
  return formats;
}

Formats formats_of(const qc_formats& declared) {
  Formats formats =
      formats_with(read_encodings(declared.encodings != nullptr ? declared.encodings : ""));
  const auto any = [](auto) { return true; };
  for (const Role& role : kRoles)
    read_mask(declared.*role.mask, role.name, role.allows, formats.*role.types);
  read_mask(declared.quantizers, "quantizers", any, formats.quantizers);
  read_mask(declared.input_scales, "input_scales", any, formats.input_scales);
  read_mask(declared.sums, "sums", any, formats.sums);
  formats.has_input_blocks = declared.input_blocks != 0;
  formats.has_blocks = declared.blocks != 0;
  formats.has_offsets = declared.offsets != 0;
  return formats;
}

std::optional<std::string> find_unknown_format(const Formats& formats, const Case& test) {
  return operator_of(test).find_unknown_format(formats, test);
}

std::optional<std::string> find_undeclared_part(const Formats& formats, const Case& test) {
  // The weights come first, because a model's input can often be converted and they cannot.
  if (test.has_weights()) {
    if (auto part = find_undeclared_weights(formats, test.weights)) return part;
  }
  if (lacks(formats.inputs, test.input().dtype)) return named(test.input().dtype, "inputs");
  if (test.bias && lacks(formats.biases, test.bias->dtype))
    return named(test.bias->dtype, "biases");
  if (lacks(formats.outputs, test.output.dtype)) return named(test.output.dtype, "outputs");
  if (test.has_float_sums() && lacks(formats.sums, test.sums)) return named(test.sums, "sums");
  return find_undeclared_input(formats, test);
}

bool is_static_8_bit(const Case& test) { return !find_unknown_format(default_formats(), test); }

std::string describe(const Formats& formats) {
  if (formats.is_static_8_bit()) return "";
  const bool has_both = !formats.weights.empty() && !formats.encodings.empty();
  std::string text = fmt::format("{} * {}{}{} -> {}", alternatives(formats.inputs),
                                 alternatives(formats.weights), has_both ? "|" : "",
                                 alternatives(formats.encodings), alternatives(formats.outputs));
  if (formats.has_blocks) text += ", blocks";
  if (formats.has_offsets) text += ", offsets";
  if (formats.scales != default_formats().scales)
    text += ", scales " + alternatives(formats.scales);
  if (formats.quantizers != default_formats().quantizers)
    text += ", quantizer " + alternatives(formats.quantizers);
  if (!formats.input_scales.empty()) text += ", input scales " + alternatives(formats.input_scales);
  if (formats.has_input_blocks) text += ", input blocks";
  if (formats.sums != default_formats().sums) text += ", sums " + alternatives(formats.sums);
  return text;
}

}  // namespace quantcheck
