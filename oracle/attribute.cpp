#include "oracle/attribute.h"

#include <quantcheck/kernel.h>

#include <algorithm>

#include "oracle/operator.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Completes an attribute whose value is the member of Case at `path`.
template <auto... path>
Attribute member(int field, Attribute attribute) {
  using Value = std::remove_reference_t<decltype((std::declval<Case&>().*....*path))>;
  attribute.field = field;
  attribute.get_member = [](const Case& test, size_t) {
    return static_cast<int64_t>((test.*....*path));
  };
  attribute.set_member = [](Case& test, size_t, int64_t value) {
    (test.*....*path) = static_cast<Value>(value);
  };
  if constexpr (std::is_enum_v<Value>) {
    attribute.choices = names_of(Value{});
    attribute.most = std::ssize(attribute.choices) - 1;
  }
  return attribute;
}

template <int64_t Window::* part>
Attribute of_windows(int field, std::string_view key) {
  return {.key = key,
          .kind = Attribute::Kind::per_axis,
          .least = Window{}.*part,
          .in_file = Attribute::InFile::always,
          .field = field,
          .get_member = [](const Case& test, size_t axis) { return test.windows[axis].*part; },
          .set_member = [](Case& test, size_t axis, int64_t v) { test.windows[axis].*part = v; }};
}

#define FIELD(name) offsetof(qc_problem, name)

const Attribute kTolerance =
    member<&Case::tolerance>(Attribute::kHidden, {.key = "tolerance", .label = ""});
// The kernel gets the model's operator as text: see problem_fields_of().
const Attribute kForm[] = {
    member<&Case::form, &Form::op>(Attribute::kHidden,
                                   {.key = "form.operator", .label = "operator"}),
    member<&Case::form, &Form::version>(FIELD(model_version),
                                        {.key = "form.version", .label = "version"}),
    member<&Case::form, &Form::padding>(FIELD(padding),
                                        {.key = "form.padding", .label = "padding"}),
    member<&Case::form, &Form::activation>(FIELD(activation),
                                           {.key = "form.activation", .label = "activation"})};

}  // namespace

namespace attributes {
using enum Attribute::InFile;
const Attribute kLayout =
    member<&Case::layout>(FIELD(layout), {.key = "layout", .in_file = always});
const Attribute kGroups = member<&Case::groups>(
    FIELD(groups), {.key = "groups", .least = 1, .most = kMaxElements, .in_file = always});
const Attribute kStrides = of_windows<&Window::stride>(FIELD(strides), "strides");
const Attribute kDilations = of_windows<&Window::dilation>(FIELD(dilations), "dilations");
const Attribute kPadsBegin = of_windows<&Window::pad_begin>(FIELD(pads_begin), "pads_begin");
const Attribute kPadsEnd = of_windows<&Window::pad_end>(FIELD(pads_end), "pads_end");
const Attribute kOutputPadding =
    of_windows<&Window::output_padding>(FIELD(output_padding), "output_padding");
const Attribute kAxis = member<&Case::axis>(
    FIELD(axis), {.key = "axis", .kind = Attribute::Kind::axis, .in_file = required});
// A kernel sees the gaps in its tensors' strides.
const Attribute kInputGap = member<&Case::gaps, &RowGaps::input>(
    Attribute::kHidden, {.key = "row_gaps.input", .most = kMaxElements, .label = "input_gap"});
const Attribute kOutputGap = member<&Case::gaps, &RowGaps::output>(
    Attribute::kHidden, {.key = "row_gaps.output", .most = kMaxElements, .label = "output_gap"});
const Attribute kQuantizer = member<&Case::quantizer>(FIELD(quantizer), {.key = "quantizer"});
const Attribute kSums = member<&Case::sums>(FIELD(sums), {.key = "sums"});
const Attribute kThreads =
    member<&Case::threads>(FIELD(threads), {.key = "threads", .least = 1, .most = kMaxThreads});
}  // namespace attributes

#undef FIELD

std::span<const Attribute* const> common_attributes() {
  static constexpr const Attribute* kCommon[] = {
      &attributes::kThreads, &kTolerance, &kForm[0], &kForm[1], &kForm[2], &kForm[3]};
  return kCommon;
}

int64_t Attribute::get(const Case& test, size_t axis) const {
  if (get_member != nullptr) return get_member(test, axis);
  const auto found = test.own_attributes.find(key);
  const bool is_set = found != test.own_attributes.end() && axis < found->second.size();
  return is_set ? found->second[axis] : usual;
}

// Usual values at the end of a list are not stored, so that equal cases compare equal.
void Attribute::set(Case& test, int64_t value, size_t axis) const {
  if (set_member != nullptr) return set_member(test, axis, value);
  Shape& values = test.own_attributes[key];
  values.resize(std::max(values.size(), axis + 1), usual);
  values[axis] = value;
  while (!values.empty() && values.back() == usual) values.pop_back();
  if (values.empty()) test.own_attributes.erase(key);
}

bool Attribute::is_usual(std::span<const int64_t> values) const {
  return is_list() ? values.empty() : std::ranges::count(values, usual) == std::ssize(values);
}

size_t Attribute::count(const Case& test) const {
  if (is_list()) return list(test).size();
  return kind == Kind::per_axis ? test.windows.size() : 1;
}

const Shape& Attribute::list(const Case& test) const {
  static const Shape kEmpty;
  const auto found = test.own_attributes.find(key);
  return found == test.own_attributes.end() ? kEmpty : found->second;
}

void Attribute::set_list(Case& test, Shape values) const {
  test.own_attributes.erase(key);
  if (!values.empty()) test.own_attributes.emplace(key, std::move(values));
}

void for_each_attribute(const Case& test, const AttributeVisitor& visit) {
  // The form's attributes are read from this case, whose form has only the parts that are true of
  // `test`.
  thread_local Case true_form;
  true_form.form = form_of(test);
  for (const Attribute* attribute : operator_of(test).attributes) {
    if (attribute->is_list()) {
      visit(*attribute, attribute->list(test));
      continue;
    }
    const Case& source = attribute->key.starts_with("form.") ? true_form : test;
    std::array<int64_t, kMaxRank> values{};
    const size_t count = attribute->count(test);
    for (size_t i = 0; i < count; ++i) values[i] = attribute->get(source, i);
    visit(*attribute, std::span(values).first(count));
  }
}

}  // namespace quantcheck
