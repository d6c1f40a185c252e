// The fuzzer's own cases: changes to earlier ones, some of them suggested by the kernel's
// comparisons.
#pragma once

#include <deque>
#include <unordered_map>

#include "corpus/raw_case.h"
#include "fuzz/hints.h"
#include "fuzz/mutator.h"
#include "properties/search/source.h"

namespace quantcheck {

// The case in a fuzzer's input, if it is one and is fit.
std::optional<RawCase> decode_input(std::string_view bytes,
                                    bool (*is_fit)(const Case&) = is_fit_to_fuzz);

// The first cases of a corpus. Bad files are reported where its known findings are read.
std::vector<Case> read_seeds(const std::filesystem::path& corpus);

class Mutations {
 public:
  Mutations(const Contract& contract, const std::vector<Case>& seeds)
      : contract_(contract), seeds_(seeds) {}

  // A seed or a hint that is waiting its turn, or else a change to `base`.
  Draw next(Random& random, std::shared_ptr<const Case> base, std::shared_ptr<const Case> donor);

  void learn(const Trial& trial, const Trace& trace, bool has_new_edge);

 private:
  std::optional<Case> take_waiting(Random& random);
  // Repairs the case. False if the kernel does not take it.
  bool accept(Case& test, const Ask& ask) const;
  std::optional<Case> mutant(Random& random, const Ask& ask, const Case& base,
                             const Case& donor) const;

  const Contract& contract_;
  const std::vector<Case>& seeds_;
  size_t seeds_tried_ = 0;
  std::vector<wire_comparison> comparisons_;            // Of the last case that ran.
  std::unordered_map<uint32_t, int64_t> hinted_sites_;  // To the values of the case that was used.
  std::deque<std::pair<std::shared_ptr<const Solved>, Hint>> hints_;
};

}  // namespace quantcheck
