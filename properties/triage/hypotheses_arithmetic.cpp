// These hypotheses model kernels that have the right operands and do the wrong arithmetic on them.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/saturation.h"
#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

int64_t saturated(int64_t value) { return std::clamp<int64_t>(value, INT16_MIN, INT16_MAX); }
int64_t wrapped(int64_t value) { return static_cast<int16_t>(value); }

int64_t unsigned_product(const Products& p, size_t k) {
  return int64_t{p.inputs[k] + input_shift(p.test.input().dtype)} *
         (p.weights[k] + weight_shift(p.test.weights.dtype));
}

// Returns the error from saturating pairs. Product k pairs with product k + distance, and the
// pairing starts afresh every `run` products.
int64_t pair_loss(const Products& p, size_t run, size_t first, size_t distance) {
  int64_t loss = 0;
  for (size_t start = 0; start < p.inputs.size(); start += run) {
    for (size_t k = first; k + distance < run; ++k) {
      if ((k - first) / distance % 2 != 0) continue;
      const int64_t sum =
          unsigned_product(p, start + k) + unsigned_product(p, start + k + distance);
      loss += saturated(sum) - sum;
    }
  }
  return loss;
}

int64_t even_pair_loss(const Products& p) { return pair_loss(p, p.inputs.size(), 0, 1); }

// The kernel quantizes a float input by itself, so each loss is in units of that input's step.
bool saturate_dynamic_pairs(const Case& test, Reference& reference) {
  if (!can_saturate(test) || test.quantizer == Quantizer::none || test.weights.block > 0 ||
      input_block(test) > 0 || reference.size() == 0)
    return false;
  const std::vector<QuantizerRun> runs = quantizer_runs(test, test.input());
  const Values losses = errors_of_sums(with_input_codes(test), even_pair_loss);
  for (size_t i = 0; i < losses.size(); ++i)
    reference.sums[i] += losses[i] * runs[i / (losses.size() / runs.size())].step *
                         test.weights.scale[test.parameter_index(i % test.output_channels())];
  return true;
}

void add_saturation(Hypotheses& all) {
  const auto add = [&](std::string pairs, std::function<int64_t(const Products&)> loss) {
    all.push_back({Cause::int16_pair_saturation, pairs + " are added in int16, which saturates",
                   model_of_sums(std::move(loss))});
  };
  add("products 2j and 2j + 1", even_pair_loss);
  add("products 2j + 1 and 2j + 2",
      [](const Products& p) { return pair_loss(p, p.inputs.size(), 1, 1); });
  add("channels 2j and 2j + 1 of each tap",
      [](const Products& p) { return pair_loss(p, p.inputs.size() / p.pixels.size(), 0, 1); });
  for (const size_t distance : {2, 4, 8, 16}) {
    add(fmt::format("products k and k + {}", distance),
        [=](const Products& p) { return pair_loss(p, p.inputs.size(), 0, distance); });
  }
  all.push_back({Cause::int16_pair_saturation,
                 "products 2j and 2j + 1 of the input's codes are added in int16, which saturates",
                 model_of_reference(saturate_dynamic_pairs)});
}

// Returns the index of the k-th product, for a kernel that goes down each column of its window
// before the next.
size_t by_columns(const Products& p, size_t k) {
  const Shape& shape = p.test.weights.shape;
  const size_t channels = p.inputs.size() / p.pixels.size();
  const auto width = static_cast<size_t>(shape[shape.size() - 2]);
  const size_t height = p.pixels.size() / width;
  const size_t tap = k / channels;
  return (tap % height * width + tap / height) * channels + k % channels;
}

void add_column_pairs(Hypotheses& all) {
  const auto loss = [](const Products& p) {
    int64_t lost = 0;
    for (size_t k = 0; k + 1 < p.inputs.size() && p.pixels.size() > 1; k += 2) {
      int64_t sum = 0;
      for (const size_t i : {by_columns(p, k), by_columns(p, k + 1)})
        sum += int64_t{p.inputs[i]} * p.weights[i];
      lost += wrapped(sum) - sum;
    }
    return lost;
  };
  all.push_back({Cause::narrow_accumulator,
                 "pairs of products, taken column by column, are summed in int16, which wraps",
                 model_of_sums(loss)});
}

