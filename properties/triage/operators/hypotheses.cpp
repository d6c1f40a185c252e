// These hypotheses model the commonest mistakes in the operators without weights. Each is a kernel
// that rightly computes a slightly different case.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "oracle/contract.h"
#include "oracle/operators/attributes.h"
#include "oracle/operators/batch_matmul.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/operators/walk.h"
#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

using namespace attributes;

// Adds a mistake of the operators that have `attribute`.
void add_mistake(Hypotheses& all, Cause cause, std::string what, const Attribute& attribute,
                 const std::function<void(Case&)>& edit) {
  all.push_back({cause, std::move(what), model_of_case([=, &attribute](Case& test) {
                   if (!operator_of(test).has(attribute)) return false;
                   edit(test);
                   return !find_flaw(test);
                 })});
}

void add_pool_mistakes(Hypotheses& all) {
  for (const int counts : {1, 0}) {
    add_mistake(
        all, Cause::divisor,
        counts != 0 ? "the divisor counts the padding" : "the divisor leaves out the padding",
        kCountIncludePad, [=](Case& t) { kCountIncludePad.set(t, counts); });
  }
  add_mistake(all, Cause::divisor, "the divisor is always the size of the whole window",
              kCountIncludePad, [](Case& t) {
                if (kDivisorOverride.get(t) == 0) kDivisorOverride.set(t, geometry_of(t).taps());
              });
  add_mistake(all, Cause::divisor, "divisor_override is ignored", kDivisorOverride,
              [](Case& t) { kDivisorOverride.set(t, 0); });
  add_mistake(all, Cause::window_geometry, "pads_begin and pads_end are swapped", kCeilMode,
              [](Case& t) {
                for (Window& window : t.windows) std::swap(window.pad_begin, window.pad_end);
              });
  add_mistake(all, Cause::window_geometry,
              "the last axis starts at the padding of the axis before it", kCeilMode, [](Case& t) {
                Window& last = t.windows.back();
                const int64_t other =
                    t.windows[t.windows.size() - std::min<size_t>(2, t.windows.size())].pad_begin;
                last.pad_end += last.pad_begin - other;
                last.pad_begin = other;
              });
  // A border of real pixels stands for the padding.
  const auto add_padding = [&](std::string what, int32_t (*code)(const Tensor&)) {
    add_mistake(all, Cause::padding_value, std::move(what), kCeilMode, [=](Case& t) {
      Tensor& input = t.input();
      // In a mean, padding at the zero point is a mistake of the divisor.
      if (t.op == Op::average_pool && code(input) == input.zero_point[0]) return;
      Case pad{.op = Op::pad, .inputs = {input}};
      Shape before(input.shape.size());
      Shape after(input.shape.size());
      for (size_t i = 0; i < t.windows.size(); ++i) {
        before[i + 1] = std::exchange(t.windows[i].pad_begin, 0);
        after[i + 1] = std::exchange(t.windows[i].pad_end, 0);
      }
      kPadBefore.set_list(pad, before);
      kPadAfter.set_list(pad, after);
      pad.input().scale = {1};
      kPadValue.set_real(pad, static_cast<float>(code(input) - input.zero_point[0]));
      const Reference padded = reference_of(pad);
      input.shape = padded.shape;
      input.data.resize(padded.size());
      for (size_t i = 0; i < padded.size(); ++i)
        input.set_value(i, padded.sums[i] + input.zero_point[0]);
    });
  };
  add_padding("the padding counts as pixels with a stored 0", [](const Tensor&) { return 0; });
  add_padding("the padding counts as pixels at the zero point, and can win a maximum",
              [](const Tensor& input) { return input.zero_point[0]; });
}

