#include "properties/triage/hypothesis.h"

#include <algorithm>
#include <set>

#include "oracle/contract.h"
#include "oracle/operator.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

Misses misses_of(const Case& test, const Reference& reference, const Observation& seen) {
  if (reference.size() != seen.got.size()) return std::nullopt;
  if (!test.has_weights() || test.has_float_sums() || test.has_64_bit_sums() ||
      accumulators_fit(reference)) {
    const Mismatches mismatches = judge(test, reference, seen.got, seen.accuracy);
    return seen.ignores_rounding ? mismatches.far : mismatches.wrong();
  }
  // The modelled bug takes an accumulator past int32, where a kernel may wrap it or keep it wider.
  Reference wrapped = reference;
  for (size_t i = 0; i < wrapped.size(); ++i)
    wrapped.sums[i] += wrapped_to_int32(wrapped.accumulator(i)) - wrapped.accumulator(i);
  std::vector<size_t> misses;
  std::ranges::set_intersection(judge(test, reference, seen.got, Rounding::unspecified).wrong(),
                                judge(test, wrapped, seen.got, Rounding::unspecified).wrong(),
                                std::back_inserter(misses));
  return misses;
}

bool is_bias_alone(const Observation& run, size_t i) {
  const Output& output = run.test.output;
  const Scaling& scaling = run.reference.scaling(i);
  const double steps =
      (scaling.integer_bias * scaling.unit + scaling.real_bias) / run.reference.step(i, output);
  const double slack = (is_float(output.dtype) ? 0 : 0.5) +
                       (is_half(output.dtype) ? 0x1p-8 : 1e-5) * std::abs(steps);
  return std::abs(run.got[i] - output.zero_point - steps) <= slack;
}

}  // namespace

Names names_of(Cause) {
  static constexpr std::string_view kNames[] = {"int16-pair-saturation",
                                                "narrow-accumulator",
                                                "narrow-row-sum",
                                                "float32-accumulator",
                                                "accumulator-offset",
                                                "requantizer-overflow",
                                                "rounding",
                                                "padding-value",
                                                "zero-point",
                                                "scale",
                                                "bias",
                                                "dropped-tail",
                                                "halved-weights",
                                                "clamp",
                                                "stale-parameter",
                                                "unwritten-outputs",
                                                "window-geometry",
                                                "operand-order",
                                                "missing-requantization",
                                                "thread-race",
                                                "weight-packing",
                                                "block-index",
                                                "uninitialized-memory",
                                                "use-after-free",
                                                "shared-state",
                                                "sub-scale",
                                                "lost-sign",
                                                "table-entry",
                                                "quantizer",
                                                "divisor",
                                                "broadcast",
                                                "attribute",
                                                "coordinates"};
  return kNames;
}

Observation ignoring_rounding(Observation seen) {
  seen.ignores_rounding = true;
  if (seen.wrong.empty()) return seen;
  const Mismatches mismatches = judge(seen.test, seen.reference, seen.got, seen.accuracy);
  std::erase_if(seen.wrong,
                [&](size_t i) { return std::ranges::binary_search(mismatches.misrounded, i); });
  return seen;
}

bool Hypothesis::explains(const Observation& observation) const {
  const Misses misses = model(observation);
  return misses && std::ranges::none_of(observation.wrong, [&](size_t i) {
           return std::ranges::binary_search(*misses, i);
         });
}

std::span<const Hypothesis> all_hypotheses() {
  static const std::vector<Hypothesis> hypotheses = [] {
    std::vector<Hypothesis> all;
    add_arithmetic_hypotheses(all);
    add_operand_hypotheses(all);
    add_format_hypotheses(all);
    add_encoding_hypotheses(all);
    add_input_hypotheses(all);
    add_operator_hypotheses(all);
    return all;
  }();
  return hypotheses;
}

