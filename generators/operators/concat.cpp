// This is the generator of concat. A concat kernel's bugs tend to lie in the runs that it copies,
// in strided inputs, and in deciding which inputs need to be requantized.
#include <algorithm>
#include <numeric>

#include "generators/generator.h"
#include "generators/shrink/shrinker.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Says which of the inputs' parameters differ from the output's.
enum class Differ : uint8_t { nothing, output, scale, zero_point, both };
enum class Memory : uint8_t { contiguous, reversed, permuted, gaps };

void draw_concat_shapes(Random& random, Case& test) {
  Shape shape(random.weighted<size_t>({{10, 1}, {25, 2}, {22, 3}, {35, 4}, {8, 5}}));
  for (int64_t& extent : shape) extent = random.between(1, 4);
  const int64_t last = std::ssize(shape) - 1;
  test.axis = random.chance(0.25) ? last : random.between(0, last);
  test.inputs.resize(
      random.weighted<size_t>({{10, 1}, {42, 2}, {24, 3}, {10, 4}, {6, 5}, {5, 9}, {3, 17}}));
  const bool long_axis = random.chance(0.3);
  if (!long_axis && random.chance(0.5)) {
    const int64_t limit = element_count(shape) * std::ssize(test.inputs) < 20 ? 1024 : 64;
    shape[random.chance(0.6) ? last : random.between(0, last)] = draw_edge_extent(random, limit);
  }
  if (test.axis != 0 && random.chance(0.02)) shape[0] = 0;
  const bool equal = random.chance(0.2);
  for (Tensor& input : test.inputs) {
    if (!equal || &input == &test.input())
      shape[test.axis] = long_axis ? draw_edge_extent(random, 64) : random.between(1, 5);
    input.shape = shape;
  }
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

void draw_concat_parameters(Random& random, Case& test) {
  const DType type = random.weighted<DType>({{45, DType::u8}, {37, DType::s8}, {18, DType::s32}});
  const Differ differ = random.weighted<Differ>({{28, Differ::nothing},
                                                 {12, Differ::output},
                                                 {20, Differ::scale},
                                                 {20, Differ::zero_point},
                                                 {20, Differ::both}});
  const bool power_of_two = random.chance(0.4);
  const auto near = [&](float scale) {
    const double reach = random.chance(0.06) ? 28 : 2;
    return scale * draw_scale(random, -reach, reach, power_of_two);
  };
  const auto any_zero_point = [&] {
    const auto style =
        random.pick({ZeroPoint::zero, ZeroPoint::edge, ZeroPoint::any, ZeroPoint::any});
    return draw_zero_point(random, style, type);
  };
  const float scale = near(0.125F);
  test.output = {type, scale, any_zero_point(), {}, {}};
  for (Tensor& input : test.inputs) {
    input = {type, input.shape, {scale}, {test.output.zero_point}};
    // The first input often shares the output's parameters, which tempts a kernel to copy them all.
    if (test.inputs.size() > 1 && !random.chance(&input == &test.input() ? 0.5 : 0.8)) continue;
    if (differ == Differ::both || differ == Differ::scale) input.scale = {near(scale)};
    if (differ == Differ::both || differ == Differ::zero_point)
      input.zero_point = {any_zero_point()};
  }
  if (differ != Differ::output) return;
  if (random.chance(0.7)) test.output.scale = near(scale);
  if (random.chance(0.7)) test.output.zero_point = any_zero_point();
}

void draw_memory(Random& random, Case& test) {
  const Memory memory = random.pick({Memory::reversed, Memory::permuted, Memory::gaps});
  for (Tensor& input : test.inputs) {
    if (random.chance(0.7)) input.strides = draw_strides(random, input.shape, memory);
  }
}

void set_extent(Tensor& input, size_t axis, int64_t extent, Keep keep = Keep::start) {
  Shape shape = input.shape;
  shape[axis] = extent;
  resize(input, shape, keep);
}

void set_every_extent(Case& test, size_t axis, int64_t extent, Keep keep = Keep::start) {
  for (Tensor& input : test.inputs) set_extent(input, axis, extent, keep);
}

// Inputs are dropped from the end, or from the start if `keep` says so. New ones repeat the last.
void set_input_count(Case& test, int64_t count, Keep keep) {
  if (keep == Keep::end && count < std::ssize(test.inputs))
    test.inputs.erase(test.inputs.begin(), test.inputs.end() - count);
  test.inputs.resize(std::min(count, kMaxListLength), Tensor(test.inputs.back()));
}

// The new axis has an extent of 1. Only such an axis can be removed from a case that has data.
void change_concat_rank(Case& test, int64_t axis, bool inserts) {
  const auto change = [&](Shape& list, int64_t value) {
    inserts ? list.insert(list.begin() + axis, value) : list.erase(list.begin() + axis);
  };
  for (Tensor& input : test.inputs) {
    change(input.shape, 1);
    if (!input.strides.empty()) change(input.strides, 0);
  }
  if (axis <= test.axis) test.axis += inserts ? 1 : -1;
}

// Every input gets the first input's shape, so that the case is valid on any axis.
void move_axis(Case& test, int64_t axis) {
  set_every_extent(test, test.axis, test.input().shape[test.axis]);
  test.axis = axis;
}

// Sets the innermost extent of every input, which is a factor of every run's length.
Corner::Push sets_last_extent(int64_t unit, int64_t low, int64_t high) {
  return edits([=](Random& random, Case& test) {
    set_every_extent(test, test.input().shape.size() - 1, unit * random.between(low, high));
  });
}

std::vector<Corner> list_concat_corners() {
  const auto on_last_axis = [](Random&, Case& t) { move_axis(t, std::ssize(t.input().shape) - 1); };
  return {
      {kEmptyBatch, "batch == 0", edits([](Random&, Case& t) {
         if (t.axis != 0) set_every_extent(t, 0, 0);
       })},
      {"one input", "inputs == 1", sets("inputs", 1, 1)},
      // Libraries have operators for two, three and four inputs, and a loop for more.
      {"many inputs", "inputs > 4", sets("inputs", 5, 17)},
      // A cache of keys and values starts out empty, and each step appends to it.
      {"an empty input", "shortest_run == 0 and longest_run > 0",
       edits([](Random& random, Case& t) {
         if (t.inputs.size() == 1) set_input_count(t, 2, Keep::start);
         set_extent(t.inputs[random.below(t.inputs.size())], t.axis, 0);
       })},
      {"first axis", "axis == 0", edits([](Random&, Case& t) {
         if (t.input().shape[0] > 0) move_axis(t, 0);
       })},
      {"last axis", "last_axis", edits(on_last_axis)},
      {"runs of one value", "shortest_run == 1", edits([=](Random& random, Case& t) {
         on_last_axis(random, t);
         set_extent(t.inputs[random.below(t.inputs.size())], t.axis, 1);
       })},
      {"runs of whole vectors", "shortest_run % 16 == 0 and longest_run % 16 == 0",
       sets_last_extent(16, 1, 4)},
      {"long runs", "shortest_run > 256", sets_last_extent(1, 257, 1100)},
      {"many slabs", "outer_size > 64", edits([](Random& random, Case& t) {
         if (t.axis > 0)
           set_every_extent(t, random.below(t.axis), 64 + draw_edge_extent(random, 256));
       })},
      {"strided inputs", "not contiguous", edits(draw_memory)},
      {"threads", "threads > 1", sets("threads", 2, 8)},
  };
}

class ConcatGenerator final : public OperatorGenerator {
 public:
  void draw(Random& random, bool, CaseShape& shape) const override {
    Case test{.op = Op::concat, .threads = shape.choices.threads};
    draw_concat_shapes(random, test);
    draw_concat_parameters(random, test);
    if (random.chance(0.4)) draw_memory(random, test);
    draw_clamp(random, shape.choices.clamp, test);
    shape.set_sample(std::move(test));
  }

  std::vector<Variable> dimensions(const Case& test) const override {
    std::vector<Variable> all{{.name = "inputs",
                               .value = std::ssize(test.inputs),
                               .set = set_input_count,
                               .is_extent = false}};
    for (int64_t axis = std::ssize(test.input().shape); axis-- > 0;) {
      if (axis == test.axis) continue;
      all.push_back({"dimension " + std::to_string(axis), test.input().shape[axis],
                     [=](Case& t, int64_t v, Keep keep) { set_every_extent(t, axis, v, keep); }});
    }
    for (size_t i = 0; i < test.inputs.size(); ++i) {
      all.push_back(
          {"length of input " + std::to_string(i), test.inputs[i].shape[test.axis],
           [=](Case& t, int64_t v, Keep keep) { set_extent(t.inputs[i], t.axis, v, keep); }});
    }
    return all;
  }

  int share(const Formats&) const override { return 9; }

  std::span<const Corner> corners() const override {
    static const std::vector<Corner> all = list_concat_corners();
    return all;
  }

  void add_edits(const Case& test, EditList& list) const override {
    constexpr auto kFeature = Edit::Simplifies::feature;
    const int64_t rank = std::ssize(test.input().shape);
    for (int64_t axis = rank; axis-- > 0;) {
      list.add("axis", axis, [=](Case& t) { t.axis = axis; });
      if (axis != test.axis && test.input().shape[axis] == 1)
        list.add_unnamed(kFeature, [=](Case& t) { change_concat_rank(t, axis, false); });
    }
    for (const int64_t axis : {int64_t{0}, rank})
      list.add("rank", rank + 1, [=](Case& t) { change_concat_rank(t, axis, true); });
    list.add("contiguous", 1,
             [](Case& t) { for_each_input(t, [](Tensor& i) { i.strides.clear(); }); });
    list.add("contiguous", 0,
             [](Case& t) { t.input().strides = reversed_strides(t.input().shape); });
    for (ptrdiff_t i = std::ssize(test.inputs); i-- > 0;) {
      list.add_unnamed(kFeature, [=](Case& t) { t.inputs.erase(t.inputs.begin() + i); });
      if (!test.inputs[i].strides.empty())
        list.add_unnamed(kFeature, [=](Case& t) { t.inputs[i].strides.clear(); });
    }
  }

  // A bug may need inputs of equal length, so their lengths first go down together.
  void cut(Shrinker& shrinker) const override {
    shrinker.lower([](const Case& test) {
      const auto shorten_all = [](Case& t, int64_t most, Keep keep) {
        for (Tensor& input : t.inputs)
          set_extent(input, t.axis, std::min(input.shape[t.axis], most), keep);
      };
      return Variable{.value = test.input().shape[test.axis], .set = shorten_all};
    });
    OperatorGenerator::cut(shrinker);
  }
};

}  // namespace

const OperatorGenerator& concat_generator() {
  static const ConcatGenerator module;
  return module;
}

}  // namespace quantcheck
