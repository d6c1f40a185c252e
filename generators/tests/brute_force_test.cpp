// These tests check the oracle and the overflow repair against plain loops, which share no index
// arithmetic with them.
#include <algorithm>

#include "cmake/tests/testing.h"
#include "generators/operators/layer/resize.h"
#include "generators/rapidcheck.h"
#include "generators/values/codes.h"
#include "generators/values/overflow.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/operators/layer/sums.h"

namespace quantcheck {
namespace {

bool advance(Shape& index, const Shape& shape) {
  for (size_t i = shape.size(); i-- > 0;) {
    if (++index[i] < shape[i]) return true;
    index[i] = 0;
  }
  return false;
}

int64_t offset_of(const Shape& index, const Shape& shape) {
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + index[i];
  return offset;
}

Shape brute_output_shape(const Case& test, const Tensor& input) {
  Shape shape = input.shape;
  shape.back() = test.weights.shape[0];
  for (size_t i = 0; i < test.windows.size(); ++i) {
    const Window& w = test.windows[i];
    const int64_t reach = w.dilation * (test.weights.shape[i + 1] - 1);
    const int64_t pads = w.pad_begin + w.pad_end;
    shape[i + 1] = test.op == Op::conv
                       ? (input.shape[i + 1] + pads - reach - 1) / w.stride + 1
                       : (input.shape[i + 1] - 1) * w.stride + reach + 1 + w.output_padding - pads;
  }
  return shape;
}

// Searches for the input position that meets this output and tap. The result is negative if there
// is none.
int64_t meeting_position(const Case& test, size_t axis, int64_t size, int64_t output, int64_t tap) {
  const Window& w = test.windows[axis];
  const int64_t shift = tap * w.dilation - w.pad_begin;
  if (test.op == Op::conv) return output * w.stride + shift < size ? output * w.stride + shift : -1;
  for (int64_t position = 0; position < size; ++position) {
    if (position * w.stride + shift == output) return position;
  }
  return -1;
}

struct Operands {
  int64_t channel;
  std::vector<int64_t> x;
  std::vector<int64_t> w;
};

template <class Visit>
void for_each_sum(const Case& test, const Tensor& input, const Visit& visit) {
  const Shape shape = brute_output_shape(test, input);
  if (element_count(shape) == 0) return;
  Shape filter = test.weights.shape;
  filter[0] = 1;
  Shape out(shape.size());
  do {
    Operands operands{out.back()};
    const int64_t group = out.back() / (shape.back() / test.groups);
    Shape tap(filter.size());
    Shape in = out;
    do {
      in.back() = group * filter.back() + tap.back();
      for (size_t i = 0; i < test.windows.size(); ++i) {
        in[i + 1] = meeting_position(test, i, input.shape[i + 1], out[i + 1], tap[i + 1]);
      }
      operands.x.push_back(std::ranges::min(in) < 0 ? input.zero_point[0]
                                                    : input.data[offset_of(in, input.shape)]);
      operands.w.push_back(
          test.weights.data[out.back() * element_count(filter) + offset_of(tap, filter)]);
    } while (advance(tap, filter));
    visit(operands);
  } while (advance(out, shape));
}

// Returns the least and the greatest sum of a pair, over every call.
std::pair<int64_t, int64_t> pair_range(const Case& test, bool any_pair) {
  std::pair<int64_t, int64_t> range{0, 0};
  const auto scan = [&](const Operands& o) {
    std::vector<int64_t> products;
    for (size_t k = 0; k < o.x.size(); ++k) {
      products.push_back((o.x[k] + (test.input().dtype == DType::s8 ? 128 : 0)) *
                         (o.w[k] - (test.weights.dtype == DType::u8 ? 128 : 0)));
    }
    if (any_pair || test.op == Op::conv_transpose) std::ranges::sort(products);
    for (size_t k = 1; k < products.size(); ++k) {
      const int64_t sum = products[k - 1] + products[k];
      range = {std::min(range.first, sum), std::max(range.second, sum)};
    }
  };
  for_each_sum(test, test.input(), scan);
  for (const Call& call : test.earlier_calls) for_each_sum(test, call.input, scan);
  return range;
}

bool overflows(const Case& test, bool any_pair) {
  const auto [low, high] = pair_range(test, any_pair);
  return low < -32768 || high > 32767;
}

rc::Gen<Case> layers(const CaseOptions& options = {}) {
  return rc::gen::suchThat(gen::cases(options), [](const Case& test) { return !is_concat(test); });
}

TEST_CASE("every build of the oracle's inner loops gives the same sums, on any number of threads") {
  CHECK(rc::check([] {
    const Case test = *layers();
    const std::vector<double> sums = reference_of(test).sums;
    for (const InnerLoops* loops : usable_inner_loops())
      RC_ASSERT(sums_of_products(test, test.input(), *loops) == sums);
  }));
  Random random(1);
  Case large = draw_case(random, {.op = Op::fully_connected});
  set_geometry(
      large, {.op = Op::fully_connected, .batch = 1000, .group_inputs = 300, .group_outputs = 250});
  large.earlier_calls.clear();
  large.bias.reset();
  large.weights.scale = {1};
  large.weights.zero_point = {3};
  draw_values(random, Theme::full, large);
  const std::vector<double> alone = reference_of(large).sums;
  set_oracle_threads(3);
  CHECK(reference_of(large).sums == alone);
  set_oracle_threads(1);
}

TEST_CASE("the oracle equals plain int64 loops, and every accumulator fits int32") {
  CHECK(rc::check([] {
    const Case test = *layers();
    const Reference reference = reference_of(test);
    RC_ASSERT(reference.shape == brute_output_shape(test, test.input()));
    size_t i = 0;
    for_each_sum(test, test.input(), [&](const Operands& o) {
      const size_t entry = o.channel / (test.weights.shape[0] / test.weights.scale.size());
      int64_t sum = 0;
      for (size_t k = 0; k < o.x.size(); ++k)
        sum += (o.x[k] - test.input().zero_point[0]) * (o.w[k] - test.weights.zero_point[entry]);
      RC_ASSERT(sum == static_cast<int32_t>(sum));
      if (test.has_bias(DType::s32)) sum += static_cast<int64_t>(test.bias->data[o.channel]);
      RC_ASSERT(sum == static_cast<int32_t>(sum));
      const double real =
          double{test.input().scale[0]} * test.weights.scale[entry] * static_cast<double>(sum);
      RC_ASSERT(reference.real(i++) ==
                real + (test.has_bias(DType::f32) ? test.bias->data[o.channel] : 0));
    });
    RC_ASSERT(i == reference.size());
  }));
}

TEST_CASE("the concat oracle puts every element in its place") {
  CHECK(rc::check([] {
    const Case test = *gen::cases_of(Op::concat);
    const Reference reference = reference_of(test);
    int64_t start = 0;
    for (const Tensor& input : test.inputs) {
      Shape index(input.shape.size());
      for (const int64_t value : input.data) {
        Shape place = index;
        place[test.axis] += start;
        RC_ASSERT(reference.real(offset_of(place, reference.shape)) ==
                  static_cast<double>(value - input.zero_point[0]) * input.scale[0]);
        advance(index, input.shape);
      }
      start += input.shape[test.axis];
    }
    RC_ASSERT(start == reference.shape[test.axis]);
  }));
}

TEST_CASE("no pair overflows, and pairs and operands still reach their limits") {
  for (const Saturation kind : {Saturation::adjacent, Saturation::any}) {
    std::pair<int64_t, int64_t> reached{0, 0};
    int spanning = 0;
    CHECK(rc::check([&] {
      const Case test = *layers(
          {.contract = {
               .saturation = kind, .reuse_across_shapes = true, .reuse_across_parameters = true}});
      const auto [low, high] = pair_range(test, kind == Saturation::any);
      RC_ASSERT(low >= -32768);
      RC_ASSERT(high <= 32767);
      reached = {std::min(reached.first, low), std::max(reached.second, high)};
      const auto spans = [](const Tensor& t) {
        return std::ranges::count(t.data, lowest(t.dtype)) > 0 &&
               std::ranges::count(t.data, highest(t.dtype)) > 0;
      };
      spanning += spans(test.input()) && spans(test.weights) ? 1 : 0;
    }));
    CHECK(reached.first == -32768);
    CHECK(reached.second == 32767);
    CHECK(spanning > 50);
  }
}

TEST_CASE("each adjustment is as small as it can be") {
  CHECK(rc::check([] {
    const Case drawn = *layers();
    Case repaired = drawn;
    conform_weights(repaired, {.saturation = Saturation::adjacent});
    RC_ASSERT(repaired.inputs == drawn.inputs);
    RC_ASSERT(overflows(drawn, false) == (repaired != drawn));
    RC_ASSERT(overflows(drawn, false) ==
              find_saturating_pair(drawn, Saturation::adjacent).has_value());
  }));
  // Undoing one unit of any adjustment brings an overflow back, whatever the number of rows and
  // calls.
  CHECK(rc::check([] {
    const Case drawn = *gen::cases_of(Op::conv);
    Case repaired = drawn;
    conform_weights(repaired, {.saturation = Saturation::adjacent});
    std::vector<size_t> moved;
    for (size_t i = 0; i < drawn.weights.data.size(); ++i) {
      if (repaired.weights.data[i] != drawn.weights.data[i]) moved.push_back(i);
    }
    if (moved.empty()) return;
    const size_t i = *rc::gen::elementOf(moved);
    repaired.weights.data[i] += drawn.weights.data[i] > repaired.weights.data[i] ? 1 : -1;
    RC_ASSERT(overflows(repaired, false));
  }));
  // When any two products can pair, the adjustments are minimal only for a single row.
  CHECK(rc::check([] {
    Case drawn = *gen::cases_of(Op::fully_connected);
    RC_PRE(!drawn.input().data.empty());
    drawn.earlier_calls.clear();
    resize(drawn, {.op = Op::fully_connected,
                   .group_inputs = std::min<int64_t>(drawn.weights.shape[1], 64)});
    for (const Saturation kind : {Saturation::adjacent, Saturation::any}) {
      Case repaired = drawn;
      conform_weights(repaired, {.saturation = kind});
      for (size_t i = 0; i < drawn.weights.data.size(); ++i) {
        if (repaired.weights.data[i] == drawn.weights.data[i]) continue;
        Case bolder = repaired;
        bolder.weights.data[i] += drawn.weights.data[i] > repaired.weights.data[i] ? 1 : -1;
        RC_ASSERT(overflows(bolder, kind == Saturation::any));
      }
    }
  }));
  Case test;
  test.inputs = {{DType::u8, {1, 4}, {1}, {0}, {255, 191, 255, 128}}};
  test.weights = {DType::s8, {1, 4}, {1}, {0}, {127, 127, -128, -128}};
  conform_weights(test, {.saturation = Saturation::adjacent});
  // The pairs sum to exactly 32767 and -32768.
  CHECK(test.weights.data == std::vector{127, 2, -128, -1});
}

TEST_CASE("provoke overflows in every case") {
  CHECK(rc::check([] { RC_ASSERT(overflows(*gen::cases({.provoke_overflow = true}), false)); }));
}

}  // namespace
}  // namespace quantcheck