// The raw sum and the terms that correct it for the zero point and the sign are each large, and
// they cancel.
void add_float_compensation(Hypotheses& all) {
  for (const bool is_shifted : {false, true}) {
    const auto loss = [=](const Products& p) {
      const int64_t shift = is_shifted ? input_shift(p.test.input().dtype) : 0;
      int64_t raw = 0;
      int64_t weights = 0;
      for (size_t k = 0; k < p.inputs.size(); ++k) {
        raw += (p.inputs[k] + shift) * (p.weights[k] - p.weight_zero);
        weights += p.weights[k] - p.weight_zero;
      }
      const float sum = static_cast<float>(raw) - static_cast<float>(shift * weights) -
                        static_cast<float>(p.input_zero * weights);
      return static_cast<int64_t>(sum) - (raw - (shift + p.input_zero) * weights);
    };
    all.push_back({Cause::float32_accumulator,
                   "the term for the input's zero point or sign is subtracted in float32",
                   model_of_sums(loss)});
  }
}

void add_narrow_sums(Hypotheses& all) {
  for (const auto narrow : {wrapped, saturated}) {
    const std::string_view how = narrow == wrapped ? "wraps" : "saturates";
    for (const size_t run :
         {size_t{1} << 30, size_t{2}, size_t{4}, size_t{8}, size_t{16}, size_t{32}}) {
      for (const bool raw : {false, true}) {
        if (run == 2 && raw && narrow == saturated) continue;  // That is int16_pair_saturation.
        const auto loss = [=](const Products& p) {
          int64_t total = 0;
          int64_t partial = 0;
          for (size_t k = 0; k < p.inputs.size(); ++k) {
            const int64_t product = raw ? int64_t{p.inputs[k]} * p.weights[k] : p.centered(k);
            if (k % run == 0) total += std::exchange(partial, 0);
            partial = narrow(partial + product);
            total -= product;
          }
          return total + partial;
        };
        all.push_back({Cause::narrow_accumulator,
                       fmt::format("{} products are summed in int16, which {}",
                                   run > 32 ? "all" : fmt::format("runs of {}", run), how),
                       model_of_sums(loss)});
      }
    }
  }
  for (const auto narrow : {wrapped, saturated, +[](int64_t v) { return v & 0xFFFF; }}) {
    all.push_back({Cause::narrow_row_sum,
                   "the sum of the inputs, for the weights' zero point, is kept in 16 bits",
                   model_of_sums([=](const Products& p) {
                     const int64_t sum =
                         std::accumulate(p.inputs.begin(), p.inputs.end(), int64_t{0});
                     return (sum - narrow(sum)) * p.weight_zero;
                   })});
  }
}

// `is_dropped(k, depth, channels per tap)` says whether the kernel loses product k. A kernel may
// also lose just the raw product, and keep the zero-point terms that it computes separately.
void add_dropped(Hypotheses& all, const std::string& what,
                 const std::function<bool(int64_t, int64_t, int64_t)>& is_dropped) {
  const auto keeps_some = [=](const Case& test) {
    const Geometry g = geometry_of(test);
    return !is_dropped(0, g.depth(), g.group_inputs) ||
           !is_dropped(g.depth() - 1, g.depth(), g.group_inputs);
  };
  for (const bool raw : {false, true}) {
    const auto loss = [=](const Products& p) {
      const int64_t depth = std::ssize(p.inputs);
      int64_t lost = 0;
      for (int64_t k = 0; k < depth; ++k) {
        if (!is_dropped(k, depth, depth / std::ssize(p.pixels))) continue;
        lost += raw ? int64_t{p.inputs[k]} * p.weights[k] : p.centered(k);
      }
      return -lost;
    };
    all.push_back(
        {Cause::dropped_tail, what + " left out of the sum", model_of_sums(loss), keeps_some});
  }
}

void add_dropped_tails(Hypotheses& all) {
  add_dropped(all, "the last product is",
              [](int64_t k, int64_t depth, int64_t) { return k == depth - 1; });
  add_dropped(all, "the last tap is",
              [](int64_t k, int64_t depth, int64_t channels) { return k >= depth - channels; });
  add_dropped(all, "the last input channel is",
              [](int64_t k, int64_t, int64_t channels) { return k % channels == channels - 1; });
  for (int64_t tile = 2; tile <= 4096; tile *= 2) {
    add_dropped(all, fmt::format("the products after the last multiple of {} are", tile),
                [=](int64_t k, int64_t depth, int64_t) { return k >= depth / tile * tile; });
    if (tile <= 64) {
      add_dropped(all, fmt::format("the input channels after the last multiple of {} are", tile),
                  [=](int64_t k, int64_t, int64_t channels) {
                    return k % channels >= channels / tile * tile;
                  });
    }
    if (tile < 32) continue;
    add_dropped(all, fmt::format("the products after the first {} are", tile),
                [=](int64_t k, int64_t, int64_t) { return k >= tile; });
    add_dropped(all, fmt::format("all but the last block of {} products are", tile),
                [=](int64_t k, int64_t depth, int64_t) { return k < (depth - 1) / tile * tile; });
  }
}

