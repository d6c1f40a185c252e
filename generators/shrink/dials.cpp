#include "generators/shrink/dials.h"

#include <algorithm>
#include <cmath>

#include "generators/generator.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using Dials = std::vector<Dial>;

// Tidying tries every cut, which is quick only on a case with at most this many values.
constexpr int64_t kMostValuesToTidy = 256;
constexpr int64_t kCutsToTidy = 300;
constexpr int64_t kMostBitsOfValue = 9;

void add_switch(Dials& dials, Edit::Apply apply) {
  dials.push_back({1, [apply = std::move(apply)](Case& test, int64_t) { apply(test); }});
}

// A list of edits holds only for its own case, so a dial finds its edit again by its name and by
// its place among the edits with that name.
void add_edit_dials(Dials& dials, const Case& original, Edit::Simplifies stage) {
  std::map<std::string, int> earlier;
  for (const Edit& edit : simplifications_of(original, stage)) {
    const std::string name = edit.subject + edit.value;
    add_switch(dials, [stage, name, place = earlier[name]++](Case& test) {
      int seen = 0;
      for (const Edit& now : simplifications_of(test, stage)) {
        if (now.subject + now.value == name && seen++ == place) return now.apply(test);
      }
    });
  }
}

// Lowers the variable to `limit(value)`, if the case still has it and it is above that.
void lower(Case& test, std::string_view name, Keep keep, const auto& limit) {
  const std::optional<Variable> now = find_variable(test, name);
  if (now && limit(now->value) < now->value)
    now->set(test, std::max(limit(now->value), now->least), keep);
}

// Adds a dial that lowers the variable to `limit(value, level)`.
template <class Limit>
void add_limit(Dials& dials, const Variable& variable, int64_t top, Keep keep, Limit limit) {
  if (top <= 0) return;
  dials.push_back({top, [=, name = variable.name](Case& test, int64_t level) {
                     lower(test, name, keep, [=](int64_t value) { return limit(value, level); });
                   }});
}

// The extents come last, because a window that is still large would make them grow again.
std::vector<Variable> extents_last(const Case& test) {
  std::vector<Variable> variables = variables_of(test);
  std::ranges::stable_sort(variables, {}, &Variable::is_extent);
  return variables;
}

void add_variable_dials(Dials& dials, const Case& original) {
  for (const Variable& variable : extents_last(original)) {
    // Whole tiles can go without changing the remainder that a failure may depend on.
    for (const int64_t tile : {64, 16, 8, 4}) {
      if (!variable.is_extent) break;
      add_limit(
          dials, variable, (variable.value - 1) / tile, Keep::start,
          [=](int64_t value, int64_t tiles) { return (value - 1) % tile + 1 + tiles * tile; });
    }
    // With one dial for each end, any run of adjacent slices can be the part that stays.
    for (const Keep keep : {Keep::start, Keep::end}) {
      if (keep == Keep::end && !variable.is_dimension) break;
      add_limit(dials, variable, variable.value - variable.least, keep,
                [least = variable.least](int64_t, int64_t level) { return least + level; });
    }
  }
}

// Dropping an axis renames the variables of the other axes, so that their own dials miss them.
void add_common_limit(Dials& dials, const Case& original) {
  int64_t top = 0;
  for (const Variable& variable : variables_of(original)) top = std::max(top, variable.value - 1);
  if (top == 0) return;
  dials.push_back({top, [](Case& test, int64_t level) {
                     for (const Variable& variable : extents_last(test))
                       lower(test, variable.name, Keep::start, [=](int64_t) { return level + 1; });
                   }});
}

// A Tensors stands for some of a case's tensors, such as its inputs. It applies a change to each.
using Change = std::function<void(Tensor&)>;
using Tensors = std::function<void(Case&, const Change& change)>;

std::vector<Tensors> operands_of(const Case& original) {
  std::vector<Tensors> all{[](Case& test, const Change& change) { for_each_input(test, change); }};
  if (original.has_weights())
    all.emplace_back([](Case& test, const Change& change) { change(test.weights); });
  return all;
}

void add_quantization_dials(Dials& dials, const Tensors& tensors) {
  for (const Change& change : {Change([](Tensor& tensor) { std::ranges::fill(tensor.scale, 1); }),
                               Change([](Tensor& tensor) { set_zero_point(tensor, 0); })})
    add_switch(dials, [=](Case& test) { tensors(test, change); });
}

// Moves each value toward its zero point, until their distance has at most this many bits.
void limit_values(Tensor& tensor, int64_t bits) {
  const double most = std::exp2(bits) - 1;
  for (size_t i = 0; i < tensor.data.size(); ++i) {
    const double zero = tensor.zero_point[tensor.parameter_at(i)];
    tensor.set_value(i, std::clamp(tensor.value(i), zero - most, zero + most));
  }
}

// Removes what changes no sum, such as an axis of one pixel or a stride that is never taken.
void tidy(Case& test, const Contract& contract, const Shrinker::Predicate& may_be) {
  if (value_count(test) > kMostValuesToTidy) return;
  const int64_t values = value_count(test);
  const std::vector<double> sums = reference_of(test).sums;
  const auto is_equivalent = [&](const Case& other) {
    return value_count(other) == values && reference_of(other).sums == sums && may_be(other);
  };
  Shrinker shrinker(test, contract, is_equivalent, kCutsToTidy);
  generator_of(test.op).cut(shrinker);
  test = shrinker.best();
}

}  // namespace

std::vector<Dial> dials_of(const Case& original, const Contract& contract,
                           const std::function<bool(const Case&)>& may_be) {
  Dials dials;
  add_edit_dials(dials, original, Edit::Simplifies::feature);
  add_variable_dials(dials, original);
  add_common_limit(dials, original);
  add_edit_dials(dials, original, Edit::Simplifies::parameter);
  for (const Tensors& tensors : operands_of(original)) add_quantization_dials(dials, tensors);
  add_switch(dials, [](Case& test) {
    if (test.output.scale) set_output_parameters(test, {*test.output.scale, 0});
  });
  add_switch(dials, refit_output_plainly);
  add_switch(dials, [&contract, may_be](Case& test) { tidy(test, contract, may_be); });
  return dials;
}

std::vector<Dial> value_dials_of(const Case& original) {
  Dials dials;
  for (const Tensors& tensors : operands_of(original)) {
    dials.push_back({kMostBitsOfValue, [=](Case& test, int64_t bits) {
                       tensors(test, [=](Tensor& tensor) { limit_values(tensor, bits); });
                     }});
  }
  add_switch(dials, refit_output_plainly);
  return dials;
}

Case turn_dials(Case original, const Contract& contract, std::span<const Dial> dials,
                std::span<const int64_t> levels) {
  const double most_work = std::max(4 * work_of(original), kCheapWork);
  Case test = std::move(original);
  for (size_t i = 0; i < std::min(dials.size(), levels.size()); ++i) {
    if (levels[i] >= dials[i].top) continue;
    Case turned = test;
    turned.tolerance = Tolerance::steps;
    dials[i].apply(turned, std::max<int64_t>(levels[i], 0));
    if (!find_flaw(turned) && work_of(turned) <= most_work) test = std::move(turned);
  }
  conform_weights(test, contract);
  return test;
}

}  // namespace quantcheck
