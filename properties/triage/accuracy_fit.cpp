// Several declarations can often explain the same errors, so the fit looks for the ones that widen
// the tolerance least:
//
//   for each set of the declarations that matter to this operator:
//     start with each at its loosest plausible value, and skip the set if a run still fails
//     while some declaration can be one level tighter without failing a run:
//       tighten the one that narrows the tolerance most
//   return the narrowest fit, where a clause more must at least halve the width
//
// The runs show only the errors that they happened to meet, so the true value may be looser.
#include "properties/triage/accuracy_fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

constexpr size_t kRunsForWidth = 64;
constexpr size_t kOutputsForWidth = 16;

struct FittedClause {
  using Takes = Declaration::Takes;

  explicit FittedClause(const Declaration& named)
      : declaration(&named), value(named.loosest_plausible) {}

  // Returns false if there is no tighter value.
  bool tighten() {
    if (declaration->takes == Takes::bits) return ++value <= kMostDeclaredBits;
    return declaration->takes == Takes::steps && (value -= 0.5) > 0;
  }

  std::string text() const {
    if (declaration->takes == Takes::nothing) return std::string(declaration->name);
    return fmt::format("{} = {}", declaration->name, value);
  }

  const Declaration* declaration;
  double value;
};
using Fit = std::vector<FittedClause>;

std::vector<std::string> texts_of(const Fit& fit) {
  std::vector<std::string> texts;
  for (const FittedClause& clause : fit) texts.push_back(clause.text());
  return texts;
}

class AccuracyFitter {
 public:
  AccuracyFitter(std::span<const Observation> runs, Rounding rounding, double tolerance)
      : runs_(runs), rounding_(rounding), tolerance_(tolerance) {}

  std::optional<Fit> best_fit() const {
    if (explains({})) return Fit();
    const double least_width = width_of({});
    Fit relevant;
    for (const Declaration& declaration : all_declarations()) {
      if (width_of({FittedClause(declaration)}) > least_width) relevant.emplace_back(declaration);
    }
    std::optional<Fit> best;
    double best_cost = HUGE_VAL;
    for (unsigned chosen = 1; chosen < 1U << relevant.size(); ++chosen) {
      Fit fit;
      for (size_t i = 0; i < relevant.size(); ++i) {
        if ((chosen >> i & 1U) != 0) fit.push_back(relevant[i]);
      }
      if (!explains(fit)) continue;
      tighten(fit);
      const double cost = std::ldexp(width_of(fit) - least_width, std::popcount(chosen));
      if (cost >= best_cost) continue;
      best = std::move(fit);
      best_cost = cost;
    }
    return best;
  }

 private:
  bool explains(const Fit& fit) const {
    const Accuracy accuracy = accuracy_of(fit);
    return std::ranges::all_of(runs_, [&](const Observation& run) {
      return judge(run.test, run.reference, run.got, accuracy).passed();
    });
  }

  // Adds up the allowed errors of a sample of the outputs. The logarithm keeps a few cases with
  // extreme scales from deciding the result.
  double width_of(const Fit& fit) const {
    const Accuracy accuracy = accuracy_of(fit);
    double width = 0;
    for (size_t r = 0; r < runs_.size(); r += runs_.size() / kRunsForWidth + 1) {
      const Observation& run = runs_[r];
      const Precision precision = accuracy.precision_of(run.test, run.reference);
      for (size_t i = 0; i < run.got.size(); i += run.got.size() / kOutputsForWidth + 1) {
        const Interval range =
            operator_of(run.test).error_range(run.test, run.reference, i, precision);
        if (std::isfinite(range.high - range.low)) width += std::log1p(range.high - range.low);
      }
    }
    return width;
  }

  void tighten(Fit& fit) const {
    std::vector<bool> is_final(fit.size());
    while (true) {
      std::optional<std::tuple<double, size_t, Fit>> best;
      for (size_t i = 0; i < fit.size(); ++i) {
        Fit tighter = fit;
        if (is_final[i] || !tighter[i].tighten()) continue;
        const double width = width_of(tighter);
        if (!best || width < std::get<0>(*best)) best.emplace(width, i, std::move(tighter));
      }
      if (!best) return;
      auto& [width, changed, tighter] = *best;
      is_final[changed] = !explains(tighter);
      if (!is_final[changed]) fit = std::move(tighter);
    }
  }

  Accuracy accuracy_of(const Fit& fit) const {
    Accuracy accuracy(rounding_, fmt::to_string(fmt::join(texts_of(fit), ";")));
    accuracy.tolerance = tolerance_;
    return accuracy;
  }

  std::span<const Observation> runs_;
  Rounding rounding_;
  double tolerance_;
};

}  // namespace

std::string accuracy_scope_of(const Case& test) {
  const bool is_wide = test.inputs.front().dtype == DType::s16;
  return fmt::format("op == {} and input_type {} s16", name_of(test.op), is_wide ? "==" : "!=");
}

std::optional<std::vector<std::string>> fit_accuracy(std::span<const Observation> runs,
                                                     Rounding rounding) {
  // A kernel may have small errors of a kind that no declaration describes.
  for (const double tolerance : {kFittingTolerance, kAtolScale}) {
    if (const auto fit = AccuracyFitter(runs, rounding, tolerance).best_fit())
      return texts_of(*fit);
  }
  return std::nullopt;
}

}  // namespace quantcheck
