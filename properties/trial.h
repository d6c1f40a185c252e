// A case with what must be known before it runs: its right answers and the kernel's path.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "corpus/known.h"
#include "properties/check.h"

namespace quantcheck {

// A case with its right answers, which any number of kernels may share.
struct Solved {
  explicit Solved(Case given) : test(std::move(given)), references(references_of(test)) {}

  Case test;
  std::vector<Reference> references;
};

class Trial {
 public:
  // Nothing if select() declines one of the calls.
  static std::optional<Trial> of(Worker& worker, Case test);
  static std::optional<Trial> of(Worker& worker, std::shared_ptr<const Solved> solved);

  const Case& test() const { return solved_->test; }
  std::span<const Reference> references() const { return solved_->references; }
  const std::shared_ptr<const Solved>& solved() const { return solved_; }
  const std::string& path() const { return paths_.back(); }

  Subject subject() const;  // The last call.
  bool any_call_meets(const Condition& condition) const;

 private:
  explicit Trial(const KernelIdentity& kernel) : kernel_(&kernel) {}
  bool select_paths(Worker& worker, const Case& test);

  const KernelIdentity* kernel_;
  std::shared_ptr<const Solved> solved_;
  std::vector<std::string> paths_;
};

// The known findings that concern one kernel.
class KnownSet {
 public:
  KnownSet(std::span<const KnownFinding> all, const std::string& kernel_name);

  bool is_empty() const { return findings_.empty(); }
  const KnownFinding* covering(const Trial& trial) const;
  bool covers(const Subject& subject) const;
  Avoid avoider(Worker& worker) const;

 private:
  std::vector<const KnownFinding*> findings_;
};

}  // namespace quantcheck
