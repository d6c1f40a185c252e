// Converts a case's attributes to the form that kernel.h gives them, for both the worker and the
// C++ API.
#pragma once

#include <quantcheck/kernel.h>

#include <vector>

#include "oracle/case.h"

namespace quantcheck {

struct ProblemFields {
  struct Named {
    std::string name;
    std::vector<int32_t> values;
    float real = 0;
    std::string choice;
  };
  qc_problem problem;        // The caller must set the tensors, the clamp and the named attributes.
  std::vector<Named> named;  // These belong in qc_problem.attributes.
};

ProblemFields problem_fields_of(const Case& test);

// Returns qc_tensor.block for one of the case's tensors, which needs no default and no kWholeRow.
int32_t block_for_kernel(const Case& test, const Tensor& tensor);

}  // namespace quantcheck
