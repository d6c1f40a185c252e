#include "oracle/formats/formats.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include "oracle/error.h"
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
    {"inputs", &qc_formats::inputs, &Formats::inputs,
     [](DType type) { return is_quantized(type) || is_float(type); }},
    {"weights", &qc_formats::weights, &Formats::weights, is_weight_type},
    {"biases", &qc_formats::biases, &Formats::biases,
     [](DType type) { return is_float(type) || bits_of(type) >= 32; }},
    {"outputs", &qc_formats::outputs, &Formats::outputs,
     [](DType type) { return is_quantized(type) || is_float(type) || type == DType::s32; }},
    {"scales", &qc_formats::scales, &Formats::scales, is_float}};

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

Formats every_format() {
  Formats formats{.has_blocks = true, .has_offsets = true};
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
  Formats formats;
  for (const Role& role : kRoles)
    read_mask(declared.*role.mask, role.name, role.allows, formats.*role.types);
  read_mask(declared.quantizers, "quantizers", [](Quantizer) { return true; }, formats.quantizers);
  formats.has_blocks = declared.blocks != 0;
  formats.has_offsets = declared.offsets != 0;
  return formats;
}

std::optional<std::string> find_unknown_format(const Formats& formats, const Case& test) {
  return operator_of(test).find_unknown_format(formats, test);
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
