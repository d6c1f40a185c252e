// Problem::Impl holds a case, and its tensors as kernel.h presents them.
#pragma once

#pragma GCC visibility push(default)
#include <quantcheck/quantcheck.h>
#pragma GCC visibility pop

#include <atomic>
#include <deque>

#include "corpus/case_file.h"
#include "oracle/contract.h"
#include "oracle/problem.h"

namespace quantcheck {

struct Problem::Impl {
  // The buffers get the contract's slack and alignment. An unfilled case gets no buffers.
  explicit Impl(Case given, const Contract& contract = {}, bool is_unfilled = false);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  const Case test;
  std::deque<qc_tensor> tensors;
  std::vector<const qc_tensor*> inputs;
  qc_problem view{};
  // save_finding() records this. The last call of run() or judge() has set it.
  std::atomic<Kind> kind_of_failure = Kind::mismatch;

  Tensor output_in_memory() const;  // The result has only a shape and strides.
  void copy_output_of(const Impl& other);

 private:
  void* allocate(BufferRole role, size_t bytes);
  qc_tensor& add(BufferRole role, DType type, const Tensor& place);
  const qc_tensor* add(BufferRole role, const Tensor& tensor);
  void set_parameters(qc_tensor& tensor, std::span<const float> scale,
                      std::span<const int32_t> zero_point, std::span<const float> offset = {});

  const ProblemFields fields_ = problem_fields_of(test);
  std::deque<qc_attribute> attributes_;
  Contract contract_;
  bool is_unfilled_;
  std::vector<std::shared_ptr<void>> buffers_;
};

}  // namespace quantcheck
