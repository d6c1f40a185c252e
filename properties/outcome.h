// All that a run learnt about one kernel.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "properties/finding.h"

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

// The upper edge of each bin but the last, in output steps.
inline constexpr std::array kErrorEdges{0.0,  0.1,  0.2, 0.3, 0.4, 0.5,
                                        0.53, 0.75, 1.0, 2.0, 8.0, 32.0};
inline constexpr size_t kErrorBins = kErrorEdges.size() + 1;

struct KernelOutcome {
  KernelInfo kernel;
  std::string skipped;  // Why nothing ran.
  int64_t cases = 0;    // That really ran.
  int64_t refused = 0;
  int64_t excluded = 0;        // By known findings.
  int64_t stepped_around = 0;  // By crashes and hangs found in this run.
  int64_t outputs = 0;
  int64_t clamped = 0;
  double largest_error = 0;                           // Of the cases that passed, in steps.
  std::array<int64_t, kErrorBins> error_histogram{};  // 8-bit cases by their largest error.
  double seconds = 0;
  std::map<std::string, int64_t> paths;
  std::map<std::string, int64_t> refusals;
  std::map<std::string, int64_t> exclusions;  // By the known finding's file.
  std::array<int64_t, kPropertyCount> exercised{};
  Coverage coverage;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  void count(const Verdict& verdict, const std::string& path, const Coverage::Marks& marks);
  void count_refusal(const std::string& reason);
  Status status() const;
  double excluded_share() const;
  double clamped_share() const;
};

// Reasons not to trust a pass, from an outcome or a summary.
template <class Counts>
std::vector<std::string> doubts_about(const Counts& pass, bool is_fixed_set) {
  std::vector<std::string> doubts;
  const auto doubt = [&](bool holds, const char* why) {
    if (holds) doubts.push_back(std::string("this pass says little: ") + why);
  };
  doubt(pass.outputs == 0, "no case had an output");
  doubt(pass.clamped_share() > 0.6, "most outputs were clamped");
  doubt(pass.excluded_share() > 0.5, "known findings exclude most cases");
  doubt(pass.refused > 2 * pass.cases, "the kernel refused most cases");
  doubt(pass.cases < 100 && !is_fixed_set, "fewer than 100 cases ran");
  return doubts;
}

template <class Counts>
std::string why_nothing_ran(const Counts& counts, bool has_condition) {
  if (counts.excluded > 0) return "known findings exclude every case";
  if (!counts.refusals.empty())
    return "it refused every case with an output: " + counts.refusals.begin()->first;
  return has_condition ? "no generated case that it takes meets the condition"
                       : "it takes none of the cases";
}

}  // namespace quantcheck
