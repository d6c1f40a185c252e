// Records which cases a search has reached on a kernel, and what has kept it from the others. A
// pass covers only the cases that were reached, and a search that has run nothing has to say why.
#pragma once

#include <climits>

#include "oracle/contract.h"
#include "properties/record.h"

namespace quantcheck {

// A Reach records what one lane has asked the kernel, and what the kernel answered.
class Reach {
 public:
  // `unmet` counts the terms of the domain that the unfilled case fails. It is 0 if the case fails
  // only --where.
  void note_excluded(const Contract& contract, const Case& unfilled, int unmet);
  void note_declined(const Contract& contract, const Case& unfilled);
  void note_taken() { has_taken_any_ = true; }
  void note_run(const Case& test, const Verdict& verdict);
  void add(const Reach& other);

  std::string why_nothing_ran(bool has_condition) const;
  // Describes the limit on channels, if select() or refusals have let only tiny cases run.
  std::optional<std::string> find_tiny_limit() const;

 private:
  using Channels = std::array<int64_t, 2>;  // These are the input's channels and the output's.
  static void widen(Channels& most, const Case& test);

  Channels most_run_{};
  // This counts only cases within the domain, since a declared limit is no surprise.
  Channels most_turned_down_{};
  bool has_taken_any_ = false;
  bool has_run_empty_case_ = false;
  int64_t declined_ = 0;
  int fewest_unmet_ = INT_MAX;
  std::string nearest_breach_;  // This is empty if the nearest case fails only --where.
  std::string data_breach_;
};

// Returns a condition for each thing that a kernel has declared: formats, flags, and the choices in
// its domain.
std::vector<Condition> declared_conditions(const Contract& contract);

}  // namespace quantcheck
