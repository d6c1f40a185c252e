#include "generators/neighbours.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "generators/case_shape.h"
#include "generators/edits.h"
#include "generators/operators/concat.h"
#include "generators/operators/layer/number_formats.h"
#include "generators/operators/layer/shapes.h"
#include "generators/values/overflow.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

class Changes {
 public:
  explicit Changes(const Case& test) : test_(test) {}

  std::vector<Change> all() {
    if (test_.is_concat()) {
      concat();
    } else {
      dimensions();
      structure();
      types();
      parameters();
      if (!is_static_8_bit(test_)) formats();
      gaps("input_gap", &RowGaps::input);
      gaps("output_gap", &RowGaps::output);
    }
    output();
    for (const int64_t threads : {1, 2, 3, 4, 8}) {
      add("threads", threads, [=](Case& t) { t.threads = threads; });
    }
    return std::move(changes_);
  }

  std::vector<Change> literal() {
    for (const int32_t zero : kZeroPoints) {
      add("input_zero_point", zero,
          [=](Case& t) { for_each_input(t, [&](Tensor& input) { input.zero_point = {zero}; }); });
      add("output_zero_point", zero,
          [=](Case& t) { for_each_output(t, [&](Output& output) { output.zero_point = zero; }); });
    }
    std::set<int32_t> weight_zeros(std::begin(kZeroPoints), std::end(kZeroPoints));
    if (!test_.is_concat()) weight_zeros.insert(middle(test_.weights.dtype));
    for (const int32_t zero : weight_zeros)
      add("weight_zero_point", zero,
          [=](Case& t) { std::ranges::fill(t.weights.zero_point, zero); });
    for (const DType type : {DType::u8, DType::s8}) {
      if (!is_float(test_.input().dtype))
        add("input_type", name_of(type),
            [=](Case& t) { for_each_input(t, [&](Tensor& input) { input.dtype = type; }); });
      add("output_type", name_of(type),
          [=](Case& t) { for_each_output(t, [&](Output& output) { output.dtype = type; }); });
    }
    for (const DType type : {DType::u8, DType::s8, DType::u4, DType::s4, DType::u2, DType::s2})
      add("weight_type", name_of(type), [=](Case& t) { t.weights.dtype = type; });
    for (const DType type : {DType::s32, DType::f32}) {
      if (test_.bias) add("bias", name_of(type), [=](Case& t) { t.bias->dtype = type; });
    }
    return std::move(changes_);
  }

 private:
  static constexpr int32_t kZeroPoints[] = {0, 3, 100};

  template <class Value>
  void add(std::string subject, const Value& value, std::function<void(Case&)> apply) {
    changes_.push_back({std::move(subject), fmt::format("{}", value), std::move(apply)});
  }

  static std::set<int64_t> other_values(int64_t value, int64_t least, bool is_extent) {
    std::set<int64_t> values{least, value - 1, value + 1, value + 2};
    if (is_extent)
      values.insert({value + 3, value * 2, value + 8, value + 16, (value + 8) / 8 * 8});
    std::erase_if(values, [&](int64_t v) { return v < least || v == value; });
    return values;
  }

  void reshape(std::string subject, int64_t value, Geometry geometry) {
    const Geometry asked = geometry;
    fix_geometry(geometry);
    if (geometry != asked) subject += ", with the rest made to fit,";
    add(std::move(subject), value, [=](Case& t) { resize(t, geometry); });
  }

