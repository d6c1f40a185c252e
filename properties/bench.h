// Times kernels, but only on cases that they get right.
#pragma once

#include <deque>

#include "generators/suites.h"
#include "properties/outcome.h"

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
  Bench(const std::vector<KernelInfo>& kernels, std::span<const KnownFinding> known,
        std::optional<Duration> timeout);

  // Fills the outline with data that suits every kernel that takes it, so all get the same.
  BenchRow measure(const Suite& suite, int64_t index, uint64_t seed, Duration each);
  BenchRow measure(Case test, std::string origin, Duration each);

  // A wrong result is a finding, as it came and without a file.
  std::vector<KernelOutcome> take_outcomes() { return std::move(outcomes_); }

 private:
  std::optional<Timing> time(size_t kernel, const std::shared_ptr<const Solved>& solved,
                             const std::string& origin, Duration each);

  std::span<const KnownFinding> known_;
  std::deque<Worker> workers_;
  std::vector<KernelOutcome> outcomes_;
};

}  // namespace quantcheck
