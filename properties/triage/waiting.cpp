// Step 1 of triage: a failure is recorded, and waits its turn.
//
// There is one short queue for each signature and group of paths. A queue is charged what its
// failures cost to triage, and the least charged goes next, so a common bug cannot crowd out a rare
// one. A signature that has no finding yet goes before all others.
#include <algorithm>

#include "corpus/store.h"
#include "properties/triage/triage.h"

namespace quantcheck {

void Triage::record_at_once(const Result& result) {
  const std::optional<Failure>& failure = result.verdict.failure;
  if (!failure || !failure->is_proven || has_signature(failure->signature())) return;
  const std::lock_guard lock(mutex_);
  if (recorded_.size() < tuning::kMostFindings && recorded_.insert(failure->signature()).second)
    records_.add(up_to_failing_call(result));
}

void Triage::add(const Result& result, const std::string& origin) {
  if (!result.verdict.failure) return;
  for (const Failure& other : result.verdict.behind) {
    Result behind = result;
    behind.verdict.failure = other;
    behind.verdict.behind.clear();
    add(behind, origin);
  }
  const Result failed = up_to_failing_call(result);
  if (count_if_explained(failed)) return;
  const Failure& failure = *failed.verdict.failure;
  size_t all_waiting = 0;
  bool is_first = count_findings(failure.signature()) == 0;
  for (const auto& [key, queue] : queues_) {
    all_waiting += queue.failures.size();
    is_first = is_first && (key.first != failure.signature() || queue.failures.empty());
  }
  if (!has_room_for(failure.signature()) ||
      all_waiting >= (is_first ? tuning::kMostFindings : tuning::kMostWaiting)) {
    ++harness_.report().not_triaged;
    return;
  }
  if (is_first && failure.is_proven && on_first_failure) on_first_failure(failure);
  const size_t paths = fingerprint(failed.trial.path()) % tuning::kQueuesPerSignature;
  std::deque<WaitingFailure>& waiting = queues_[{failure.signature(), paths}].failures;
  if (waiting.size() == tuning::kMostInQueue) {
    // The largest case goes. It would take longest to shrink, and is likeliest to hold several
    // bugs.
    const auto work = [](const WaitingFailure& one) { return work_of(one.result.trial.test()); };
    const auto largest = std::ranges::max_element(waiting, {}, work);
    ++harness_.report().not_triaged;
    if (work(*largest) <= work_of(failed.trial.test())) return;
    waiting.erase(largest);
  }
  // A timeout after a brief wait is no failure yet, so it gets no record.
  waiting.push_back({failed, origin, std::max<int64_t>(harness_.report().cases, 1),
                     failure.is_proven ? records_.add(failed) : ""});
}

void Triage::hold(const Result& failed) {
  const Signature signature = failed.verdict.failure->signature();
  if (held_.size() < tuning::kMostFindings && !held_.contains(signature))
    held_.emplace(signature, WaitingFailure{.result = failed, .record = records_.add(failed)});
}

void Triage::add_held() {
  for (const auto& [signature, held] : std::exchange(held_, {})) {
    if (!harness_.has_seen(signature)) add(held.result);
  }
}

void Triage::remove_settled_records() {
  std::set<std::filesystem::path> kept;
  for (const auto& [signature, held] : held_) kept.insert(held.record);
  for (const auto& [key, queue] : queues_) {
    for (const WaitingFailure& waiting : queue.failures) kept.insert(waiting.record);
  }
  records_.remove_all_but(kept);
}

Triage::FailureQueue* Triage::next_queue(double allowance) {
  const bool is_late = budget_.is_past() || harness_.settings().is_interrupted();
  FailureQueue* next = nullptr;
  std::pair<bool, double> least;
  for (auto& [key, queue] : queues_) {
    // A finding that was made since may explain some of the failures.
    std::erase_if(queue.failures,
                  [&](const WaitingFailure& one) { return count_if_explained(one.result); });
    if (!has_room_for(key.first))
      harness_.report().not_triaged += std::ssize(std::exchange(queue.failures, {}));
    const std::pair rank(has_signature(key.first), queue.charge);
    const bool is_allowed =
        budget_.is_timed ? spent_ < allowance : fruitless_ < allowance || queue.charge == 0;
    const bool is_due = !rank.first || (!is_late && is_allowed);
    if (queue.failures.empty() || queue.is_postponed || !is_due) continue;
    if (next != nullptr && rank >= least) continue;
    next = &queue;
    least = rank;
  }
  return next;
}

std::vector<Finding> Triage::conclude() {
  std::vector<Finding> findings;
  std::set<Signature> shown;
  int64_t records = 0;
  for (auto& [signature, held] : std::exchange(held_, {})) {
    if (!harness_.has_seen(signature)) queues_[{signature, 0}].failures.push_back(std::move(held));
  }
  for (auto& [key, queue] : queues_) {
    for (const WaitingFailure& waiting : queue.failures) {
      records += waiting.record.empty() ? 0 : 1;
      Fault fault{.reproducer = unrepeated(waiting.result, false),
                  .origin = waiting.origin,
                  .cases_until_found = waiting.cases_so_far};
      if (has_signature(key.first) || !waiting.result.verdict.failure->is_proven ||
          !shown.insert(key.first).second) {
        ++harness_.report().not_triaged;
      } else if (waiting.record.empty()) {
        keep(std::move(fault), nullptr);
      } else {
        Finding& finding = findings.emplace_back(finding_of(fault));
        finding.file = waiting.record.string();
        finding.replay = harness_.settings().replay_line.of(finding.file, harness_.kernel().name);
      }
    }
  }
  if (records > 0) harness_.report().warnings.emplace_back(kUntriagedWarning);
  if (std::ranges::any_of(queues_, [&](const auto& one) { return !has_room_for(one.first.first); }))
    harness_.report().warnings.emplace_back(
        "it has so many findings that further ones are only counted; fix some, and search again");
  return findings;
}

}  // namespace quantcheck
