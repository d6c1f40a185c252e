#include "fuzz/frontier.h"

#include <algorithm>
#include <cmath>

namespace quantcheck {
namespace {

// These two bound the memory of the kept cases.
constexpr size_t kMostBranches = 4096;
constexpr int64_t kMostValuesToKeep = 8192;
constexpr int kRivalBranches = 8;
constexpr double kFading = 0.98;

}  // namespace

void Frontier::add(const Case& test, const Trace& trace) {
  if (trace.edges.empty() || value_count(test) > kMostValuesToKeep) return;
  ++cases_;
  std::vector<size_t> taken;
  double score = 0;
  const auto take = [&](uint64_t kind, uint32_t site) {
    const uint64_t key = kind << 32 | site;
    if (branches_.size() == kMostBranches && !places_.contains(key)) return;
    const size_t place = places_.try_emplace(key, branches_.size()).first->second;
    if (place == branches_.size()) branches_.emplace_back();
    score += std::log(static_cast<double>(cases_) / static_cast<double>(++branches_[place].count));
    taken.push_back(place);
  };
  for (const wire_edge& edge : trace.edges) take(0, edge.index);
  for (const wire_comparison& comparison : trace.comparisons) {
    for (const int order : {WIRE_LESS, WIRE_EQUAL, WIRE_GREATER}) {
      if ((comparison.orders & order) != 0) take(order, comparison.site);
    }
  }
  std::shared_ptr<Kept> kept;
  for (const size_t place : taken) {
    Branch& branch = branches_[place];
    if (branch.best && score < branch.score) continue;
    if (!kept) {
      kept = std::make_shared<Kept>(Kept{test});
      std::ranges::copy_if(trace.comparisons, std::back_inserter(kept->misses),
                           [](const wire_comparison& c) {
                             return c.orders == WIRE_LESS || c.orders == WIRE_GREATER;
                           });
    }
    branch.score = score;
    branch.best = kept;
  }
}

std::shared_ptr<const Frontier::Kept> Frontier::pick(Random& random) {
  Branch* rarest = &branches_[random.below(branches_.size())];
  for (int i = 1; i < kRivalBranches; ++i) {
    Branch& rival = branches_[random.below(branches_.size())];
    if (rival.count < rarest->count) rarest = &rival;
  }
  rarest->score *= kFading;
  return rarest->best;
}

}  // namespace quantcheck
