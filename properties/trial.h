// A case with what must be known before it runs: its right answers and the kernel's path.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "corpus/known.h"
#include "properties/check.h"

namespace quantcheck {

class Trial {
 public:
  // Nothing if select() declines one of the calls.
  static std::optional<Trial> of(Worker& worker, Case test);

  const Case& test() const { return test_; }
  std::span<const Reference> references() const { return references_; }
  const std::string& path() const { return paths_.back(); }

  Subject subject() const;  // The last call.
  bool any_call_meets(const Condition& condition) const;

 private:
  Trial(const KernelIdentity& kernel, Case test) : kernel_(&kernel), test_(std::move(test)) {}

  const KernelIdentity* kernel_;
  Case test_;
  std::vector<Reference> references_;
  std::vector<std::string> paths_;
};

// The known findings that concern one kernel.
class KnownSet {
 public:
  KnownSet(std::span<const KnownFinding> all, const std::string& kernel_name);

  const KnownFinding* covering(const Trial& trial) const;
  bool covers(const Subject& subject) const;
  Avoid avoider(Worker& worker) const;

 private:
  std::vector<const KnownFinding*> findings_;
};

}  // namespace quantcheck