  void dimensions() {
    Geometry geometry = geometry_of(test_);
    for (const Dimension& dimension : dimensions_of(geometry)) {
      const bool is_extent = dimension.whole != nullptr || dimension.part == &Axis::size;
      for (const int64_t value : other_values(dimension.in(geometry), dimension.least, is_extent)) {
        Geometry changed = geometry;
        dimension.in(changed) = value;
        Geometry mended = changed;
        fix_geometry(mended);
        if (dimension.in(mended) != value) continue;
        if (test_.is_conv()) {
          reshape(dimension.name, value, changed);
        } else if (dimension.whole == &Geometry::group_inputs) {
          reshape("depth", value, changed);
        } else if (dimension.whole == &Geometry::group_outputs) {
          reshape("output_channels", value, changed);
        } else {
          reshape("rows", changed.rows(), changed);
        }
      }
    }
    for (const int64_t value : {geometry.group_inputs * 2, geometry.group_inputs * 4}) {
      Geometry changed = geometry;
      changed.group_inputs = changed.group_outputs = value;
      reshape(test_.is_conv() ? "group_inputs and group_outputs" : "depth and output_channels",
              value, changed);
    }
    if (!test_.is_conv()) return;
    const Axis& last = geometry.used_axes().back();
    Geometry strided = geometry;
    Geometry wider = geometry;
    for (Axis& axis : strided.used_axes()) axis.stride = last.stride % 2 + 1;
    for (Axis& axis : wider.used_axes()) {
      axis.kernel += 2;
      axis.pad_begin += axis.dilation;
      axis.pad_end += axis.dilation;
    }
    reshape("every stride", last.stride % 2 + 1, strided);
    reshape("every window, padded to match", last.kernel + 2, wider);
  }

  void structure() {
    const Geometry geometry = geometry_of(test_);
    for (const Op op : {Op::fully_connected, Op::conv, Op::conv_transpose}) {
      for (const int rank : {1, 2}) {
        if (op == test_.op || (rank == 2 && geometry.rank >= 2)) continue;
        add("op", name_of(op), [=](Case& t) {
          if (t.input().shape.size() == 1) return;
          while (geometry_of(t).rank < rank) insert_axis(t, 0);
          Geometry changed = geometry_of(t);
          changed.op = op;
          fix_geometry(changed);
          resize(t, changed);
        });
      }
    }
    if (geometry.rank < kMaxSpatialRank && !geometry.vector_input) {
      add("rank", geometry.rank + 1, [](Case& t) { insert_axis(t, 0); });
      add("rank", geometry.rank + 1, [=](Case& t) { insert_axis(t, geometry.rank); });
    }
    if (geometry.rank > 0) add("rank", geometry.rank - 1, [](Case& t) { remove_axis(t, 0); });
    if (test_.is_conv()) {
      const Layout other = test_.layout == Layout::nhwc ? Layout::nchw : Layout::nhwc;
      add("layout", name_of(other), [=](Case& t) { t.layout = other; });
    }
    if (test_.earlier_calls.empty()) {
      add("earlier_calls", 1, [](Case& t) { t.earlier_calls.push_back({t.input(), t.output}); });
    } else {
      add("earlier_calls", 0, [](Case& t) { t.earlier_calls.clear(); });
    }
  }

  // None is added, since few kernels take them.
  void gaps(const std::string& name, int64_t RowGaps::* gap) {
    if (test_.gaps == RowGaps{}) return;
    for (const int64_t value : other_values(test_.gaps.*gap, 0, true))
      add(name, value, [=](Case& t) { t.gaps.*gap = value; });
  }

  void types() {
    for (const DType type : {DType::u8, DType::s8}) {
      add("input_type", name_of(type), [=](Case& t) { set_input_dtype(t, type); });
      add("weight_type", name_of(type), [=](Case& t) { set_dtype(t.weights, type); });
      add("every type", name_of(type), [=](Case& t) {
        set_input_dtype(t, type);
        set_dtype(t.weights, type);
        set_output_dtype(t, type);
      });
    }
    for (const DType type : {DType::u8, DType::s8, DType::s32, DType::f32}) {
      add("output_type", name_of(type), [=](Case& t) { set_output_dtype(t, type); });
    }
    add("bias", "none", [](Case& t) { t.bias.reset(); });
    for (const DType type : {DType::s32, DType::f32}) {
      add("bias", name_of(type), [=](Case& t) {
        if (!t.bias) t.bias = Bias{type, std::vector<double>(t.output_channels())};
        set_bias_dtype(t, type);
      });
    }
  }

