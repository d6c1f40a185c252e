// What a kernel's current process has run. Only the latest runs are kept, to bound the memory.
#pragma once

#include <deque>

#include "corpus/case_file.h"

namespace quantcheck {

class ProcessHistory {
 public:
  // Forgets the runs if they were made in another process than this one.
  void follow(int64_t process);
  // Adds the runs of a check of `test`. A null case among them stands for `test`.
  void add(const Case& test, History runs);

  History latest() const { return {steps_.begin(), steps_.end()}; }
  int64_t runs() const { return runs_; }  // This also counts the runs that are no longer kept.
  int64_t most_runs() const { return most_runs_; }  // This covers the earlier processes too.

 private:
  int64_t process_ = 0;
  std::deque<Step> steps_;
  int64_t values_ = 0;
  int64_t runs_ = 0;
  int64_t most_runs_ = 0;
};

}  // namespace quantcheck
