// Which cases a search has reached on a kernel, and what has kept it from the others. A pass is
// worth only as much as that, and a search that has run nothing has to say why.
#pragma once

#include <climits>

#include "oracle/contract.h"
#include "properties/record.h"

namespace quantcheck {

// What one lane has asked the kernel, and what it was told.
class Reach {
 public:
  // `unmet` counts the terms of the domain and of --where that the outline fails.
  void note_excluded(const Contract& contract, const Case& unfilled, int unmet);
  void note_declined(const Contract& contract, const Case& unfilled);
  void note_taken() { has_taken_any_ = true; }
  void note_run(const Case& test, const Verdict& verdict);
  void add(const Reach& other);

  std::string why_nothing_ran(bool has_condition) const;
  // What select() or refusals have limited, if they have left only tiny cases.
  std::optional<std::string> find_tiny_limit() const;

 private:
  using Channels = std::array<int64_t, 2>;  // Of the input and the output.
  static void widen(Channels& most, const Case& test);

  Channels most_run_{};
  Channels most_turned_down_{};  // Within the domain, since a declared limit is no surprise.
  bool has_taken_any_ = false;
  bool has_run_empty_case_ = false;
  int64_t declined_ = 0;
  int fewest_unmet_ = INT_MAX;
  std::string nearest_breach_;  // Empty if that outline fails only --where.
  std::string data_breach_;
};

// The formats, flags and choices in the domain that a kernel has declared and no case has had yet.
class NeverGot {
 public:
  explicit NeverGot(const Contract& contract);

  void note_run(const Subject& subject);
  Lines conditions() const;

 private:
  std::vector<Condition> left_;
};

}  // namespace quantcheck