bool is_informative(const Hypothesis& hypothesis,
                    const std::vector<const Observation*>& explained) {
  if (hypothesis.cause == Cause::clamp || hypothesis.cause == Cause::requantizer_overflow)
    return true;
  // Without weights, a padding value reaches the output as it is, so its places are the evidence.
  if (hypothesis.cause == Cause::padding_value && !explained.front()->test.has_weights())
    return true;
  std::set<double> values;
  for (const Observation* run : explained) {
    for (const size_t i : run->wrong) {
      const Output& output = run->test.output;
      if (run->got[i] > output.lower_clamp() && run->got[i] < output.upper_clamp() &&
          run->got[i] != output.zero_point && !is_bias_alone(*run, i))
        values.insert(run->got[i]);
    }
  }
  return values.size() >= 3;
}

std::vector<const Hypothesis*> exact_hypotheses(const Observation& seen) {
  std::vector<const Hypothesis*> exact;
  for (const Hypothesis& hypothesis : all_hypotheses()) {
    const auto has_its_cause = [&](const Hypothesis* other) {
      return other->cause == hypothesis.cause;
    };
    if (std::ranges::none_of(exact, has_its_cause) &&
        hypothesis.model(seen) == std::vector<size_t>{})
      exact.push_back(&hypothesis);
  }
  return exact;
}

const Hypothesis* proven_cause(const Observation& seen, std::span<const Hypothesis* const> exact) {
  const bool is_proven = seen.wrong.size() >= tuning::kFewestFailuresForCause &&
                         exact.size() == 1 && is_informative(*exact[0], {&seen});
  return is_proven ? exact[0] : nullptr;
}

Model model_of_case(std::function<bool(Case&)> edit) {
  return [edit = std::move(edit)](const Observation& seen) -> Misses {
    Case imagined = seen.test;
    if (!edit(imagined)) return std::nullopt;
    return misses_of(imagined, reference_of(imagined), seen);
  };
}

void add_weights_edit(Hypotheses& all, Cause cause, std::string what,
                      const std::function<bool(const Case&)>& applies,
                      const std::function<void(Tensor&)>& edit) {
  const Model model = model_of_case([=](Case& test) { return (edit(test.weights), true); });
  all.push_back({cause, std::move(what), [=](const Observation& seen) {
                   return applies(seen.test) ? model(seen) : std::nullopt;
                 }});
}

Model model_of_reference(std::function<bool(const Case&, Reference&)> edit) {
  return [edit = std::move(edit)](const Observation& seen) -> Misses {
    Reference imagined = seen.reference;
    if (!edit(seen.test, imagined)) return std::nullopt;
    return misses_of(seen.test, imagined, seen);
  };
}

Values errors_of_sums(const Case& test, const std::function<int64_t(const Products&)>& error) {
  const Geometry geometry = geometry_of(test);
  const int32_t zero = test.input().zero_point[0];
  Patches patches(geometry);
  std::vector<int32_t> patch(geometry.depth());
  Values errors;
  for (int64_t row = 0; row < geometry.rows(); ++row) {
    const auto pixels = patches.sources(row);
    for (int64_t c = 0; c < geometry.output_channels(); ++c) {
      if (c % geometry.group_outputs == 0)
        patches.gather(pixels, test.input().data, c / geometry.group_outputs, zero, 0,
                       patch.data());
      const auto weights = std::span(test.weights.data).subspan(c * patch.size(), patch.size());
      const int32_t weight_zero = test.weights.zero_point[test.parameter_index(c)];
      errors.push_back(
          static_cast<double>(error({test, patch, weights, pixels, zero, weight_zero})));
    }
  }
  return errors;
}

Model model_of_sums(std::function<int64_t(const Products&)> error) {
  return model_of_reference([error = std::move(error)](const Case& test, Reference& reference) {
    if (!test.has_weights() || test.has_float_sums()) return false;
    std::ranges::transform(reference.sums, errors_of_sums(test, error), reference.sums.begin(),
                           std::plus{});
    return true;
  });
}

Model model_of_values(std::function<double(const Observation&, size_t)> value) {
  return [value = std::move(value)](const Observation& seen) -> Misses {
    if (is_float(seen.test.output.dtype)) return std::nullopt;
    return indices_where(seen.got.size(), [&](size_t i) { return value(seen, i) != seen.got[i]; });
  };
}

}  // namespace quantcheck
