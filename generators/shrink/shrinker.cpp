#include "generators/shrink/shrinker.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "generators/generator.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/layout.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

enum Level : uint8_t { kCalls, kValues, kAttributes, kParameters, kPatterns, kMagnitudes };

double flag(bool holds) { return holds ? 1 : 0; }

double largest_real(const Case& test) {
  const Interval range = real_range(reference_of(test));
  return std::max(-range.low, range.high);
}

void weigh_scale(float scale, Complexity& c) {
  const double size = std::abs(scale);
  c[kParameters] += flag(scale != 1) + flag(!is_power_of_two(size)) + flag(scale <= 0);
  if (size > 0) c[kMagnitudes] += std::abs(std::log2(size)) + flag(size != std::round(size));
}

void weigh_zero_point(int32_t zero_point, Complexity& c) {
  c[kParameters] += 3 * flag(zero_point != 0);
  c[kMagnitudes] += std::abs(static_cast<double>(zero_point));
}

// 0 is the simplest float, then 1, and then any value with few bits and a small exponent.
double weight_of_float(double value) {
  if (value == 0) return 0;
  if (std::isinf(value)) return 200;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return 1 + flag(value < 0) + std::abs(std::ilogb(value)) +
         (23 - std::countr_zero(bits | 1U << 23));
}

// A narrow or rare type makes a case harder to explain.
double rarity(DType type) { return type <= DType::f32 ? 0 : 4; }

void weigh_tensor(const Tensor& tensor, DType usual, Complexity& c) {
  c[kValues] += static_cast<double>(tensor.data.size());
  c[kAttributes] += static_cast<double>(tensor.shape.size()) + flag(!tensor.strides.empty()) +
                    static_cast<double>(memory_extent(tensor) - std::ssize(tensor.data));
  // An empty batch hides the other extents from the count of values, so they are counted here.
  if (tensor.data.empty()) {
    for (const int64_t extent : tensor.shape) c[kAttributes] += static_cast<double>(extent);
  }
  c[kParameters] += 12 * flag(tensor.dtype != usual) + 4 * static_cast<double>(tensor.scale.size());
  for (const float scale : tensor.scale) weigh_scale(scale, c);
  for (const int32_t zero_point : tensor.zero_point) weigh_zero_point(zero_point, c);
  c[kParameters] +=
      rarity(tensor.dtype) + rarity(tensor.scale_type) + 6 * flag(!tensor.offset.empty());
  c[kParameters] += flag(tensor.encoding != Encoding::none);
  for (const float scale : tensor.super_scale) weigh_scale(scale, c);
  for (const float offset : tensor.super_offset) weigh_scale(offset, c);
  if (tensor.block != kWholeRow) c[kAttributes] += static_cast<double>(tensor.block);
  c[kAttributes] += flag(tensor.block > 0);
  for (const float offset : tensor.offset) c[kMagnitudes] += weight_of_float(offset);
  c[kPatterns] +=
      flag(std::ranges::adjacent_find(tensor.data, std::not_equal_to()) != tensor.data.end());
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      c[kMagnitudes] += is_float(tensor.dtype)
                            ? weight_of_float(tensor.value(i))
                            : std::abs(tensor.value(i) - tensor.zero_point[index]);
    }
  });
}

void weigh_output(const Output& output, Complexity& c) {
  c[kParameters] += 12 * flag(output.dtype != DType::u8) + rarity(output.dtype) +
                    6 * flag(output.min.has_value()) + 6 * flag(output.max.has_value());
  weigh_scale(output.scale.value_or(1), c);
  weigh_zero_point(output.zero_point, c);
}

// Lists the numbers that fix a case's shapes. The case need not be valid.
Shape sizes_of(const Case& test) {
  Shape sizes{static_cast<int64_t>(test.op)};
  for (const Attribute* attribute : operator_of(test).attributes) {
    for (size_t i = 0, count = attribute->count(test); i < count; ++i)
      sizes.push_back(attribute->get(test, i));
  }
  for (const Tensor& input : test.inputs) std::ranges::copy(input.shape, std::back_inserter(sizes));
  std::ranges::copy(test.weights.shape, std::back_inserter(sizes));
  return sizes;
}

}  // namespace

Complexity complexity_of(const Case& test) {
  Complexity c{};
  c[kCalls] = static_cast<double>(test.earlier_calls.size());
  c[kValues] = static_cast<double>(element_count(output_shape(test)));
  c[kAttributes] = static_cast<double>(test.op);
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    for (const int64_t value : values) {
      const bool is_real = attribute.kind == Attribute::Kind::real;
      if (is_real) c[kMagnitudes] += weight_of_float(Attribute::real_of(value));
      c[kAttributes] += is_real || !attribute.choices.empty()
                            ? flag(value != attribute.usual)
                            : static_cast<double>(std::abs(value)) + flag(value < 0);
    }
  });
  for (const Tensor& input : test.inputs) weigh_tensor(input, DType::u8, c);
  weigh_output(test.output, c);
  for (const Call& call : test.earlier_calls) {
    weigh_tensor(call.input, DType::u8, c);
    weigh_output(call.output, c);
  }
  if (test.has_weights()) weigh_tensor(test.weights, DType::s8, c);
  if (test.bias) {
    c[kValues] += static_cast<double>(test.bias->data.size());
    c[kParameters] += 12 * flag(is_float(test.bias->dtype)) + rarity(test.bias->dtype);
    for (const double value : test.bias->data) {
      c[kMagnitudes] += std::abs(value) + flag(value != std::round(value));
    }
  }
  return c;
}

