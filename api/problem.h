#pragma once

#pragma GCC visibility push(default)
#include <quantcheck/quantcheck.h>
#pragma GCC visibility pop

#include <deque>

#include "oracle/contract.h"

namespace quantcheck {

// A case, and its tensors as kernel.h presents them.
struct Problem::Impl {
  // An outline gets no buffers. A contract's slack and alignment are given to them.
  explicit Impl(Case given, const Contract& contract = {}, bool is_outline = false);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  const Case test;
  std::deque<qc_tensor> tensors;
  std::vector<const qc_tensor*> inputs;
  qc_problem view{};

  void copy_output_of(const Impl& other);

 private:
  qc_tensor& add(DType type, const Shape& shape, int64_t elements, int32_t slack = 0);
  const qc_tensor* add(const Tensor& tensor, int32_t slack = 0);

  size_t alignment_;
  bool is_outline_;
  std::vector<std::shared_ptr<void>> buffers_;
};

}  // namespace quantcheck
