// The properties, tried on one case. Commands reach this through the harness.
#pragma once

#include <functional>
#include <span>

#include "properties/check/verdict.h"
#include "worker/worker.h"

namespace quantcheck {

enum class Depth : uint8_t {
  once,   // One run, with buffers that end at a guard page.
  brief,  // A case with threads also runs on one, and a few threads are made to overlap.
  full,   // Every placement, and every twin: the case without earlier calls, NCHW or threads.
};

struct CheckOptions {
  Depth depth = Depth::full;
  Wait wait = Wait::full;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // No call starts after it.
  // The weights were just repaired for this contract. Only a failure is then worth the search for a
  // saturating pair, which costs as much as the oracle.
  bool is_conformed = false;
  std::optional<std::string> path;  // The case's, if select() has been asked.
  std::function<bool(const Case&)> avoids_equivalent;
  // An overrun that is excused does not end the check, so that it hides no other failure.
  std::function<bool(const Signature&)> is_excused;
  // Nobody needs to see the excused overruns, so they are allowed from the start. Each one that is
  // seen costs a new process.
  bool skips_excused_overruns = false;
  bool has_baseline = true;    // Its outputs are compared with the baseline's, if there is one.
  int32_t worker_options = 0;  // For the case's own first run: see wire_option.
  // A full check also runs the case on a zeroed heap, and beside other operators: interleave.h.
  bool is_thorough = false;
  // Whether a case may be alive beside this one.
  std::function<bool(const Subject&)> may_interleave = [](const Subject&) { return true; };
};

// A failure in any run fails the case, unless closed buffers caused it.
Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const CheckOptions& options = {});

inline Verdict check(Worker& worker, const Case& test) {
  return check(worker, test, references_of(test));
}

}  // namespace quantcheck