void add_operand_mistakes(Hypotheses& all) {
  const auto add = [&](Cause cause, std::string what, void (*edit)(Case&)) {
    all.push_back({cause, std::move(what), model_of_case([=](Case& test) {
                     if (test.inputs.size() != 2 || !is_further_operator(test.op)) return false;
                     edit(test);
                     return !find_flaw(test);
                   })});
  };
  add(Cause::operand_order, "the two inputs are swapped",
      [](Case& t) { std::swap(t.inputs[0], t.inputs[1]); });
  add(Cause::scale, "the two inputs' scales are swapped",
      [](Case& t) { std::swap(t.inputs[0].scale, t.inputs[1].scale); });
  add(Cause::zero_point, "the two inputs' zero points are swapped",
      [](Case& t) { std::swap(t.inputs[0].zero_point, t.inputs[1].zero_point); });
  add(Cause::zero_point, "the first input's zero point is dropped",
      [](Case& t) { t.inputs[0].zero_point = {0}; });
  add(Cause::zero_point, "the second input's zero point is dropped",
      [](Case& t) { t.inputs[1].zero_point = {0}; });
  add(Cause::operand_order, "the inputs are swapped, and their parameters are not", [](Case& t) {
    std::swap(t.inputs[0].data, t.inputs[1].data);
    std::swap(t.inputs[0].shape, t.inputs[1].shape);
  });
  add(Cause::broadcast, "a smaller input is repeated as a whole, whatever its shape", [](Case& t) {
    const Shape output = output_shape(t);
    const size_t own = t.op == Op::batch_matmul ? 2 : 0;
    for (Tensor& input : t.inputs) {
      input.shape.insert(input.shape.begin(), output.size() - input.shape.size(), 1);
      std::copy_n(output.begin(), output.size() - own, input.shape.begin());
      const std::vector<int32_t> old = input.data;
      input.data.resize(element_count(input.shape));
      for (size_t i = 0; i < input.data.size(); ++i) input.data[i] = old[i % old.size()];
    }
  });
  for (size_t index = 0; index < 2; ++index) {
    const Attribute& flag = index == 0 ? kTransposeA : kTransposeB;
    add_mistake(all, Cause::operand_order, fmt::format("{} is ignored", flag.key), flag,
                [=, &flag](Case& t) {
                  Shape& shape = t.inputs[index].shape;
                  if (flag.get(t) != 0) std::swap(shape.back(), shape[shape.size() - 2]);
                  flag.set(t, 0);
                });
  }
}

void add_attribute_mistakes(Hypotheses& all) {
  add_mistake(all, Cause::attribute, "beta is ignored", kBeta,
              [](Case& t) { kBeta.set_real(t, 1); });
  add_mistake(all, Cause::attribute, "the softmax runs along the last axis", kBeta,
              [](Case& t) { t.axis = std::ssize(t.input().shape) - 1; });
  add_mistake(all, Cause::attribute, "the softmax runs over all axes from `axis` on", kBeta,
              [](Case& t) {
                Shape& shape = t.input().shape;
                shape = {extent_between(shape, 0, t.axis), extent_between(shape, t.axis)};
                t.axis = 1;
              });
  add_mistake(all, Cause::lost_sign, "alpha is read without its sign", kAlpha,
              [](Case& t) { kAlpha.set_real(t, std::abs(kAlpha.real(t))); });
  add_mistake(all, Cause::attribute, "the greater of x and alpha * x is taken, whatever x's sign",
              kAlpha, [](Case& t) {
                // For an alpha over 1, that makes alpha the slope of the positive side.
                const float alpha = kAlpha.real(t);
                if (alpha <= 1) return;
                t.input().scale[0] *= alpha;
                kAlpha.set_real(t, 1 / alpha);
              });
  for (const Approximation form : {Approximation::none, Approximation::tanh}) {
    add_mistake(all, Cause::attribute,
                fmt::format("GELU always uses {}", form == Approximation::tanh ? "tanh" : "erf"),
                kApproximate, [=](Case& t) { set_choice(t, kApproximate, form); });
  }
}

