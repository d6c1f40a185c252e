// A case with what must be known before it runs: its right answers and the kernel's path.
#pragma once

#include <memory>
#include <optional>
#include <vector>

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

// What tuning.h says that a check of the case costs, in that many runs. Needs no data.
double modelled_seconds(const Case& test, int64_t runs = 1);

class Trial {
 public:
  // Nothing if select() declines one of the calls.
  static std::optional<Trial> of(Worker& worker, Case test);
  static std::optional<Trial> of(Worker& worker, std::shared_ptr<const Solved> solved);
  // For a case that was not made for this kernel: with the kernel's own quantizer, if it takes
  // that.
  static std::optional<Trial> as_it_quantizes(Worker& worker,
                                              const std::shared_ptr<const Solved>& solved);
  // For outputs that were recorded elsewhere.
  static Trial on_path(const KernelIdentity& kernel, Case test, const std::string& path);

  const Case& test() const { return solved_->test; }
  std::span<const Reference> references() const { return solved_->references; }
  const std::shared_ptr<const Solved>& solved() const { return solved_; }
  const std::string& path() const { return paths_.back(); }

  Trial up_to(size_t earlier_call) const;
  // `other` must have this case's answers, for as many of its last calls as it has.
  std::optional<Trial> equivalent(Worker& worker, const Case& other) const;

  Subject subject() const;  // The last call.
  bool any_call(const std::function<bool(const Subject&)>& holds) const;
  bool any_call_meets(const Condition& condition) const;

 private:
  explicit Trial(const KernelIdentity& kernel) : kernel_(&kernel) {}
  bool select_paths(Worker& worker, const Case& test);

  const KernelIdentity* kernel_;
  std::shared_ptr<const Solved> solved_;
  std::vector<std::string> paths_;
};

}  // namespace quantcheck
