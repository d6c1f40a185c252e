// A Trial is a case that a kernel has accepted, with its right answers and its path on that kernel.
#pragma once

#include "oracle/conditions/condition.h"
#include "worker/worker.h"

namespace quantcheck {

// A case with its right answers, which any number of kernels may share.
struct Solved {
  explicit Solved(Case given) : test(std::move(given)), references(references_of(test)) {}
  Solved(Case given, std::vector<Reference> answers)
      : test(std::move(given)), references(std::move(answers)) {}

  Case test;
  std::vector<Reference> references;
};

// Returns the cost of a check with that many runs, by tuning.h's model. The case needs no data.
double modelled_seconds(const Case& test, int64_t runs = 1);

class Trial {
 public:
  // These return nothing if select() declines one of the calls.
  static std::optional<Trial> of(Worker& worker, Case test);
  static std::optional<Trial> of(Worker& worker, std::shared_ptr<const Solved> solved);
  // If the kernel declines the case as it is, this tries the kernel's own arithmetic.
  static std::optional<Trial> as_it_quantizes(Worker& worker,
                                              const std::shared_ptr<const Solved>& solved);
  // This asks no kernel. It is for a case whose path was recorded earlier.
  static Trial on_path(const KernelIdentity& kernel, Case test, const std::string& path);

  const Case& test() const { return solved_->test; }
  std::span<const Reference> references() const { return solved_->references; }
  const std::shared_ptr<const Solved>& solved() const { return solved_; }
  const std::string& path() const { return paths_.back(); }

  Trial up_to(size_t earlier_call) const;
  // The calls of `other` must have the same right answers as this case's last calls.
  std::optional<Trial> equivalent(Worker& worker, const Case& other) const;

  Subject subject() const;  // This describes the last call.
  bool any_call(const std::function<bool(const Subject&)>& holds) const;
  bool any_call_meets(const Condition& condition) const;

 private:
  Trial(const KernelIdentity& kernel, std::shared_ptr<const Solved> solved,
        std::vector<std::string> paths)
      : kernel_(&kernel), solved_(std::move(solved)), paths_(std::move(paths)) {}

  const KernelIdentity* kernel_;
  std::shared_ptr<const Solved> solved_;
  std::vector<std::string> paths_;
};

}  // namespace quantcheck
