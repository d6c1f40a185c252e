// All that a run learnt about one kernel.
#pragma once

#include <array>

#include <string>
#include <vector>

#include "properties/finding.h"
#include "properties/tally.h"

namespace quantcheck {

// What the cases that ran had in them.
class Coverage {
 public:
  using Marks = std::bitset<64>;

  static Marks marks_of(const Subject& subject);
  void add(const Marks& marks);
  std::vector<std::pair<std::string_view, int64_t>> counts() const;

 private:
  std::array<int64_t, Marks().size()> counts_{};
};

enum class Status : uint8_t { passed, failed, skipped };
Names names_of(Status);

struct KernelOutcome : Tally {
  KernelInfo kernel;
  std::string skipped;       // Why nothing ran.
  double largest_error = 0;  // Of the cases that passed, in steps.
  std::array<int64_t, kPropertyCount> exercised{};
  Coverage coverage;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  void count(const Verdict& verdict, const std::string& path, const Coverage::Marks& marks);
  void count_refusal(const std::string& reason);
  Status status() const;
};

}  // namespace quantcheck