  // Only for a case in another format, since few kernels declare any.
  void formats() {
    for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
      add("input_type", name_of(type), [=](Case& t) { set_input_dtype(t, type); });
      if (type != DType::f32)
        add("output_type", name_of(type), [=](Case& t) { set_output_dtype(t, type); });
      add("scale_type", name_of(type), [=](Case& t) { set_scale_dtype(t.weights, type); });
      add("every float type", name_of(type), [=](Case& t) { set_float_dtypes(t, type); });
    }
    for (const DType type : {DType::u4, DType::s4, DType::u2, DType::s2})
      add("weight_type", name_of(type), [=](Case& t) { set_dtype(t.weights, type); });
    add("bias", "s64", [](Case& t) { set_bias_dtype(t, DType::s64); });
    for (size_t i = 0; i < names_of(Quantizer{}).size(); ++i) {
      const auto quantizer = static_cast<Quantizer>(i);
      add("quantizer", name_of(quantizer), [=](Case& t) { t.quantizer = quantizer; });
    }
    add("offsets", 0, [](Case& t) { t.weights.offset.clear(); });
    add("offsets", 1, [](Case& t) {
      if (t.weights.offset.empty()) t.weights.offset = t.weights.scale;
    });
    const int32_t zero = middle(test_.weights.dtype);
    if (zero != 0)
      add("weight_zero_point", zero, [=](Case& t) { set_zero_point(t.weights, zero); });
    if (test_.is_conv()) return;
    const int64_t block = test_.weights.block;
    for (const int64_t other : std::set<int64_t>{16, 32, 64, block / 2, block * 2}) {
      if (other > 0) add("block", other, [=](Case& t) { set_block(t, other); });
    }
    if (block == 0) return;
    Geometry geometry = geometry_of(test_);
    const int64_t depth = geometry.group_inputs;
    for (const int64_t other : std::set{depth - block, depth + block, depth + 2 * block,
                                        depth + 3 * block, (depth + block - 1) / block * block}) {
      geometry.group_inputs = other;
      if (other > 0 && !other_values(depth, 1, true).contains(other))
        reshape("depth", other, geometry);
    }
  }

  void parameters() {
    for (const Granularity g : {Granularity::tensor, Granularity::group, Granularity::channel}) {
      add("granularity", name_of(g), [=](Case& t) { set_granularity(t, g); });
    }
    for (const int32_t zero : kZeroPoints) {
      add("input_zero_point", zero,
          [=](Case& t) { for_each_input(t, [&](Tensor& input) { set_zero_point(input, zero); }); });
      add("weight_zero_point", zero, [=](Case& t) { set_zero_point(t.weights, zero); });
    }
  }

  void output() {
    add("clamp", "none",
        [](Case& t) { for_each_output(t, [](Output& o) { o.min = o.max = std::nullopt; }); });
    add("clamp", "relu",
        [](Case& t) { for_each_output(t, [&](Output& o) { o.min = t.output.zero_point; }); });
    if (!test_.output.scale) return;
    const Parameters now{*test_.output.scale, test_.output.zero_point};
    for (const int32_t zero : kZeroPoints) {
      add("output_zero_point", zero, [=](Case& t) { set_output_parameters(t, {now.scale, zero}); });
    }
  }

  void concat() {
    const Shape& shape = test_.input().shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      for (const int64_t extent : other_values(shape[axis], 1, true)) {
        add(fmt::format("dimension {}", axis), extent, [=](Case& t) {
          for (Tensor& input : t.inputs) {
            Shape changed = input.shape;
            changed[axis] = extent;
            resize(input, changed);
          }
        });
      }
      add("axis", axis, [=](Case& t) { t.axis = static_cast<int64_t>(axis); });
    }
    for (const bool front : {true, false}) {
      add("rank", shape.size() + 1, [=](Case& t) {
        for (Tensor& input : t.inputs) {
          input.shape.insert(front ? input.shape.begin() : input.shape.end(), 1);
          if (input.strides.empty()) continue;
          input.strides.insert(front ? input.strides.begin() : input.strides.end(), 0);
        }
        t.axis += front ? 1 : 0;
      });
    }
    const size_t count = test_.inputs.size();
    add("inputs", count + 1, [](Case& t) { t.inputs.push_back(t.inputs.back()); });
    add("inputs", count - 1, [](Case& t) { t.inputs.pop_back(); });
    add("contiguous", 1, [](Case& t) { for_each_input(t, [](Tensor& i) { i.strides.clear(); }); });
    add("contiguous", 0, [](Case& t) { t.input().strides = reversed_strides(t.input().shape); });
    add("scales_differ", 0, [](Case& t) {
      for_each_input(t, [&](Tensor& input) { input.scale = {t.output.scale.value_or(1)}; });
    });
    add("scales_differ", 1, [](Case& t) { t.inputs.back().scale[0] *= 2; });
    add("zero_points_differ", 0, [](Case& t) {
      for_each_input(t, [&](Tensor& input) { set_zero_point(input, t.output.zero_point); });
    });
    for (const DType type : {DType::u8, DType::s8, DType::s32}) {
      add("every type", name_of(type), [=](Case& t) {
        set_input_dtype(t, type);
        set_output_dtype(t, type);
      });
    }
  }

  const Case& test_;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> single_changes(const Case& test) { return Changes(test).all(); }
