#include "properties/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace quantcheck {
namespace {

constexpr size_t kMostTerms = 7;
constexpr size_t kFewestPassesToCompare = 8;

size_t path_index() {
  static const size_t index = find_feature("path") - all_features().data();
  return index;
}

struct Term {
  std::string text;
  size_t feature;
  std::function<bool(const FeatureValue&)> holds;
  // Below 1 for a form that holds by accident more easily than it holds for a reason.
  double trust = 1;
};

void add_text_terms(const Feature& feature, size_t index, const std::set<FeatureValue>& failing,
                    const std::set<FeatureValue>& passing, std::vector<Term>& terms) {
  const auto add = [&](const FeatureValue& value, bool equal) {
    terms.push_back(
        {fmt::format("{} {} {}", feature.name, equal ? "==" : "!=", quote_word(to_string(value))),
         index, [=](const FeatureValue& v) { return (v == value) == equal; }, equal ? 1 : 0.7});
  };
  if (failing.size() == 1) return add(*failing.begin(), true);
  for (const FeatureValue& value : passing) {
    if (!failing.contains(value)) add(value, false);
  }
}

void add_number_terms(const Feature& feature, size_t index, const std::set<FeatureValue>& failing,
                      std::vector<Term>& terms) {
  const double low = std::get<double>(*failing.begin());
  const double high = std::get<double>(*failing.rbegin());
  const bool is_data = feature.type == Feature::Type::data;
  const auto add = [&](const std::string& comparison, double trust, auto holds) {
    const auto on_value = [=](const FeatureValue& v) { return holds(std::get<double>(v)); };
    if (!std::ranges::all_of(failing, on_value)) return;
    terms.push_back(
        {feature.name + " " + comparison, index, on_value, trust * (is_data ? 0.6 : 1)});
  };
  if (feature.type == Feature::Type::flag)
    return add(fmt::format("== {}", low), 1, [=](double v) { return v == low; });
  // Data falls anywhere, so its bounds are rounded outward to a power of two.
  const double floor =
      is_data && low > 0 && low != high ? std::exp2(std::floor(std::log2(low))) : low;
  const double ceiling =
      is_data && high > 0 && low != high ? std::exp2(std::ceil(std::log2(high))) : high;
  add("!= 0", 1, [](double v) { return v != 0; });
  add(fmt::format(">= {}", floor), 1, [=](double v) { return v >= floor; });
  add(fmt::format("== {}", low), 0.95, [=](double v) { return v == low; });
  add(fmt::format("<= {}", ceiling), 0.5, [=](double v) { return v <= ceiling; });
  if (feature.type != Feature::Type::extent || failing.size() < 2) return;
  for (const double tile : {2, 4, 8, 16, 32}) {
    const double rest = std::fmod(low, tile);
    if (high < tile) break;
    add(fmt::format("% {} == {}", tile, rest), 0.9,
        [=](double v) { return std::fmod(v, tile) == rest; });
    add(fmt::format("% {} != 0", tile), 0.85, [=](double v) { return std::fmod(v, tile) != 0; });
  }
}

}  // namespace

Region::Sample Region::sample(const Subject& subject) {
  Sample values;
  for (const Feature& feature : all_features()) values.push_back(feature.read(subject));
  return values;
}

void Region::add_failure(const Subject& subject) {
  failures_.push_back(sample(subject));
  if (forms_.empty()) forms_.push_back(needs_of(subject));
  if (!has_needs(subject)) forms_.front() &= needs_of(subject);
}

bool Region::has_needs(const Subject& subject) const {
  return has_form_between({}, needs_of(subject));
}

bool Region::has_form_between(const Needs& least, const Needs& most) const {
  return std::ranges::any_of(
      forms_, [&](const Needs& form) { return has_all(form, least) && has_all(most, form); });
}

bool Region::has_failed_on(const std::string& path) const {
  return std::ranges::count(failures_, FeatureValue(path),
                            [](const Sample& s) { return s[path_index()]; }) > 0;
}

void Region::rename_path(const std::string& from, const std::string& to) {
  const size_t path = path_index();
  for (std::vector<Sample>* samples : {&failures_, &passes_}) {
    for (Sample& values : *samples) {
      if (values[path] == FeatureValue(from)) values[path] = to;
    }
  }
}

void Region::absorb(const Region& other) {
  for (const Needs& form : other.forms_) {
    if (std::ranges::count(forms_, form) == 0) forms_.push_back(form);
  }
  failures_.insert(failures_.end(), other.failures_.begin(), other.failures_.end());
  passes_.insert(passes_.end(), other.passes_.begin(), other.passes_.end());
}

bool Region::joins_well(const Region& other) const {
  if (std::min(passes_.size(), other.passes_.size()) < kFewestPassesToCompare) return false;
  Region both = *this;
  both.absorb(other);
  return both.fit().passes_within <= fit().passes_within + other.fit().passes_within;
}

Region::Fit Region::fit() const {
  std::vector<Term> terms;
  const auto features = all_features();
  for (size_t i = 0; i < features.size() && !failures_.empty(); ++i) {
    std::set<FeatureValue> failing;
    std::set<FeatureValue> passing;
    for (const Sample& values : failures_) failing.insert(values[i]);
    for (const Sample& values : passes_) passing.insert(values[i]);
    if (features[i].type == Feature::Type::text)
      add_text_terms(features[i], i, failing, passing, terms);
    if (!features[i].is_text()) add_number_terms(features[i], i, failing, terms);
  }

  // Greedy set cover of the passes. One pass alone is too often the luck of its data.
  std::vector<const Term*> chosen;
  const auto count_ruled_out = [&](const Term& term) {
    return std::ranges::count_if(passes_, [&](const Sample& values) {
      const auto allows = [&](const Term* t) { return t == &term || t->holds(values[t->feature]); };
      return !term.holds(values[term.feature]) && std::ranges::all_of(chosen, allows);
    });
  };
  while (chosen.size() < kMostTerms) {
    const Term* best = nullptr;
    double best_score = 1.85;
    for (const Term& term : terms) {
      const double score = term.trust * static_cast<double>(count_ruled_out(term));
      if (score <= best_score || std::ranges::count(chosen, &term) > 0) continue;
      best = &term;
      best_score = score;
    }
    if (best == nullptr) break;
    chosen.push_back(best);
    for (size_t i = chosen.size(); i-- > 0;) {
      if (count_ruled_out(*chosen[i]) == 0)
        chosen.erase(chosen.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  std::ranges::sort(chosen);
  std::string text;
  for (const Term* term : chosen) text += (text.empty() ? "" : " and ") + term->text;
  const auto is_within = [&](const Sample& values) {
    return std::ranges::all_of(chosen, [&](const Term* t) { return t->holds(values[t->feature]); });
  };
  return {text.empty() ? "true" : text, std::ranges::count_if(passes_, is_within)};
}

}  // namespace quantcheck
