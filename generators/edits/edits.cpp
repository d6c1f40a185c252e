#include "generators/edits/edits.h"

#include <algorithm>
#include <set>

#include "generators/generator.h"
#include "generators/values/overflow.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using enum Edit::Simplifies;

constexpr int32_t kZeroPointsToTry[] = {0, 3, 100};

std::set<int64_t> other_values(const Variable& variable) {
  const int64_t value = variable.value;
  const int64_t least = variable.least;
  std::set<int64_t> values{least, value - 1, value + 1, value + 2};
  if (variable.is_extent) {
    values.insert({value + 3, value * 2, value + 8, value + 16, (value + 8) / 8 * 8});
  } else if (!variable.is_dimension) {
    values = {least, least + 1, least + 2, least + 3, least + 7};
  }
  std::erase_if(values, [&](int64_t v) { return v < least || v > variable.most || v == value; });
  return values;
}

// Drops the form first, because other edits could lead a model's layer outside the contract.
void add_form_edits(EditList& list) {
  list.add_unnamed(feature, [](Case& t) { t.form.version = 0; });
  list.add_unnamed(feature, [](Case& t) { t.form.op = {}; });
  list.add_unnamed(feature, [](Case& t) { t.form.padding = {}; });
  list.add_unnamed(feature, [](Case& t) { t.form.activation = {}; });
}

void add_parameter_edits(const Case& test, EditList& list) {
  list.add("clamp", "none",
           [](Case& t) { for_each_output(t, [](Output& o) { o.min = o.max = std::nullopt; }); });
  for (const auto bound : {&Output::min, &Output::max})
    list.add_unnamed(feature,
                     [=](Case& t) { for_each_output(t, [=](Output& o) { (o.*bound).reset(); }); });
  list.add("clamp", "relu",
           [](Case& t) { for_each_output(t, [&](Output& o) { o.min = t.output.zero_point; }); });
  for (const int32_t zero : kZeroPointsToTry) {
    list.add("input_zero_point", zero, [=](Case& t) {
      for_each_input(t, [&](Tensor& input) { set_zero_point(input, zero); });
    });
    if (test.has_weights())
      list.add("weight_zero_point", zero, [=](Case& t) { set_zero_point(t.weights, zero); });
    if (test.output.scale)
      list.add("output_zero_point", zero,
               [=](Case& t) { set_output_parameters(t, {t.output.scale.value_or(1), zero}); });
  }
}

// An operator without weights often has a fast path for inputs with the output's parameters.
void add_requantization_edits(EditList& list) {
  list.add("scales_differ", 0, [](Case& t) {
    for_each_input(t, [&](Tensor& input) { input.scale = {t.output.scale.value_or(1)}; });
  });
  list.add("scales_differ", 1, [](Case& t) { t.inputs.back().scale[0] *= 2; });
  list.add("zero_points_differ", 0, [](Case& t) {
    for_each_input(t, [&](Tensor& input) { set_zero_point(input, t.output.zero_point); });
  });
  for (const DType type : {DType::u8, DType::s8, DType::s32}) {
    const auto set_types = [=](Case& t) {
      if (!is_float(t.input().dtype)) set_input_dtype(t, type);
      if (!is_float(t.output.dtype)) set_output_dtype(t, type);
    };
    list.add("every type", name_of(type), set_types, type == DType::u8 ? parameter : nothing);
  }
}

// Lists the other words of each attribute that has a choice, and simple values of each real one.
void add_attribute_edits(const Case& test, EditList& list) {
  for (const Attribute* attribute : operator_of(test).attributes) {
    if (attribute->get_member != nullptr) continue;
    const std::string name(attribute->label);
    for (int64_t i = 0; i < std::ssize(attribute->choices); ++i)
      list.add(
          name, attribute->choices[i], [=](Case& t) { attribute->set(t, i); },
          i == attribute->usual ? feature : nothing);
    if (attribute->kind != Attribute::Kind::real) continue;
    for (const float value : {0.0F, 1.0F, 0.5F, 2.0F, -1.0F})
      list.add(name, value, [=](Case& t) { attribute->set_real(t, value); }, parameter);
  }
}

std::vector<Edit> all_edits_besides_variables(const Case& test) {
  EditList list;
  add_form_edits(list);
  generator_of(test.op).add_edits(test, list);
  if (operator_of(test).has(attributes::kLayout)) {
    const Layout other = test.layout == Layout::nhwc ? Layout::nchw : Layout::nhwc;
    list.add(
        "layout", name_of(other), [=](Case& t) { t.layout = other; },
        other == Layout::nhwc ? feature : nothing);
  }
  add_parameter_edits(test, list);
  add_attribute_edits(test, list);
  if (!test.has_weights()) add_requantization_edits(list);
  return std::move(list.edits);
}

}  // namespace

std::vector<Variable> variables_of(const Case& test) {
  std::vector<Variable> all = generator_of(test.op).dimensions(test);
  for (const Attribute* attribute : operator_of(test).attributes) {
    // Few kernels take row gaps, so the gaps are variables only in a case that already has some.
    const bool is_gap = attribute->parent() == attributes::kInputGap.parent();
    const bool is_own_number = attribute->get_member == nullptr &&
                               attribute->kind == Attribute::Kind::single &&
                               attribute->choices.empty();
    if (is_gap ? test.gaps == RowGaps{} : !is_own_number && attribute != &attributes::kThreads)
      continue;
    // A flag that changes the shapes is one of the operator's dimensions.
    if (std::ranges::count(all, attribute->label, &Variable::name) > 0) continue;
    all.push_back({.name = std::string(attribute->label),
                   .value = attribute->get(test),
                   .set = [=](Case& t, int64_t value, Keep) { attribute->set(t, value); },
                   .least = attribute->least,
                   .is_extent = is_gap,
                   .is_dimension = false,
                   .most = attribute->most});
  }
  return all;
}