std::vector<Change> literal_changes(const Case& test) { return Changes(test).literal(); }

void redraw_parameters(Random& random, Case& test) {
  const bool power_of_two = random.chance(0.5);
  const auto new_scale = [&] {
    const double exponent = random.uniform(-3, 0);
    return static_cast<float>(std::exp2(power_of_two ? std::round(exponent) : exponent));
  };
  const auto new_zero_point = [&](int32_t old, DType type) {
    return old == 0 && random.chance(0.5) ? 0 : draw_zero_point(random, ZeroPoint::any, type);
  };
  std::map<float, float> scales;
  std::map<int32_t, int32_t> zero_points;
  const auto remap = [&](float& scale, int32_t& zero, DType type) {
    scale = scales.try_emplace(scale, new_scale()).first->second;
    zero = zero_points.try_emplace(zero, new_zero_point(zero, type)).first->second;
  };
  for_each_input(test, [&](Tensor& t) {
    if (!is_float(t.dtype)) remap(t.scale[0], t.zero_point[0], t.dtype);
  });
  if (test.is_concat()) {
    if (test.output.scale) remap(*test.output.scale, test.output.zero_point, test.output.dtype);
    return;
  }
  Tensor& weights = test.weights;
  const int32_t centre = is_static_8_bit(test) ? 0 : middle(weights.dtype);
  const bool symmetric =
      std::ranges::count(weights.zero_point, centre) == std::ssize(weights.scale);
  const bool stays_symmetric = symmetric && random.chance(0.6);
  for (float& scale : weights.scale) scale = new_scale();
  for (int32_t& zero : weights.zero_point)
    zero = stays_symmetric ? centre : new_zero_point(1, weights.dtype);
  if (!weights.offset.empty()) draw_offsets(random, power_of_two, weights);
  round_scales(weights);
  if (test.output.scale) {
    set_output_parameters(
        test, {*test.output.scale, new_zero_point(test.output.zero_point, test.output.dtype)});
  }
}

std::optional<Case> apply_change(const Change& change, const Case& test, const Contract& contract) {
  Case changed = test;
  change.apply(changed);
  if (changed == test || find_flaw(changed)) return std::nullopt;
  changed.tolerance = Tolerance::steps;
  conform_weights(changed, contract);
  return changed;
}

}  // namespace quantcheck
