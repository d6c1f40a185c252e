#include "properties/triage.h"

#include <algorithm>

namespace quantcheck {
namespace {

constexpr size_t kMostFindings = 24;
constexpr int64_t kTooManyTimeouts = 4;
constexpr int64_t kMostWidenings = 1000;

// What the shrinker could not remove from a case is what its failure needs.
std::vector<bool> needs_of(const Subject& subject) {
  static const std::vector<Condition> traits = [] {
    std::vector<Condition> all;
    for (const char* text : {"op == conv_transpose",
                             "op == concat",
                             "rank >= 2",
                             "rank >= 3",
                             "batch == 0",
                             "rows > 1",
                             "groups > 1",
                             "group_outputs > 1",
                             "depth > 1",
                             "depth > 100",
                             "max_stride > 1",
                             "max_dilation > 1",
                             "max_pad > 0",
                             "max_output_padding > 0",
                             "layout == NCHW",
                             "threads > 1",
                             "earlier_calls > 0",
                             "changes_shape",
                             "changes_input_scale",
                             "changes_input_zero_point",
                             "changes_output_scale",
                             "changes_output_zero_point",
                             "bias != none",
                             "bias == f32",
                             "granularity != tensor",
                             "input_zero_point != 0",
                             "weight_zero_point != 0",
                             "clamp != none",
                             "output_type == s32",
                             "output_type == f32",
                             "inputs > 1",
                             "contiguous == 0",
                             "scales_differ",
                             "zero_points_differ"}) {
      all.push_back(Condition::parse(text));
    }
    return all;
  }();
  std::vector<bool> needs(traits.size());
  for (size_t i = 0; i < traits.size(); ++i) needs[i] = traits[i].holds(subject);
  return needs;
}

}  // namespace

bool is_same_fault(const KernelIdentity& kernel, const Finding& old, const Finding& fresh) {
  if (!is_same_family(old.failure, fresh.failure) || old.diagnosis.cause != fresh.diagnosis.cause)
    return false;
  const Reference old_reference = reference_of(old.test);
  const Subject old_subject(kernel, old.test, old.path, &old_reference);
  const std::vector<bool> old_needs = needs_of(old_subject);
  const std::vector<bool> fresh_needs = needs_of({kernel, fresh.test, fresh.path, nullptr});
  int lost = 0;
  int gained = 0;
  for (size_t i = 0; i < old_needs.size(); ++i) {
    lost += old_needs[i] && !fresh_needs[i] ? 1 : 0;
    gained += fresh_needs[i] && !old_needs[i] ? 1 : 0;
  }
  // The fresh case was shrunk outside the old one's region, so it has a need or two to spare.
  const bool nested = lost == 0 || gained == 0;
  if (fresh.diagnosis.cause) return nested || lost + gained <= 2;
  if (old.path != fresh.path) return false;
  // These depend on the luck of data and addresses, so their regions and needs say little.
  const bool both_subtle = old.failure.property == Property::exact_rounding &&
                           fresh.failure.property == Property::exact_rounding;
  const bool same_access =
      old.failure.kind == Kind::out_of_bounds && old.failure.site == fresh.failure.site;
  if (both_subtle || same_access) return true;
  return (nested && lost + gained <= 2) ||
         (fresh.condition != "true" && Condition::parse(fresh.condition).holds(old_subject));
}

bool is_worth_avoiding(const Finding& finding, bool only_hangs) {
  if (finding.failure.is_slow()) return true;
  // With no condition, the failure hangs on the data; a crash is then cheap enough to meet again.
  return !only_hangs && finding.failure.kind != Kind::mismatch && finding.condition != "true";
}

void Triage::Entry::relearn() {
  finding.condition = finding.diagnosis.region.condition();
  region = Condition::parse(finding.condition);
}

Triage::Entry* Triage::find_explanation(const Result& failed) {
  for (Entry& entry : entries_) {
    const Finding& finding = entry.finding;
    // A model that predicts the outputs is better evidence than a region learnt from samples.
    const bool is_near =
        failed.trial.any_call_meets(entry.region) ||
        (finding.diagnosis.hypothesis != nullptr && failed.trial.path() == finding.path);
    if (is_near &&
        fits_diagnosis(finding.diagnosis, finding.failure, failed, worker_.contract().rounding)) {
      return &entry;
    }
  }
  return nullptr;
}

Triage::Entry* Triage::find_same_fault(const Finding& finding) {
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.finding.test == finding.test ||
           is_same_fault(worker_.kernel(), entry.finding, finding);
  });
  return same == entries_.end() ? nullptr : &*same;
}

