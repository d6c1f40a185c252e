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

}  // namespace quantcheck
