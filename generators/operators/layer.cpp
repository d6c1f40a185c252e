// This is the generator of FC, conv and transposed conv. A layer's shape is a Geometry and its
// Choices, which are far cheaper to change than a case, so this module overrides every default that
// edits a sample.
#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/resize.h"
#include "generators/operators/layer/shapes.h"
#include "generators/values/fill.h"
#include "generators/values/scales.h"

namespace quantcheck {
namespace {

template <auto... members>
void take(const Choices& donor, Choices& choices) {
  // A sparse shape ignores the zero point styles, so staying sparse would hide a change to them.
  choices.preserve_sparsity = donor.preserve_sparsity;
  ((choices.*members = donor.*members), ...);
}

// Each entry copies a set of choices that can change independently of the others.
constexpr std::array kChoiceTakers{
    take<&Choices::input, &Choices::weights, &Choices::output, &Choices::scales,
         &Choices::quantizer, &Choices::offsets, &Choices::blocks, &Choices::added_depth,
         &Choices::signs, &Choices::encoding, &Choices::pairs_input, &Choices::input_scales,
         &Choices::input_block, &Choices::sums>,
    take<&Choices::output>,
    take<&Choices::layout>,
    take<&Choices::bias>,
    take<&Choices::granularity>,
    take<&Choices::input_zero>,
    take<&Choices::weight_zero>,
    take<&Choices::output_zero>,
    take<&Choices::clamp>,
    take<&Choices::threads>,
    take<&Choices::earlier_calls>,
    take<&Choices::names_form>};
// These entries copy the choices that matter only to a kernel that declares further formats.
constexpr std::array kFormatTakers{
    take<&Choices::blocks>,  take<&Choices::added_depth>, take<&Choices::offsets>,
    take<&Choices::weights>, take<&Choices::scales>,      take<&Choices::quantizer>,
    take<&Choices::signs>,   take<&Choices::encoding>,    take<&Choices::input_block>};

class LayerGenerator final : public OperatorGenerator {
 public:
  explicit LayerGenerator(Op op) : op_(op) {}

  void draw(Random& random, bool network_like, CaseShape& shape) const override {
    shape.geometry =
        (network_like ? draw_network_layer : draw_geometry)(random, op_, shape.geometry.rank);
  }

  std::vector<Variable> dimensions(const Case& test) const override {
    Geometry geometry = geometry_of(test);
    std::vector<Variable> all;
    for (const Dimension& dimension : dimensions_of(geometry)) {
      const auto set = [dimension](Case& t, int64_t value, Keep keep) {
        change_geometry(t, keep, [&](Geometry& g) { dimension.in(g) = value; });
      };
      all.push_back(
          {dimension.name, dimension.in(geometry), set, dimension.least, dimension.is_extent()});
    }
    return all;
  }

  // Only an FC has blocks, so a kernel that declares them mostly gets FCs.
  int share(const Formats& formats) const override {
    const bool needs_fc = formats.weights.empty() || !formats.has(InputScales::tensor);
    const bool favours_fc = formats.has_blocks || !formats.encodings.empty();
    if (op_ == Op::fully_connected) return needs_fc ? 1000 : (favours_fc ? 120 : 20);
    return op_ == Op::conv ? 54 : 17;
  }

  int draw_rank(Random& random) const override {
    if (op_ == Op::fully_connected) return random.weighted<int>({{70, 0}, {20, 1}, {7, 2}, {3, 3}});
    return random.weighted<int>({{15, 1}, {68, 2}, {17, 3}});
  }

  bool has_code_for_each_rank() const override { return op_ == Op::conv; }
  std::span<const Corner> corners() const override { return layer_corners(); }
  void add_edits(const Case& test, EditList& list) const override { add_layer_edits(test, list); }
  void cut_boldly(Shrinker& shrinker) const override { cut_layer_boldly(shrinker); }
  void cut(Shrinker& shrinker) const override { cut_layer(shrinker); }

  std::vector<Reference> fill(Random& random, const Contract& contract, Case& test) const override {
    return fill_layer_and_sum(random, contract, test);
  }

  Case unfilled_case(Random& random, const CaseShape& shape,
                     const Contract& contract) const override {
    return draw_unfilled_layer(random, shape, contract);
  }