Shrinker::Shrinker(Case start, const Contract& contract, Predicate still_fails, int64_t budget)
    : best_(std::move(start)),
      unfilled_best_(without_data(best_)),
      complexity_(complexity_of(best_)),
      contract_(contract),
      still_fails_(std::move(still_fails)),
      budget_(budget) {}

std::optional<Case> Shrinker::edited(const Edit::Apply& edit) const {
  if (exhausted()) return std::nullopt;
  Case candidate = best_;
  candidate.tolerance = Tolerance::steps;
  edit(candidate);
  if (candidate == best_ || find_flaw(candidate)) return std::nullopt;
  // A smaller stride, or less padding of a transposed conv, can make a case far too large to refit.
  if (work_of(candidate) > std::max(4 * work_of(best_), kCheapWork)) return std::nullopt;
  return candidate;
}

bool Shrinker::offer(Case candidate) {
  conform_weights(candidate, contract_);
  const Complexity complexity = complexity_of(candidate);
  if (exhausted() || complexity >= complexity_ || find_flaw(candidate)) return false;
  --budget_;
  if (!still_fails_(candidate)) return false;
  best_ = std::move(candidate);
  unfilled_best_ = without_data(best_);
  complexity_ = complexity;
  return true;
}

bool Shrinker::offer_refitted(Case candidate) {
  if (offer(candidate)) return true;
  const Output before = candidate.output;
  refit_output_plainly(candidate);
  return candidate.output != before && offer(std::move(candidate));
}

bool Shrinker::attempt(const Edit::Apply& edit) {
  std::optional<Case> candidate = edited(edit);
  return candidate && offer(std::move(*candidate));
}

bool Shrinker::attempt_refitted(const Edit::Apply& edit) {
  std::optional<Case> candidate = edited(edit);
  return candidate && offer_refitted(std::move(*candidate));
}

bool Shrinker::attempt_reshaped(const Edit::Apply& edit) {
  const std::optional<Case> candidate = edited(edit);
  if (!candidate) return false;
  if (offer_refitted(*candidate)) return true;
  if (redraws_ > 0 && candidate->output.scale) {
    // A failure that needs a large result survives if the multiplier makes up for the smaller sum.
    const double ratio = largest_real(*candidate) / largest_real(best_);
    Case amplified = *candidate;
    const double scale = std::exp2(std::floor(std::log2(*candidate->output.scale * ratio)));
    if (ratio > 0 && ratio < 1) {
      set_output_parameters(amplified, {to_scale(scale), amplified.output.zero_point});
      if (offer(std::move(amplified))) return true;
    }
  }
  for (int i = 0; i < redraws_; ++i) {
    Case redrawn = *candidate;
    Random random(budget_, i);
    fill(random, contract_, redrawn);
    redrawn.tolerance = Tolerance::steps;
    if (offer(std::move(redrawn))) return true;
  }
  return false;
}

bool Shrinker::attempt_cut(const Cut& cut) {
  if (exhausted()) return false;
  Case unfilled = unfilled_best_;
  cut(unfilled, Keep::start);
  const Shape sizes = sizes_of(unfilled);
  if (sizes == sizes_of(best_) || std::ranges::count(tried_sizes_, sizes) > 0) return false;
  if (is_brief_) tried_sizes_.push_back(sizes);
  const auto keeping = [&](Keep keep) { return [&cut, keep](Case& test) { cut(test, keep); }; };
  if (!shows_with_any_data_) {
    return attempt_reshaped(keeping(Keep::start)) || attempt(keeping(Keep::end)) ||
           (redraws_ > 0 &&
            (attempt(keeping(Keep::both_ends)) || attempt(keeping(Keep::start_and_last))));
  }
  std::optional<Case> candidate = edited(keeping(Keep::start));
  if (!candidate) return false;
  // Kernels without weights often take only particular output parameters.
  if (candidate->has_weights()) refit_output_plainly(*candidate);
  return offer(std::move(*candidate));
}

void Shrinker::lower(const std::function<std::optional<Variable>(const Case&)>& find) {
  while (const std::optional<Variable> variable = find(best_)) {
    const int64_t now = variable->value;
    const auto works = [&](int64_t value) {
      const Cut cut = [&](Case& test, Keep keep) { variable->set(test, value, keep); };
      if (!variable->is_dimension) return attempt([&](Case& test) { cut(test, Keep::start); });
      // A brief run skips the small steps toward a threshold, which are most of the runs and have
      // the largest cases.
      return (!is_brief_ || now - value >= now / 8) && attempt_cut(cut);
    };
    if (std::ranges::none_of(smaller_integers(now, variable->least), works)) return;
  }
}

