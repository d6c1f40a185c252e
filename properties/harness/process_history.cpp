#include "properties/harness/process_history.h"

#include <utility>

#include "oracle/operator.h"
#include "properties/tuning.h"

namespace quantcheck {

void ProcessHistory::follow(int64_t process) {
  if (std::exchange(process_, process) == process) return;
  steps_.clear();
  values_ = runs_ = 0;
}

void ProcessHistory::add(const Case& test, History runs) {
  const auto values_of = [](const Step& step) {
    return value_count(*step.test) + element_count(output_shape(*step.test));
  };
  // The case is copied, since sharing the trial's would keep its far larger references alive.
  const bool is_repeat = !steps_.empty() && *steps_.back().test == test;
  const auto own = is_repeat ? steps_.back().test : std::make_shared<const Case>(test);
  for (Step& step : runs) {
    if (!step.test) step.test = own;
    runs_ += step.times;
    if (!steps_.empty() && steps_.back().test == step.test) {
      steps_.back().times += step.times;
    } else {
      values_ += values_of(step);
      steps_.push_back(std::move(step));
    }
  }
  most_runs_ = std::max(most_runs_, runs_);
  for (; steps_.size() > tuning::kHistorySteps || values_ > tuning::kHistoryValues;
       steps_.pop_front())
    values_ -= values_of(steps_.front());
}

}  // namespace quantcheck
