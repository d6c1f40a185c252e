#include "fuzz/feedback.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "corpus/store.h"
#include "generators/generator.h"
#include "oracle/conditions/traits.h"

namespace quantcheck {
namespace {

// The first counters are the kernel's edges, and the rest are hashed facts.
constexpr size_t kEdgeCounters = FEEDBACK_COUNTERS / 2;

enum Fact : uint8_t { kComparison, kTraits, kCorner, kTail, kValue, kError };

int64_t magnitude(double value) { return value < 1 ? 0 : std::ilogb(value) + 1; }

// Each small setting is a class of its own. Other numbers share a class with numbers of about their
// size.
int64_t class_of(const Feature& feature, double value) {
  using enum Feature::Type;
  if (feature.type == extent || feature.type == bytes) return magnitude(value);
  if (value == 0 || (feature.type != data && value > 0 && value < 10)) return std::llround(value);
  return feature.choices.empty() ? (1000 + std::ilogb(value) / 2) * (value < 0 ? -1 : 1)
                                 : std::llround(value);
}

// Returns a bit for libFuzzer's own class of a counter. The classes start at 1, 2, 3, 4, 8, 16, 32
// and 128 hits.
uint8_t size_class(uint32_t hits) {
  if (hits < 4) return 1 << (hits - 1);
  return hits >= 128 ? 128 : 1 << std::min<int>(std::bit_width(hits), 6);
}

}  // namespace

void Feedback::count(size_t index, uint32_t hits) {
  if (hits == 0) return;
  counters_[index] = static_cast<uint8_t>(hits);
  news_.counted.push_back(static_cast<uint32_t>(index));
  news_.any |= (sizes_seen_[index] & size_class(hits)) == 0;
  news_.edge |= index < kEdgeCounters && sizes_seen_[index] == 0;
  sizes_seen_[index] |= size_class(hits);
}

void Feedback::mark(std::initializer_list<int64_t> fact) {
  uint64_t hash = context_;
  for (const int64_t part : fact) hash = (std::rotl(hash, 23) ^ part) * 0x9E3779B97F4A7C15;
  count(kEdgeCounters + (hash >> 32) % (FEEDBACK_COUNTERS - kEdgeCounters), 1);
}

void Feedback::record_features(const Subject& subject) {
  // Traits count in pairs, because most bugs need two things at once.
  const std::vector<size_t> traits = traits_of(subject);
  for (size_t a = 0; a < traits.size(); ++a) {
    for (size_t b = a; b < traits.size(); ++b)
      mark({kTraits, static_cast<int64_t>(traits[a]), static_cast<int64_t>(traits[b])});
  }
  for (int64_t index = 0; const Corner& corner : generator_of(subject.test.op).corners()) {
    if (corner.condition.holds(subject)) mark({kCorner, index});
    ++index;
  }
  for (int64_t index = 0; const Feature& feature : all_features()) {
    ++index;
    const double value = feature.number ? feature.number(subject) : NAN;
    if (!std::isfinite(value)) continue;
    mark({kValue, index, class_of(feature, value)});
    if (feature.type == Feature::Type::extent) mark({kTail, index, std::llround(value) % 16});
  }
}

Feedback::News Feedback::record(const Trial& trial, const Verdict& verdict, const Trace& trace,
                                const std::string& paths, uint32_t kernel_salt) {
  news_ = {};
  for (const wire_edge& edge : trace.edges) count(edge.index % kEdgeCounters, edge.hits);
  context_ = kernel_salt;
  for (const wire_comparison& c : trace.comparisons) {
    const double distance = std::abs(static_cast<double>(c.seen) - static_cast<double>(c.wanted));
    if (c.is_constant != 0) mark({kComparison, c.site, magnitude(distance)});
  }
  const Case& test = trial.test();
  context_ = (uint64_t{fingerprint(paths)} << 32 | kernel_salt) + static_cast<int>(test.op);
  record_features(trial.subject());
  // The classes are narrow just above half a step, where an error begins to be suspect.
  const double error = verdict.largest_error;
  if (is_8_bit(test.output.dtype))
    mark({kError, error > 0.5,
          error > 0.5 ? std::ilogb(error - 0.5) : static_cast<int64_t>(error * 8)});
  return news_;
}

}  // namespace quantcheck
