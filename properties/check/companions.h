// A companion is another case that takes the same path as the checked one. It follows from the
// checked case alone, so a saved case needs nothing more to be replayed.
#pragma once

#include "properties/check/checker.h"
#include "properties/check/trial.h"

namespace quantcheck {

using SharedCase = std::shared_ptr<const Solved>;

// A Blamed is the failure of a run of several cases, with the case whose call has failed.
struct Blamed {
  SharedCase solved;
  Failure failure;
};

class Companions {
 public:
  enum class Parameters : uint8_t { same, other };

  explicit Companions(Checker& checker);

  // Returns true if the case has passed so far, is small enough, and the kernel has a prepare().
  static bool are_worth_running(const Checker& checker);

  // This is the checked case without its earlier calls.
  const SharedCase& own() const { return own_; }
  // Returns true if the kernel takes the case on the checked case's path.
  bool is_taken(const Case& test);
  // Halves each size of the checked case, as far as the kernel takes the result.
  Case smaller();
  // Returns null if no data suits the kernel. The companion gets other scales and zero points only
  // if the kernel takes them.
  SharedCase with_other_data(const Case& shape, Parameters parameters, uint64_t seed);

  // Judges a run whose outputs belong to `calls` in this order, and returns its first failure.
  std::optional<Blamed> judge(std::span<const SharedCase> calls, const RunOutput& ran, Wait wait);
  // Prepares one operator and calls it for both cases, which must differ only in their input data.
  // A failure in the second call gets kSecondCallSite.
  std::optional<Blamed> call_twice(const SharedCase& first, const SharedCase& second);
  // Fails the checked case if it is the one to blame. Otherwise the search gets the companion.
  void report(Blamed blamed);

 private:
  Checker& checker_;
  Worker& worker_;
  SharedCase own_;
  Contract contract_;
  std::optional<std::string> path_;
};

}  // namespace quantcheck
