#include "properties/triage/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <set>

#include "oracle/condition.h"

namespace quantcheck {
namespace {

constexpr size_t kMostTerms = 7;
constexpr size_t kMostPasses = 512;
constexpr size_t kFewestPassesToCompare = 8;
constexpr double kLargeSize = 128;  // A bound past it is likely to be a power of two.

using Passes = std::bitset<kMostPasses>;

double power_of_two_below(double value) { return std::exp2(std::floor(std::log2(value))); }

// Whose size can overflow a kernel's arithmetic, whatever the shape.
bool is_magnitude(const Feature& feature) {
  return feature.name == "max_accumulator" || feature.name == "max_scaled" ||
         feature.name == "multiplier";
}

// A conv's word for what an FC calls rows, depth or output channels.
bool is_conv_word(const Feature& feature) {
  constexpr std::string_view kWords[] = {"batch",         "input_channels", "group_inputs",
                                         "group_outputs", "input_pixels",   "output_pixels"};
  return std::ranges::count(kWords, feature.name) > 0;
}

}  // namespace

struct Region::Term {
  size_t feature;
  std::string comparison;
  // Below 1 for a form that holds by accident more easily than it holds for a reason.
  double trust;
  std::function<bool(double)> holds;

  Passes rules_out(const std::vector<Sample>& passes) const {
    Passes out;
    for (size_t i = 0; i < passes.size(); ++i) out[i] = !holds(passes[i][feature]);
    return out;
  }
};

Region::Sample Region::sample(const Subject& subject) {
  Sample values;
  for (const Feature& feature : all_features()) {
    const FeatureValue value = feature.read(subject);
    if (const double* number = std::get_if<double>(&value)) {
      values.push_back(*number);
      continue;
    }
    const auto word = std::ranges::find(words_, to_string(value));
    values.push_back(static_cast<double>(word - words_.begin()));
    if (word == words_.end()) words_.push_back(to_string(value));
  }
  return values;
}

void Region::add_pass(const Subject& subject, bool by_data) {
  std::vector<Sample>& passes = by_data ? passes_by_data_ : passes_;
  if (passes.size() < kMostPasses) passes.push_back(sample(subject));
}

void Region::rename_path(const std::string& from, const std::string& to) {
  const size_t path = find_feature("path") - all_features().data();
  if (std::ranges::count(words_, to) == 0) words_.push_back(to);
  const auto number = [&](const std::string& word) {
    return static_cast<double>(std::ranges::find(words_, word) - words_.begin());
  };
  for (std::vector<Sample>* samples : {&failures_, &passes_}) {
    for (Sample& values : *samples) {
      if (values[path] == number(from)) values[path] = number(to);
    }
  }
}

bool Region::admits(const Subject& subject) const {
  if (passes_.size() < kFewestPassesToCompare) return false;
  Region wider = *this;
  wider.add_failure(subject);
  return wider.fit().passes_within <= fit().passes_within + 1 + passes_.size() / 50;
}

std::vector<Region::Term> Region::candidate_terms() const {
  using Type = Feature::Type;
  std::vector<Term> terms;
  const size_t op = find_feature("op") - all_features().data();
  const bool is_of_fc = std::ranges::all_of(failures_, [&](const Sample& values) {
    return words_[static_cast<size_t>(values[op])] == name_of(Op::fully_connected);
  });
  for (size_t i = 0; i < all_features().size() && !failures_.empty(); ++i) {
    const Feature& feature = all_features()[i];
    std::set<double> failing;
    for (const Sample& values : failures_) failing.insert(values[i]);
    const double low = *failing.begin();
    const double high = *failing.rbegin();
    const auto add = [&](std::string comparison, double trust, const auto& holds) {
      if (is_of_fc && is_conv_word(feature)) trust *= 0.99;
      if (std::ranges::all_of(failing, holds))
        terms.push_back({i, std::move(comparison), trust, holds});
    };
    const auto at_least = [&](double bound, double trust) {
      add(fmt::format(">= {}", bound), trust, [=](double v) { return v >= bound; });
    };
    const auto at_most = [&](double bound, double trust) {
      add(fmt::format("<= {}", bound), trust, [=](double v) { return v <= bound; });
    };
    const auto is_low = [=](double v) { return v == low; };
    if (feature.type == Type::text) {
      add("== " + quote_word(words_[static_cast<size_t>(low)]), 1, is_low);
      std::set<double> passing;
      for (const Sample& values : passes_) passing.insert(values[i]);
      for (const double other : passing)
        add("!= " + quote_word(words_[static_cast<size_t>(other)]), 0.7,
            [=](double v) { return v != other; });
    } else if (feature.type == Type::flag) {
      add(fmt::format("== {}", low), 1, is_low);
    } else if (feature.type == Type::data) {
      // Data falls anywhere, so its bounds are rounded outward to a power of two.
      add("!= 0", 0.6, [](double v) { return v != 0; });
      add(fmt::format("== {}", low), 0.55, is_low);
      at_least(low > 0 ? power_of_two_below(low) : low, 0.6);
      at_most(high > 0 ? std::exp2(std::ceil(std::log2(high))) : high, 0.3);
    } else if (feature.type == Type::bytes) {
      if (low >= kLargeSize) at_least(power_of_two_below(low), 1);
      if (low >= kLargeSize) at_least(low, 0.9);
    } else if (feature.type != Type::identity) {
      add("!= 0", 1, [](double v) { return v != 0; });
      if (low >= kLargeSize) at_least(power_of_two_below(low), 1.01);
      at_least(low, 1);
      add(fmt::format("== {}", low), 0.95, is_low);
      at_most(high, 0.5);
    }
    for (double tile = 2;
         feature.type == Type::extent && failing.size() > 1 && tile <= std::min(high, 64.0);
         tile *= 2) {
      const double rest = std::fmod(low, tile);
      add(fmt::format("% {} == {}", tile, rest), 0.9,
          [=](double v) { return std::fmod(v, tile) == rest; });
      add(fmt::format("% {} != 0", tile), 0.85, [=](double v) { return std::fmod(v, tile) != 0; });
    }
  }
  return terms;
}

// A greedy set cover of the passes.
Region::Fit Region::fit() const {
  const std::vector<Term> terms = candidate_terms();
  std::vector<Passes> ruled_out;
  ruled_out.reserve(terms.size());
  for (const Term& term : terms) ruled_out.push_back(term.rules_out(passes_));
  std::set<size_t> chosen;
  const auto covered_without = [&](size_t left_out) {
    Passes covered;
    for (const size_t i : chosen) covered |= i == left_out ? Passes() : ruled_out[i];
    return covered;
  };

  // Where other values make the same shapes pass, a magnitude that accounts for most of that goes
  // first.
  size_t magnitude = terms.size();
  size_t most = std::max(kFewestPassesToCompare / 2, passes_by_data_.size() * 2 / 3);
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t count = is_magnitude(all_features()[terms[i].feature])
                             ? terms[i].rules_out(passes_by_data_).count()
                             : 0;
    if (count <= most) continue;
    most = count;
    magnitude = i;
  }
  if (magnitude < terms.size()) chosen.insert(magnitude);

  while (chosen.size() < kMostTerms) {
    const Passes left = ~covered_without(terms.size());
    size_t best = terms.size();
    double best_score = 1.85;  // One pass alone is too often the luck of its data.
    for (size_t i = 0; i < terms.size(); ++i) {
      const double score = terms[i].trust * static_cast<double>((ruled_out[i] & left).count());
      if (score <= best_score) continue;
      best = i;
      best_score = score;
    }
    if (best == terms.size()) break;
    chosen.insert(best);
    for (const size_t i : std::set(chosen)) {
      if (i != magnitude && (ruled_out[i] & ~covered_without(i)).none()) chosen.erase(i);
    }
  }
  std::string text;
  for (const size_t i : chosen)
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ",
                        all_features()[terms[i].feature].name, terms[i].comparison);
  return {text.empty() ? "true" : text, passes_.size() - covered_without(terms.size()).count()};
}

}  // namespace quantcheck
