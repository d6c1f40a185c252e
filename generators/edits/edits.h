// This is the one vocabulary of edits, which are the ways to change a case in a single respect.
//
// A Variable is an integer of a case that can be set, such as a size or the number of threads. An
// Edit is any one change, such as another value of a variable or another type. Each operator adds
// its own of both, and everything that changes a case chooses among them:
//
//   the shrinker  lowers each variable, and tries each edit that is marked as a simplification
//   the fuzzer    applies a random edit, or sets a variable to a value that the kernel compared
//   a corner      sets a variable or applies an edit, to reach its condition
//   `passes if`   applies every edit to a reproducer, and lists those that make it pass
//   `fails if`    learns from those runs, and from sweeps of each extent
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/edits/setters.h"
#include "oracle/contract.h"

namespace quantcheck {

struct Variable {
  std::string name;
  int64_t value = 0;
  // Sets the variable in any case that has it, makes the other dimensions fit, and cuts or repeats
  // the data.
  std::function<void(Case&, int64_t value, Keep)> set;
  int64_t least = 1;
  bool is_extent = true;     // An extent counts elements, so large values and remainders matter.
  bool is_dimension = true;  // A dimension is part of the case's geometry, and not an option.
  int64_t most = INT32_MAX;
};

// Lists the operator's dimensions, and then its options that are numbers.
std::vector<Variable> variables_of(const Case& test);
std::optional<Variable> find_variable(const Case& test, std::string_view name);

// Draws a value next to the variable's own, a small one, or one at the edge of a tile.
int64_t draw_value(Random& random, const Variable& variable);

// Gives a name as features spell it for a spatial axis: "stride_w" for the last, then h and d.
std::string name_on_axis(std::string_view name, int axis, int rank);

struct Edit {
  // The shrinker drops features first, while the case is large, and simplifies parameters last.
  enum class Simplifies : uint8_t { nothing, feature, parameter };
  using Apply = std::function<void(Case&)>;

  std::string subject;  // This is what changes, such as "stride_w".
  std::string value;    // This is what it becomes, such as "1".
  Apply apply;          // The result may be invalid.
  Simplifies simplifies = Simplifies::nothing;
  bool sets_dimension = false;
};

struct EditList {
  template <class Value>
  void add(std::string subject, const Value& value, Edit::Apply apply,
           Edit::Simplifies simplifies = {}) {
    edits.push_back({std::move(subject), fmt::format("{}", value), std::move(apply), simplifies});
  }
  // Adds an edit that a report has no words for, so that only the shrinker uses it.
  void add_unnamed(Edit::Simplifies simplifies, Edit::Apply apply) {
    edits.push_back({.apply = std::move(apply), .simplifies = simplifies});
  }

  std::vector<Edit> edits;
};

// Each of these lists holds only for the case that it was made from.
std::vector<Edit> edits_of(const Case& test);
std::vector<Edit> edits_besides_variables(const Case& test);
std::vector<Edit> simplifications_of(const Case& test, Edit::Simplifies stage);

// The usual edit of a type or a zero point keeps the real values, so it rewrites the stored ones.
// These edits have the same subjects and values, but leave the data alone, as a user who edits the
// file would.
std::vector<Edit> literal_edits_of(const Case& test);

// Returns the edited case with its weights repaired, or nullopt if that case is invalid or no
// different.
std::optional<Case> apply_edit(const Edit& edit, const Case& test, const Contract& contract);

// Returns the edit's subject, with a remark if other dimensions had to change too. Returns nullopt
// if the dimension could not take the value.
std::optional<std::string> subject_as_applied(const Edit& edit, const Case& before,
                                              const Case& after);

}  // namespace quantcheck
