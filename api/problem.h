#pragma once

#pragma GCC visibility push(default)
#include <quantcheck/quantcheck.h>
#pragma GCC visibility pop

#include <deque>

#include "oracle/case.h"

namespace quantcheck {

// A case, and its tensors as kernel.h presents them.
struct Problem::Impl {
  explicit Impl(Case given);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  const Case test;
  std::deque<std::vector<int32_t>> buffers;  // The output's is the last.
  std::deque<qc_tensor> tensors;
  std::vector<const qc_tensor*> inputs;
  qc_problem view{};

 private:
  qc_tensor& add(DType type, const Shape& shape, int64_t elements);
  const qc_tensor* add(const Tensor& tensor);
};

}  // namespace quantcheck
