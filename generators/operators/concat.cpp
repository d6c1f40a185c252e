#include "generators/operators/concat.h"

#include <algorithm>
#include <numeric>

#include "generators/case_shape.h"
#include "generators/operators/layer/shapes.h"

namespace quantcheck {
namespace {

using Differ = ConcatForm::Differ;
using Memory = ConcatForm::Memory;

void draw_dimensions(Random& random, ConcatForm& form) {
  form.shape.resize(random.weighted<size_t>({{10, 1}, {25, 2}, {22, 3}, {35, 4}, {8, 5}}));
  for (int64_t& extent : form.shape) extent = random.between(1, 4);
  const int64_t last = std::ssize(form.shape) - 1;
  form.axis = random.chance(0.25) ? last : random.between(0, last);
  form.extents.resize(
      random.weighted<size_t>({{10, 1}, {42, 2}, {24, 3}, {10, 4}, {6, 5}, {5, 9}, {3, 17}}));
  const bool long_axis = random.chance(0.3);
  const bool equal = random.chance(0.2);
  for (int64_t& extent : form.extents) {
    extent = long_axis ? draw_edge_extent(random, 64) : random.between(1, 5);
    if (equal) extent = form.extents.front();
  }
  if (!long_axis && random.chance(0.5)) {
    const int64_t limit = element_count(form.shape) * std::ssize(form.extents) < 20 ? 1024 : 64;
    form.shape[random.chance(0.6) ? last : random.between(0, last)] =
        draw_edge_extent(random, limit);
  }
  if (form.axis != 0 && random.chance(0.02)) form.shape[0] = 0;
}

Shape draw_strides(Random& random, const Shape& shape, Memory memory) {
  if (memory == Memory::reversed) return reversed_strides(shape);
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = order.size(); i > 1 && memory == Memory::permuted; --i) {
    std::swap(order[i - 1], order[random.below(i)]);
  }
  Shape strides(shape.size());
  int64_t step = memory == Memory::gaps && random.chance(0.3) ? 2 : 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t extent = std::max<int64_t>(shape[order[i]], 1);
    strides[order[i]] = extent == 1 && random.chance(0.3) ? 0 : step;
    step = step * extent + (memory == Memory::gaps ? random.between(0, 3) : 0);
  }
  return strides;
}

}  // namespace

Shape reversed_strides(const Shape& shape) {
  const Shape strides = row_major_strides(Shape(shape.rbegin(), shape.rend()));
  return {strides.rbegin(), strides.rend()};
}

ConcatForm draw_concat_form(Random& random) {
  ConcatForm form;
  form.dtype = random.weighted<DType>({{45, DType::u8}, {37, DType::s8}, {18, DType::s32}});
  draw_dimensions(random, form);
  form.differ = random.weighted<Differ>({{28, Differ::nothing},
                                         {12, Differ::output},
                                         {20, Differ::scale},
                                         {20, Differ::zero_point},
                                         {20, Differ::both}});
  form.memory = random.weighted<Memory>({{60, Memory::contiguous},
                                         {12, Memory::reversed},
                                         {14, Memory::permuted},
                                         {14, Memory::gaps}});
  return form;
}

void mutate_concat_form(Random& random, ConcatForm& form) {
  const ConcatForm donor = draw_concat_form(random);
  switch (random.between(0, 5)) {
    case 0:
      form.dtype = donor.dtype;
      break;
    case 1:
      form.differ = donor.differ;
      break;
    case 2:
      form.memory = donor.memory;
      break;
    case 3:
      for (int64_t& extent : form.extents) extent = random.between(1, 9);
      break;
    case 4:
      for (int64_t& extent : form.shape) extent = random.between(1, 5);
      break;
    default:
      draw_dimensions(random, form);
  }
}

Case draw_concat_outline(Random& random, const ConcatForm& form) {
  const bool power_of_two = random.chance(0.4);
  const auto near = [&](float scale) {
    const double exponent = random.chance(0.06) ? random.uniform(-28, 28) : random.uniform(-2, 2);
    return scale * static_cast<float>(std::exp2(power_of_two ? std::round(exponent) : exponent));
  };
  const auto any_zero_point = [&] {
    const auto style =
        random.pick({ZeroPoint::zero, ZeroPoint::edge, ZeroPoint::any, ZeroPoint::any});
    return draw_zero_point(random, style, form.dtype);
  };
  Case test;
  test.op = Op::concat;
  test.axis = form.axis;
  const float scale = near(0.125F);
  test.output = {form.dtype, scale, any_zero_point(), {}, {}};
  // The first input often shares the output's parameters, which tempts a kernel to copy them all.
  const double first_differs = form.extents.size() == 1 ? 1 : 0.5;
  for (const int64_t extent : form.extents) {
    Tensor input{form.dtype, form.shape, {scale}, {test.output.zero_point}, {}, {}};
    input.shape[form.axis] = extent;
    if (random.chance(test.inputs.empty() ? first_differs : 0.8)) {
      const bool both = form.differ == Differ::both;
      if (both || form.differ == Differ::scale) input.scale = {near(scale)};
      if (both || form.differ == Differ::zero_point) input.zero_point = {any_zero_point()};
    }
    if (form.memory != Memory::contiguous && random.chance(0.7)) {
      input.strides = draw_strides(random, input.shape, form.memory);
    }
    test.inputs.push_back(std::move(input));
  }
  if (form.differ == Differ::output) {
    if (random.chance(0.7)) test.output.scale = near(scale);
    if (random.chance(0.7)) test.output.zero_point = any_zero_point();
  }
  return test;
}

void draw_concat_values(Random& random, Case& test) {
  for (Tensor& input : test.inputs) {
    const int64_t zero = input.zero_point[0];
    // The distance from the zero point must fit int32, as an accumulator does.
    const int64_t reach = is_8_bit(input.dtype) ? random.pick<int64_t>({255, 255, 255, 20})
                                                : random.pick<int64_t>({300, 1 << 20, INT32_MAX});
    const int32_t low = saturate(input.dtype, zero - reach);
    const int32_t high = saturate(input.dtype, zero + reach);
    input.data.resize(element_count(input.shape));
    for (int32_t& value : input.data) {
      value = random.chance(0.06) ? random.pick({low, high})
                                  : static_cast<int32_t>(random.between(low, high));
    }
  }
}

}  // namespace quantcheck
