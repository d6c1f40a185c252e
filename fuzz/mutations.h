// Supplies the fuzzer's own cases. They are changes to earlier cases, and the kernel's comparisons
// suggest some of them.
#pragma once

#include <deque>
#include <unordered_map>

#include "corpus/raw_case.h"
#include "fuzz/frontier.h"
#include "fuzz/hints.h"
#include "fuzz/mutator.h"
#include "properties/search/source.h"

namespace quantcheck {

// Returns the case in a fuzzer's input, or nullopt if the input is not a valid case or `is_fit`
// rejects it.
std::optional<RawCase> decode_input(std::string_view bytes,
                                    bool (*is_fit)(const Case&) = is_fit_to_fuzz);

// Reads the first cases of a corpus. Bad files are skipped, since the code that reads the known
// findings reports them.
std::vector<Case> read_seeds(const std::filesystem::path& corpus);

class Mutations {
 public:
  Mutations(const Contract& contract, const std::vector<Case>& seeds)
      : contract_(contract), seeds_(seeds) {}

  // Draws a seed or a hint that is waiting its turn, or else a change to `base`.
  Draw next(Random& random, std::shared_ptr<const Case> base, std::shared_ptr<const Case> donor);

  // Draws a change to a case of the frontier, which mostly aims at a comparison that it has missed.
  Draw next_from(std::shared_ptr<const Frontier::Kept> base,
                 std::shared_ptr<const Case> donor) const;

  void learn(const Trial& trial, const Trace& trace, bool has_new_edge);

 private:
  std::optional<Case> take_waiting(Random& random);
  // Repairs the case. Returns false if that fails, or if the kernel does not take the case.
  bool accept(Case& test, const Ask& ask) const;
  std::optional<Case> mutant(Random& random, const Ask& ask, const Case& base,
                             const Case& donor) const;

  const Contract& contract_;
  const std::vector<Case>& seeds_;
  size_t seeds_tried_ = 0;
  std::vector<wire_comparison> comparisons_;  // The last case that ran made these comparisons.
  // This maps a comparison's site to the number of values in the case that last gave hints for it.
  std::unordered_map<uint32_t, int64_t> hinted_sites_;
  std::deque<std::pair<std::shared_ptr<const Solved>, Hint>> hints_;
};

}  // namespace quantcheck
