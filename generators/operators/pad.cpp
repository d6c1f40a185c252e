// This is the generator of pad. Its kernels fill and copy runs of bytes, and tend to mix up the two
// sides of an axis, or to fill with a stored 0.
#include "generators/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kPadAfter;
using attributes::kPadBefore;
using attributes::kPadValue;

void set_pad(Case& test, const Attribute& side, size_t axis, int64_t amount) {
  Shape pads = side.list(test);
  pads[axis] = amount;
  side.set_list(test, std::move(pads));
}

// The value is a code of the output, as it is in a model.
void draw_pad_value(Random& random, Case& test) {
  const Output& output = test.output;
  const int64_t code = random.between(lowest(output.dtype), highest(output.dtype));
  kPadValue.set_real(test, static_cast<float>(code - output.zero_point) * output.scale.value_or(1));
}

class PadGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  void redraw_parameters(Random& random, Case& test) const override {
    WeightlessGenerator::redraw_parameters(random, test);
    random.chance(0.35) ? draw_pad_value(random, test) : kPadValue.set_real(test, 0);
  }

  std::vector<Variable> dimensions(const Case& test) const override {
    std::vector<Variable> all = WeightlessGenerator::dimensions(test);
    for (const Attribute* side : {&kPadBefore, &kPadAfter}) {
      for (size_t axis = 0; axis < side->count(test); ++axis) {
        all.push_back({fmt::format("{}[{}]", side->key, axis), side->get(test, axis),
                       [=](Case& t, int64_t amount, Keep) { set_pad(t, *side, axis, amount); }, 0,
                       false});
      }
    }
    return all;
  }

 private:
  // A network pads an image's two axes before a conv.
  void draw_shapes(Random& random, bool network_like, const CaseShape&, Case& test) const override {
    test.input().shape = draw_tensor_shape(random, network_like);
    const size_t rank = test.input().shape.size();
    for (const Attribute* side : {&kPadBefore, &kPadAfter}) {
      Shape pads(rank);
      const int64_t usual = random.between(0, 2);
      for (size_t i = 0; i < rank; ++i) {
        const bool is_spatial = i > 0 && i + 1 < rank;
        pads[i] = network_like && rank == 4 ? (is_spatial ? usual : 0)
                                            : random.between(0, random.pick({0, 1, 3, 3}));
      }
      side->set_list(test, std::move(pads));
    }
  }

  void change_rank(Case& test, int64_t axis, bool inserts) const override {
    WeightlessGenerator::change_rank(test, axis, inserts);
    for (const Attribute* side : {&kPadBefore, &kPadAfter}) {
      Shape pads = side->list(test);
      insert_or_erase(pads, axis, inserts, 0);
      side->set_list(test, std::move(pads));
    }
  }

  double share_that_keeps() const override { return 0.85; }

  std::vector<Corner> own_corners() const override {
    const auto pads_last_axis = [](int64_t low, int64_t high) {
      return edits([=](Random& random, Case& test) {
        set_pad(test, random.chance(0.5) ? kPadBefore : kPadAfter, test.input().shape.size() - 1,
                random.between(low, high));
      });
    };
    const auto pads_nothing = [](Random&, Case& test) {
      for (const Attribute* side : {&kPadBefore, &kPadAfter})
        side->set_list(test, Shape(side->count(test)));
    };
    return {
        {kEmptyBatch, "batch == 0", sets_extent(0, 0, 0)},
        {"no padding", "padded_axes == 0", edits(pads_nothing)},
        {"padded rows", "last_axis", pads_last_axis(1, 5)},
        {"vectors of padding", "max_pad_before > 16 or max_pad_after > 16", pads_last_axis(17, 70)},
        {"a value", "pad_value != 0", edits(draw_pad_value)},
        {"long rows", "input_channels > 32", sets_extent(-1, 33, 140)}};
  }
};

}  // namespace

const OperatorGenerator& pad_generator() { return generator_for<PadGenerator, Op::pad>(); }

}  // namespace quantcheck
