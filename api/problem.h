// This is the inside of the public Problem.
#pragma once

#pragma GCC visibility push(default)
#include <quantcheck/quantcheck.h>
#pragma GCC visibility pop

#include <atomic>

#include "api/problem_view.h"
#include "corpus/case_file.h"

namespace quantcheck {

struct Problem::Impl : ProblemView {
  using ProblemView::ProblemView;

  // save_finding() records this. The last call of run() or judge() has set it.
  std::atomic<Kind> kind_of_failure = Kind::mismatch;
};

}  // namespace quantcheck
