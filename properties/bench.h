// Times kernels, but only on cases that they get right.
#pragma once

#include <deque>

#include "generators/suites.h"
#include "properties/triage/triage.h"

namespace quantcheck {

struct Timing {
  std::string kernel;
  std::string path;
  std::optional<wire_times> times;
  std::string untimed;  // Why there are none.
};

struct BenchRow {
  std::string origin;
  std::string case_text;
  double multiply_adds = 0;
  double output_bytes = 0;
  std::vector<Timing> timings;  // Of the kernels that take it.
};

class Bench {
 public:
  // A failure is triaged as a search's is, and saved in the casebook.
  Bench(const std::vector<KernelInfo>& kernels, const Settings& settings, Casebook& casebook);

  // Fills the outline with data that suits every kernel that takes it, so all get the same.
  BenchRow measure(const Suite& suite, int64_t index, uint64_t seed, Duration each);
  // A case that fails by itself is a finding in the file that it came from.
  BenchRow measure(const SavedCase& saved, Duration each);

  void conclude(Report& report);

 private:
  struct Entrant {
    Entrant(const KernelInfo& kernel, const Settings& settings, const Budget& budget)
        : harness(kernel, settings), triage(harness, budget, false) {}

    Harness harness;
    Triage triage;
  };

  BenchRow measure(CaseFile file, const std::string& origin, bool is_saved, Duration each);

  Budget budget_;
  Casebook& casebook_;
  std::deque<Entrant> entrants_;
};

}  // namespace quantcheck