double clamped(const Output& output, double value) {
  return std::clamp<double>(value, output.lower_clamp(), output.upper_clamp());
}

double steps_of(const Observation& seen, size_t i) {
  return seen.reference.in_steps(i, seen.test.output);
}

double by_model(Rounding model, const Observation& seen, size_t i) {
  const Output& output = seen.test.output;
  if (!output.scale || !seen.test.has_weights() || seen.test.has_bias(DType::f32) ||
      seen.test.has_64_bit_sums())
    return std::nearbyint(steps_of(seen, i));
  return apply_rounding(model, static_cast<int32_t>(seen.reference.accumulator(i)),
                        seen.reference.scaling(i).unit / *output.scale);
}

double before_clamp(const Observation& seen, size_t i) {
  return by_model(seen.accuracy.rounding, seen, i) + seen.test.output.zero_point;
}

void add_rounding(Hypotheses& all) {
  for (const Rounding model : {Rounding::f32_half_even, Rounding::f32_half_away,
                               Rounding::fixed_half_up, Rounding::fixed_double}) {
    all.push_back({Cause::rounding, fmt::format("the kernel rounds as {} does", name_of(model)),
                   model_of_values([=](const Observation& seen, size_t i) {
                     return clamped(seen.test.output,
                                    by_model(model, seen, i) + seen.test.output.zero_point);
                   })});
  }
  const std::pair<std::string_view, double (*)(double)> rules[] = {
      {"with ties to even", [](double v) { return std::nearbyint(v); }},
      {"with ties away from zero", [](double v) { return std::round(v); }},
      {"with ties up", [](double v) { return std::floor(v + 0.5); }},
      {"with ties down", [](double v) { return std::ceil(v - 0.5); }},
      {"with ties toward zero",
       [](double v) { return std::copysign(std::ceil(std::abs(v) - 0.5), v); }},
      {"by adding 0.5 and truncating", [](double v) { return std::trunc(v + 0.5); }},
      {"toward zero", [](double v) { return std::trunc(v); }},
      {"down", [](double v) { return std::floor(v); }},
      {"up", [](double v) { return std::ceil(v); }}};
  for (const bool zero_first : {false, true}) {
    for (const auto& [how, rule] : rules) {
      const Model model = [zero_first, round = rule](const Observation& seen) -> Misses {
        const Output& output = seen.test.output;
        if (!output.scale) return std::nullopt;
        const double early = zero_first ? output.zero_point : 0;
        return model_of_values([&](const Observation&, size_t i) {
          // Near a tie that is not exact, the kernel's float32 error decides which way a value
          // rounds. With any more leeway, every rule would explain a multiplier that is slightly
          // off.
          const bool is_exact =
              !depends_on_float_error(seen.test, seen.test.output, seen.reference, i) &&
              seen.reference.scaling(i).power_of_two && is_power_of_two(*output.scale);
          const double leeway = seen.test.has_bias(DType::f32) || !seen.test.has_weights()
                                    ? 1e-4
                                    : 0x1p-22 * (std::abs(steps_of(seen, i)) + std::abs(early) + 1);
          const double error = is_exact ? 0 : leeway;
          const auto at = [&](double shift) {
            return clamped(output,
                           round(steps_of(seen, i) + early + shift) - early + output.zero_point);
          };
          return at(-error) == seen.got[i] ? seen.got[i] : at(error);
        })(seen);
      };
      all.push_back({Cause::rounding,
                     fmt::format("the kernel rounds {}{}", how,
                                 zero_first ? ", after adding the zero point" : ""),
                     model});
    }
  }
}