Finding* Triage::add(const Result& failed, int64_t cases_so_far) {
  if (!failed.verdict.failure) return nullptr;
  const Failure& failure = *failed.verdict.failure;
  const Case& test = failed.trial.test();
  if (failure.call < test.earlier_calls.size()) {
    const std::optional<Result> earlier =
        Experiments(worker_, known_).run(up_to_earlier_call(test, failure.call));
    if (earlier && earlier->verdict.failure) return add(*earlier, cases_so_far);
  }
  if (Entry* entry = find_explanation(failed)) {
    if (++entry->finding.duplicates < kMostWidenings &&
        !failed.trial.any_call_meets(entry->region)) {
      entry->finding.diagnosis.region.add_failure(failed.trial.subject());
      entry->relearn();
    }
    return nullptr;
  }
  if (is_full() || to_skip_-- > 0) return nullptr;

  // Each shrink that finds nothing new doubles the number of failures passed over before the next.
  const auto note_fruitless = [&] {
    to_skip_ = (int64_t{1} << std::min(++fruitless_ / 2, 20)) - 1;
  };
  Experiments experiments(worker_, known_, [&](const Result& result) {
    using enum Experiments::Account;
    const Entry* entry = find_explanation(result);
    if (entry == nullptr) return none;
    return entry->finding.diagnosis.hypothesis != nullptr ? by_model : by_region;
  });
  const std::optional<Result> confirmed = confirm(experiments, test, failure);
  if (!confirmed) {
    ++unconfirmed_;
    // A few timeouts that do not repeat are a busy machine; more are a deadlock that comes and
    // goes.
    if (failure.kind != Kind::timeout || unconfirmed_ >= kTooManyTimeouts) {
      last_unconfirmed_ = finding_of(test, failure, failed.trial.path());
      last_unconfirmed_->cases_until_found = cases_so_far;
      last_unconfirmed_->reproducible = false;
      if (!first_unconfirmed_) first_unconfirmed_ = last_unconfirmed_;
    }
    if (unconfirmed_ > 16) note_fruitless();
    return nullptr;
  }
  experiments.stop_on(interrupted_);
  Finding finding = minimise(experiments, *confirmed);
  finding.cases_until_found = cases_so_far;
  if (Entry* entry = find_same_fault(finding)) {
    entry->finding.diagnosis.region.absorb(finding.diagnosis.region);
    entry->relearn();
    ++entry->finding.duplicates;
    note_fruitless();
    return nullptr;
  }
  fruitless_ = 0;
  Condition region = Condition::parse(finding.condition);
  entries_.push_back({std::move(finding), std::move(region)});
  return &entries_.back().finding;
}

Finding* Triage::adopt(const Case& test) {
  Experiments experiments(worker_, known_);
  worker_.refresh();
  experiments.set_repeats(12);
  const std::optional<Result> result = experiments.run(test);
  if (!result || !result->verdict.failure) return nullptr;
  experiments.set_repeats(1);
  experiments.stop_on(interrupted_);
  Finding finding = examine(experiments, *result, test);
  Condition region = Condition::parse(finding.condition);
  entries_.push_back({std::move(finding), std::move(region)});
  return &entries_.back().finding;
}

std::vector<Finding*> Triage::findings() {
  std::vector<Finding*> all;
  for (Entry& entry : entries_) all.push_back(&entry.finding);
  return all;
}

bool Triage::steps_around(const Trial& trial, bool only_hangs) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return is_worth_avoiding(entry.finding, only_hangs) && trial.any_call_meets(entry.region);
  });
}

bool Triage::is_full() const { return entries_.size() >= kMostFindings; }

std::vector<Finding> Triage::take_findings() {
  std::vector<Finding> findings;
  findings.reserve(entries_.size());
  for (Entry& entry : entries_) findings.push_back(std::move(entry.finding));
  entries_.clear();
  if (findings.empty() && first_unconfirmed_) findings.push_back(std::move(*first_unconfirmed_));
  return findings;
}

}  // namespace quantcheck
