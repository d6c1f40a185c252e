// Times kernels, but only on cases that they get right.
#pragma once

#include <deque>

#include "generators/suites/suites.h"
#include "properties/triage/triage.h"

namespace quantcheck {

struct Timing {
  std::string kernel;
  std::string path;
  std::optional<wire_times> times;
  std::string untimed;                     // Why there are no times.
  std::shared_ptr<const Timing> baseline;  // This is set with --against.
  bool has_run = false;  // The kernel has passed or failed the case, and has not refused it.
};

struct BenchOptions {
  Duration each{30};  // Each kernel is timed for this long on each case.
  bool is_cold = false;
};

struct BenchRow {
  std::string origin;
  std::string case_text;
  double multiply_adds = 0;
  double output_bytes = 0;
  std::vector<Timing> timings;  // There is one for each kernel that takes the case.
};

class Bench {
 public:
  // A failure is triaged as a search's is, and saved in the store.
  Bench(const std::vector<KernelInfo>& kernels, const Settings& settings, BenchOptions options,
        FindingStore& store);

  // Fills the suite's case with data that suits every kernel that takes it, so all get the same.
  BenchRow measure(const Suite& suite, int64_t index, uint64_t seed);
  // A case that fails by itself is a finding in the file that it came from.
  BenchRow measure(const SavedCase& saved);

  void conclude(Report& report);

 private:
  struct Entrant {
    Entrant(const KernelInfo& kernel, const Settings& settings, const Budget& budget);

    Harness harness;
    Triage triage;
    std::optional<Harness> baseline;  // The baseline is only timed, so its bugs are no findings.
  };

  BenchRow measure(CaseFile file, const std::string& origin, bool is_saved);
  // Judges the output of the last timed call.
  Result time(Harness& harness, const Trial& trial, const std::shared_ptr<const Solved>& last_call,
              Timing& timing) const;
  Timing time_baseline(Harness& baseline, const std::shared_ptr<const Solved>& whole,
                       const std::shared_ptr<const Solved>& last_call) const;

  BenchOptions options_;
  Budget budget_;
  FindingStore& store_;
  std::deque<Entrant> entrants_;
};

}  // namespace quantcheck