void add_movement_mistakes(Hypotheses& all) {
  for (const Attribute* attribute : {&kCoordinates, &kNearestMode}) {
    for (int64_t i = 0; i < std::ssize(attribute->choices); ++i) {
      add_mistake(
          all, Cause::coordinates,
          fmt::format("the kernel takes {} to be {}", attribute->key, attribute->choices[i]),
          *attribute, [=](Case& t) { attribute->set(t, i); });
    }
  }
  add_mistake(all, Cause::padding_value, "the padding is a stored 0", kPadValue, [](Case& t) {
    kPadValue.set_real(t, static_cast<float>(-t.output.zero_point) * t.output.scale.value_or(1));
  });
  add_mistake(all, Cause::padding_value, "pad_value is ignored", kPadValue,
              [](Case& t) { kPadValue.set_real(t, 0); });
  add_mistake(all, Cause::window_geometry, "pad_before and pad_after are swapped", kPadValue,
              [](Case& t) {
                Shape before = kPadBefore.list(t);
                kPadBefore.set_list(t, kPadAfter.list(t));
                kPadAfter.set_list(t, std::move(before));
              });
  add_mistake(all, Cause::operand_order, "the inverse of the permutation is applied", kPermutation,
              [](Case& t) {
                const Shape& order = kPermutation.list(t);
                Shape inverse(order.size());
                for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
                kPermutation.set_list(t, inverse);
              });
  add_mistake(all, Cause::attribute, "a slice ignores its positive steps", kSteps, [](Case& t) {
    Shape steps = kSteps.list(t);
    for (int64_t& step : steps) step = std::min<int64_t>(step, 1);
    kSteps.set_list(t, steps);
  });
}

// A kernel that forgets to move on to the next batch item reads the first one again.
void add_batch_mistake(Hypotheses& all) {
  all.push_back({Cause::operand_order, "every batch item reads the first item's input",
                 model_of_case([](Case& test) {
                   if (!is_further_operator(test.op)) return false;
                   for (Tensor& input : test.inputs) {
                     const size_t each = extent_between(input.shape, 1);
                     for (size_t i = each; i < input.data.size(); ++i)
                       input.data[i] = input.data[i % each];
                   }
                   return true;
                 })});
}

// A sum of stored codes wraps where a sum of centered ones would not, so there is a model of each.
void add_narrow_reductions(Hypotheses& all) {
  for (const bool is_centered : {false, true}) {
    for (const bool is_signed : {true, false}) {
      all.push_back({Cause::narrow_accumulator,
                     fmt::format("the {} codes are added up in {}int16",
                                 is_centered ? "centered" : "stored", is_signed ? "" : "u"),
                     model_of_reference([=](const Case& test, Reference& reference) {
                       for (size_t i = 0; i < reference.size(); ++i) {
                         const double zeros = is_centered ? 0 : reference.scaling(i).zero_points;
                         double& sum = reference.sums[i];
                         sum -= 0x1p16 * std::floor((sum + zeros) / 0x1p16 + (is_signed ? 0.5 : 0));
                       }
                       return test.op == Op::average_pool || test.op == Op::mean ||
                              test.op == Op::sum;
                     })});
    }
  }
}

void add_matmul_saturation(Hypotheses& all) {
  const auto saturate_pairs = [](const Case& test, Reference& reference) {
    if (test.op != Op::batch_matmul) return false;
    const auto& [a, b] = std::tie(test.inputs[0], test.inputs[1]);
    const MatrixProducts m(test);
    for (size_t i = 0; i < reference.size(); ++i) {
      const Shape at = coordinates_of(static_cast<int64_t>(i), {m.count(), m.rows, m.columns});
      const auto product = [&](int64_t k) -> int64_t {
        return int64_t{a.data[m.left(at[0], at[1], k)] + input_shift(a.dtype)} *
               (b.data[m.right(at[0], k, at[2])] + weight_shift(b.dtype));
      };
      for (int64_t k = 0; k + 1 < m.depth; k += 2) {
        const int64_t pair = product(k) + product(k + 1);
        reference.sums[i] += static_cast<double>(saturate(DType::s16, pair) - pair);
      }
    }
    return is_8_bit(a.dtype) && is_8_bit(b.dtype);
  };
  all.push_back({Cause::int16_pair_saturation,
                 "adjacent u8 x s8 products are added in int16, with saturation",
                 model_of_reference(saturate_pairs)});
}

}  // namespace

void add_operator_hypotheses(Hypotheses& all) {
  add_pool_mistakes(all);
  add_operand_mistakes(all);
  add_attribute_mistakes(all);
  add_movement_mistakes(all);
  add_batch_mistake(all);
  add_narrow_reductions(all);
  add_matmul_saturation(all);
}

}  // namespace quantcheck
