// A CaseSource draws cases in the caller's own process, for the C++ API and the Python module.
#pragma once

#include <quantcheck/kernel.h>

#include "generators/explore/explorer.h"
#include "oracle/conditions/condition.h"

namespace quantcheck {

class CaseSource {
 public:
  // A kernel without run() is only a contract. Any other kernel must outlive the source. Throws
  // Error if no case can be found.
  CaseSource(const std::string& where, const qc_kernel& kernel);

  const Contract& contract() const { return contract_; }
  Case draw(uint64_t seed) const;
  // Whether the kernel takes the case, and the case meets the condition and the contract.
  bool admits(const Case& test) const;

 private:
  std::optional<std::string> path_of(const Case& unfilled) const;
  Answer ask(const Case& unfilled) const;

  Condition where_;
  const qc_kernel* kernel_;  // This is null if only a contract was given.
  Contract contract_;
  Explorer explorer_{contract_};
  KernelIdentity identity_;
};

}  // namespace quantcheck
