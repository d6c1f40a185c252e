// A ProblemView holds a case, and its tensors as kernel.h presents them.
#pragma once

#include <deque>
#include <memory>

#include "oracle/contract.h"
#include "oracle/judge.h"
#include "oracle/problem.h"

namespace quantcheck {

struct ProblemView {
  // The buffers get the contract's slack and alignment. An unfilled case gets no buffers.
  explicit ProblemView(Case given, const Contract& contract = {}, bool is_unfilled = false);
  ProblemView(const ProblemView&) = delete;
  ProblemView& operator=(const ProblemView&) = delete;

  const Case test;
  std::deque<qc_tensor> tensors;
  std::vector<const qc_tensor*> inputs;
  qc_problem view{};

  Tensor output_in_memory() const;  // The result has only a shape and strides.
  void copy_output_of(const ProblemView& other);
  Values written() const;  // This gives the output buffer's values, in channels-last order.
  bool has_written_gap() const;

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