  CaseShape shape_of(const Case& test) const override {
    const auto style = [](int32_t zero_point) {
      return zero_point == 0 ? ZeroPoint::zero : ZeroPoint::any;
    };
    return {.geometry = geometry_of(test),
            .choices = {.layout = test.layout,
                        .input = test.input().dtype,
                        .weights = test.weights.dtype,
                        .output = test.output.dtype,
                        .bias = test.bias ? std::optional(test.bias->dtype) : std::nullopt,
                        .granularity = test.granularity(),
                        .input_zero = style(test.input().zero_point[0]),
                        .weight_zero = test.weights.zero_point[0] == middle(test.weights.dtype) &&
                                               !is_static_8_bit(test)
                                           ? ZeroPoint::middle
                                           : style(test.weights.zero_point[0]),
                        .threads = test.threads,
                        .earlier_calls = !test.earlier_calls.empty(),
                        .names_form = test.form != Form{},
                        .blocks = {.size = test.weights.block,
                                   .is_whole = test.weights.shape.back() %
                                                   std::max<int64_t>(test.weights.block, 1) ==
                                               0},
                        .offsets = !test.weights.offset.empty(),
                        .scales = test.weights.scale_type,
                        .quantizer = test.quantizer,
                        .signs = signs_of(test.weights),
                        .encoding = test.weights.encoding,
                        .pairs_input = test.input().encoding != Encoding::none,
                        .input_scales = test.input_scales(),
                        .input_block = test.input().block == kWholeRow ? 0 : test.input().block,
                        .sums = test.sums}};
  }

  // The corners read only the geometry and these four options, so the case needs nothing else.
  Subject subject_of(const CaseShape& shape) const override {
    thread_local Case options;
    options.op = op_;
    options.layout = shape.choices.layout;
    options.threads = shape.choices.threads;
    options.output.dtype = shape.choices.output;
    options.earlier_calls.resize(shape.choices.earlier_calls ? 1 : 0);
    return {options, shape.geometry};
  }

  void resize_to(const CaseShape& shape, Keep keep, Case& test) const override {
    if (shape.geometry.is_valid()) resize(test, shape.geometry, keep);
  }

  CaseShape smallest(const CaseShape& shape) const override {
    return {{.op = op_, .rank = shape.geometry.rank}};
  }

  double work(const CaseShape& shape) const override { return effort(shape.geometry); }

  void limit_work(Random& random, CaseShape& shape) const override {
    quantcheck::limit_work(random, shape.geometry);
  }

  void mutate_dimensions(Random& random, CaseShape& shape) const override {
    mutate_geometry(random, shape.geometry);
  }

  void change_one_size(Random& random, CaseShape& shape) const override {
    quantcheck::change_one_size(random, shape.geometry);
  }

  void mutate_options(Random& random, const Formats& formats, CaseShape& shape) const override {
    if (op_ != Op::fully_connected && random.chance(0.08)) return change_rank(random, shape);
    const Choices donor = draw_choices(random, formats);
    const bool changes_format = !formats.is_static_8_bit() && random.chance(0.4);
    const auto taker =
        changes_format ? random.element(kFormatTakers) : random.element(kChoiceTakers);
    taker(donor, shape.choices);
  }

  void blend_dimensions(Random& random, const CaseShape& donor, double share,
                        CaseShape& shape) const override {
    blend_geometry(random, donor.geometry, share, shape.geometry);
  }

  void blend_options(Random& random, const CaseShape& donor, double share,
                     CaseShape& shape) const override {
    // Few kernels take more than a few types, so those change less often.
    if (random.chance(share / 4)) kChoiceTakers.front()(donor.choices, shape.choices);
    for (const auto taker : std::span(kChoiceTakers).subspan(1)) {
      if (random.chance(share)) taker(donor.choices, shape.choices);
    }
    if (shape.choices.blocks.size > 0 && donor.choices.blocks.size > 0 && random.chance(share))
      shape.choices.blocks = donor.choices.blocks;
    if (donor.choices.added_depth != shape.choices.added_depth && random.chance(share))
      shape.choices.added_depth = donor.choices.added_depth;
    if (donor.choices.signs != shape.choices.signs && random.chance(share))
      shape.choices.signs = donor.choices.signs;
    if (donor.choices.encoding != shape.choices.encoding && random.chance(share / 2))
      shape.choices.encoding = donor.choices.encoding;
  }

  bool grow_past_cache(Random& random, CaseShape& shape) const override {
    return adopt(outgrow_cache(random, shape.geometry), shape);
  }

  bool grow_past_limit(Random& random, CaseShape& shape) const override {
    return adopt(pass_narrow_limit(random, shape.geometry), shape);
  }

 private:
  static bool adopt(const std::optional<Geometry>& grown, CaseShape& shape) {
    if (grown) shape.geometry = *grown;
    return grown.has_value();
  }

  // The last axes are kept, because fast paths are usually defined by them.
  void change_rank(Random& random, CaseShape& shape) const {
    Geometry& g = shape.geometry;
    const Geometry old = g;
    g.rank = draw_rank(random);
    for (int i = 0; i < g.rank; ++i) g.axes[i] = old.axes[std::max(old.rank - g.rank + i, 0)];
    fix_geometry(g);
    limit_work(random, shape);
  }

  Op op_;
};

template <Op op>
const OperatorGenerator& layer_generator() {
  static const LayerGenerator module(op);
  return module;
}

}  // namespace

const OperatorGenerator& fully_connected_generator() {
  return layer_generator<Op::fully_connected>();
}
const OperatorGenerator& conv_generator() { return layer_generator<Op::conv>(); }
const OperatorGenerator& conv_transpose_generator() {
  return layer_generator<Op::conv_transpose>();
}

}  // namespace quantcheck