std::optional<Variable> find_variable(const Case& test, std::string_view name) {
  std::vector<Variable> all = variables_of(test);
  const auto found = std::ranges::find(all, name, &Variable::name);
  return found == all.end() ? std::nullopt : std::optional(std::move(*found));
}

int64_t draw_value(Random& random, const Variable& variable) {
  int64_t value = variable.least + random.between(0, random.pick({2, 2, 8}));
  if (variable.is_extent && random.chance(0.6))
    value = draw_edge_extent(random, random.pick({20, 80, 300, 2100}));
  if (random.chance(0.2)) value = variable.value + random.pick({-1, 1});
  return std::clamp(value, variable.least, variable.most);
}

std::string name_on_axis(std::string_view name, int axis, int rank) {
  return std::string(name).append({'_', "dhw"[kMaxSpatialRank - rank + axis]});
}

std::vector<Edit> edits_besides_variables(const Case& test) {
  std::vector<Edit> edits = all_edits_besides_variables(test);
  std::erase_if(edits, [](const Edit& edit) { return edit.subject.empty(); });
  return edits;
}

std::vector<Edit> edits_of(const Case& test) {
  EditList list;
  for (const Variable& variable : variables_of(test)) {
    for (const int64_t value : other_values(variable)) {
      list.add(variable.name, value,
               [=, set = variable.set](Case& t) { set(t, value, Keep::start); });
      list.edits.back().sets_dimension = variable.is_dimension;
    }
  }
  std::ranges::move(edits_besides_variables(test), std::back_inserter(list.edits));
  return std::move(list.edits);
}

std::vector<Edit> simplifications_of(const Case& test, Edit::Simplifies stage) {
  std::vector<Edit> edits = all_edits_besides_variables(test);
  std::erase_if(edits, [&](const Edit& edit) { return edit.simplifies != stage; });
  return edits;
}

std::vector<Edit> literal_edits_of(const Case& test) {
  EditList list;
  for (const int32_t zero : kZeroPointsToTry) {
    list.add("input_zero_point", zero, [=](Case& t) {
      for_each_input(t, [&](Tensor& input) { std::ranges::fill(input.zero_point, zero); });
    });
    list.add("output_zero_point", zero, [=](Case& t) {
      for_each_output(t, [&](Output& output) { output.zero_point = zero; });
    });
  }
  std::set<int32_t> weight_zeros(std::begin(kZeroPointsToTry), std::end(kZeroPointsToTry));
  if (test.has_weights()) weight_zeros.insert(middle(test.weights.dtype));
  for (const int32_t zero : weight_zeros)
    list.add("weight_zero_point", zero,
             [=](Case& t) { std::ranges::fill(t.weights.zero_point, zero); });
  for (const DType type : {DType::u8, DType::s8}) {
    if (!is_float(test.input().dtype))
      list.add("input_type", name_of(type),
               [=](Case& t) { for_each_input(t, [&](Tensor& input) { input.dtype = type; }); });
    list.add("output_type", name_of(type),
             [=](Case& t) { for_each_output(t, [&](Output& output) { output.dtype = type; }); });
  }
  for (const DType type : {DType::u8, DType::s8, DType::u4, DType::s4, DType::u2, DType::s2})
    list.add("weight_type", name_of(type), [=](Case& t) { t.weights.dtype = type; });
  for (const DType type : {DType::s32, DType::f32}) {
    if (test.bias) list.add("bias", name_of(type), [=](Case& t) { t.bias->dtype = type; });
  }
  return std::move(list.edits);
}

std::optional<Case> apply_edit(const Edit& edit, const Case& test, const Contract& contract) {
  Case changed = test;
  edit.apply(changed);
  if (changed == test || find_flaw(changed)) return std::nullopt;
  changed.tolerance = Tolerance::steps;
  conform_weights(changed, contract);
  return changed;
}

std::optional<std::string> subject_as_applied(const Edit& edit, const Case& before,
                                              const Case& after) {
  // An edit can change a case and leave its feature as it was, as when strided inputs get other
  // strides. Its words would then describe the case that failed.
  const Feature* named = find_feature(edit.subject);
  if (named != nullptr && to_string(named->read({{}, before, std::nullopt, nullptr})) == edit.value)
    return std::nullopt;
  if (!edit.sets_dimension) return edit.subject;
  const std::vector<Variable> olds = variables_of(before);
  bool has_moved_others = false;
  for (const Variable& now : variables_of(after)) {
    const auto old = std::ranges::find(olds, now.name, &Variable::name);
    if (now.name == edit.subject && std::to_string(now.value) != edit.value) return std::nullopt;
    has_moved_others |= now.name != edit.subject && old != olds.end() && old->value != now.value;
  }
  return has_moved_others ? edit.subject + ", with the rest made to fit," : edit.subject;
}

}  // namespace quantcheck