void add_clamps(Hypotheses& all) {
  const auto add = [&](std::string what, double (*finish)(const Output&, double)) {
    all.push_back(
        {Cause::clamp, std::move(what), model_of_values([=](const Observation& seen, size_t i) {
           return finish(seen.test.output, before_clamp(seen, i));
         })});
  };
  add("the fused clamp is not applied", [](const Output& o, double v) {
    return std::clamp<double>(v, lowest(o.dtype), highest(o.dtype));
  });
  add("results past the range wrap around", [](const Output& o, double v) {
    const double codes = o.dtype == DType::s16 ? 0x1p16 : 0x1p8;
    return v - codes * std::floor((v - lowest(o.dtype)) / codes);
  });
  add("the lower clamp is one too high",
      [](const Output& o, double v) { return std::max(clamped(o, v), o.lower_clamp() + 1.0); });
  add("the upper clamp is one too low",
      [](const Output& o, double v) { return std::min(clamped(o, v), o.upper_clamp() - 1.0); });
  add("the lower clamp is at a stored 0", [](const Output& o, double v) {
    return std::min<double>(std::max(v, 0.0), o.upper_clamp());
  });
  add("the lower clamp is at the zero point", [](const Output& o, double v) {
    return std::min<double>(std::max<double>(v, o.zero_point), o.upper_clamp());
  });
  add("the upper clamp is at 127",
      [](const Output& o, double v) { return std::min(clamped(o, v), 127.0); });
  add("the clamp comes before the zero point is added", [](const Output& o, double v) {
    return std::clamp<double>(clamped(o, v - o.zero_point) + o.zero_point, lowest(o.dtype),
                              highest(o.dtype));
  });
}

void add_overflows(Hypotheses& all) {
  const auto add = [&](std::string what, double (*scale)(const Observation&, size_t)) {
    all.push_back({Cause::requantizer_overflow, std::move(what),
                   model_of_values([=](const Observation& seen, size_t i) {
                     return clamped(seen.test.output, scale(seen, i));
                   })});
  };
  add("a scaled value past int32 becomes INT32_MIN",
      [](const Observation& seen, size_t i) -> double {
        return before_clamp(seen, i) >= 0x1p31 - 256 ? INT32_MIN : before_clamp(seen, i);
      });
  add("a scaled value past int32 wraps", [](const Observation& seen, size_t i) {
    return std::remainder(before_clamp(seen, i), 0x1p32);
  });
  add("the zero point is added to a saturated int32, and the sum wraps",
      [](const Observation& seen, size_t i) {
        const double zero = seen.test.output.zero_point;
        return wrapped_to_int32(
            std::clamp<double>(before_clamp(seen, i) - zero, INT32_MIN, INT32_MAX) + zero);
      });
  add("a scaled value past int16 wraps", [](const Observation& seen, size_t i) {
    return std::remainder(before_clamp(seen, i) + 0.25, 0x1p16) - 0.25;
  });
  add("the left shift before the multiply overflows int32", [](const Observation& seen, size_t i) {
    const double multiplier =
        seen.reference.scaling(i).unit / seen.reference.step(i, seen.test.output);
    const int shift = std::clamp(std::ilogb(multiplier) + 1, 0, 31);
    const auto shifted =
        static_cast<int32_t>(wrapped_to_int32(std::ldexp(seen.reference.accumulator(i), shift)));
    return apply_rounding(seen.accuracy.rounding, shifted, std::ldexp(multiplier, -shift)) +
           seen.test.output.zero_point;
  });
}

}  // namespace

void add_arithmetic_hypotheses(Hypotheses& all) {
  add_saturation(all);
  add_narrow_sums(all);
  add_column_pairs(all);
  add_float_compensation(all);
  add_dropped_tails(all);
  add_rounding(all);
  add_clamps(all);
  add_overflows(all);
  for (const int64_t offset : {1, -1}) {
    all.push_back({Cause::accumulator_offset, fmt::format("the accumulator is off by {:+}", offset),
                   model_of_sums([=](const Products&) { return offset; })});
  }
  for (const bool bias_apart : {false, true}) {
    all.push_back({Cause::float32_accumulator, "the integer result passes through float32",
                   model_of_values([=](const Observation& seen, size_t i) {
                     const double bias = bias_apart ? seen.reference.scaling(i).integer_bias : 0;
                     const double zero = seen.test.output.zero_point;
                     if (seen.test.output.dtype != DType::s32) return HUGE_VAL;
                     const float sum = static_cast<float>(steps_of(seen, i) + zero - bias) +
                                       static_cast<float>(bias);
                     // The largest float below 2^31 is where some kernels saturate.
                     const bool at_limit = sum >= 0x1p31F && seen.got[i] == 0x1p31 - 128;
                     return at_limit ? seen.got[i] : clamped(seen.test.output, sum);
                   })});
  }
}

}  // namespace quantcheck