// A list of edits holds only for the case that it was made from, so each success makes a new one.
void Shrinker::simplify(Edit::Simplifies stage) {
  std::vector<Edit> edits = simplifications_of(best_, stage);
  for (size_t i = 0; i < edits.size();) {
    const size_t count = edits.size();
    const bool works = stage == Edit::Simplifies::feature ? attempt_reshaped(edits[i].apply)
                                                          : attempt_refitted(edits[i].apply);
    if (works) edits = simplifications_of(best_, stage);
    if (edits.size() >= count) ++i;
  }
}

void Shrinker::drop_features() {
  attempt([](Case&) {});  // Every candidate has the tolerance `steps`, so this tries only that.
  simplify(Edit::Simplifies::feature);
  for (size_t i = best_.earlier_calls.size(); i-- > 0;) {
    if (i >= best_.earlier_calls.size()) continue;
    if (attempt([&](Case& test) { test = up_to_earlier_call(test, i); })) continue;
    attempt([&](Case& test) {
      test.earlier_calls.erase(test.earlier_calls.begin() + static_cast<ptrdiff_t>(i));
    });
  }
  for (const Variable& variable : variables_of(best_)) {
    if (!variable.is_dimension)
      lower([&](const Case& test) { return find_variable(test, variable.name); });
  }
}

void Shrinker::cut_values() {
  drop_features();
  generator_of(best_.op).cut(*this);
}

void Shrinker::cut_deeply() {
  shows_with_any_data_ = true;
  for (const Variable& listed : variables_of(best_)) {
    const std::optional<Variable> variable = find_variable(best_, listed.name);
    if (!variable || !variable->is_dimension || !variable->is_extent) continue;
    for (const int64_t value : smaller_integers(variable->value, variable->least)) {
      if (value > variable->value / 4 ||
          attempt_cut([&](Case& test, Keep keep) { variable->set(test, value, keep); }))
        break;
    }
  }
  shows_with_any_data_ = false;
}

void Shrinker::run_briefly(bool shows_with_any_data) {
  is_brief_ = true;
  shows_with_any_data_ = shows_with_any_data;
  drop_features();
  generator_of(best_.op).cut_boldly(*this);
  // Simpler parameters and values can open the way to a smaller shape.
  for (int round = 0; round < 2; ++round) {
    tried_sizes_.clear();
    const Complexity start = complexity_;
    for (double values = HUGE_VAL; complexity_[kValues] < values;) {
      values = complexity_[kValues];
      cut_values();
    }
    if (round > 0 && complexity_ == start) break;
    simplify_parameters(*this);
    simplify_values(*this);
  }
  is_brief_ = shows_with_any_data_ = false;
  tried_sizes_.clear();
}

void Shrinker::run_passes() {
  Complexity before{};
  do {
    before = complexity_;
    cut_values();
    // Simplifying values takes many runs, and that work is lost if the values can still be cut
    // away.
    if (complexity_[kValues] < before[kValues]) continue;
    simplify_parameters(*this);
    simplify_values(*this);
  } while (complexity_ < before);
}

void Shrinker::run() {
  run_passes();
  // A failure that needs particular data survives a cut only by luck, so try each cut with several
  // sets of new data.
  for (double values = HUGE_VAL; complexity_[kValues] < values && !exhausted();) {
    values = complexity_[kValues];
    const Complexity before = complexity_;
    redraws_ = 4;
    cut_values();
    redraws_ = 0;
    if (complexity_ < before) run_passes();
  }
}

std::vector<int64_t> smaller_integers(int64_t value, int64_t least) {
  std::vector<int64_t> candidates;
  const auto add = [&](int64_t candidate) {
    if (candidate >= least && candidate < value && std::ranges::count(candidates, candidate) == 0) {
      candidates.push_back(candidate);
    }
  };
  for (const int64_t small : {least, least + 1, least + 2}) add(small);
  // These values keep the remainder by a tile, for a failure that depends on it.
  for (int64_t tile = 4; tile < value; tile *= 2) {
    add((value - 1) % tile + 1);
    add((value - 1) % tile + 1 + tile);
  }
  for (int64_t step = value / 2; step > 0; step /= 2) add(value - step);
  for (const int64_t step : {16, 8, 4, 2}) add(value - step);
  std::ranges::sort(candidates);
  return candidates;
}

std::vector<Case> smaller_cases(const Case& test, const Contract& contract) {
  std::vector<Case> cases;
  Shrinker shrinker(
      test, contract,
      [&](const Case& candidate) {
        if (!find_breach(contract, candidate, references_of(candidate))) cases.push_back(candidate);
        return false;
      },
      400);
  shrinker.run();
  return cases;
}

}  // namespace quantcheck
