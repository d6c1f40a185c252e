// This file lists the edits of a layer, except those that set a single dimension.
#include <set>

#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/resize.h"
#include "generators/operators/layer/shapes.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

class LayerEdits {
 public:
  LayerEdits(const Case& test, EditList& list)
      : test_(test), list_(list), geometry_(geometry_of(test)) {}

  void add_all() {
    tied_dimensions();
    structure();
    // Few kernels declare other formats, so only a case that has one gets those edits.
    if (!is_static_8_bit(test_)) formats();
    types();
  }

 private:
  using enum Edit::Simplifies;

  static Edit::Simplifies parameter_if(bool is_simpler) { return is_simpler ? parameter : nothing; }

  bool is_fc() const { return test_.op == Op::fully_connected; }

  // Adds an edit that calls `set` with the value.
  template <class Enum, class Set>
  void choose(std::string subject, Enum value, Set set, bool is_simpler = false) {
    list_.add(
        std::move(subject), name_of(value), [=](Case& t) { set(t, value); },
        parameter_if(is_simpler));
  }

  static void set_weight_dtype(Case& t, DType type) { set_dtype(t.weights, type); }

  void reshape(std::string subject, int64_t value, Geometry geometry) {
    if (geometry.group_inputs % depth_unit(test_.input().encoding, test_.weights.encoding) != 0)
      return;
    const Geometry asked = geometry;
    fix_geometry(geometry);
    if (geometry != asked) subject += ", with the rest made to fit,";
    list_.add(std::move(subject), value, [=](Case& t) { resize(t, geometry); });
  }

  void tied_dimensions() {
    for (const int64_t value : {geometry_.group_inputs * 2, geometry_.group_inputs * 4}) {
      Geometry changed = geometry_;
      changed.group_inputs = changed.group_outputs = value;
      reshape(is_fc() ? "depth and output_channels" : "group_inputs and group_outputs", value,
              changed);
    }
    if (is_fc()) return;
    const Axis& last = geometry_.used_axes().back();
    Geometry strided = geometry_;
    Geometry wider = geometry_;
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
    const int old_rank = geometry_.rank;
    for (const Op op : {Op::fully_connected, Op::conv, Op::conv_transpose}) {
      for (const int rank : {1, 2}) {
        if (op == test_.op || (rank == 2 && old_rank >= 2)) continue;
        list_.add("op", name_of(op), [=](Case& t) {
          if (t.input().shape.size() == 1) return;
          while (geometry_of(t).rank < rank) insert_axis(t, 0);
          change_geometry(t, Keep::start, [=](Geometry& g) { g.op = op; });
        });
      }
    }
    if (old_rank < kMaxSpatialRank && !geometry_.vector_input) {
      for (const int axis : {0, old_rank})
        list_.add("rank", old_rank + 1, [=](Case& t) { insert_axis(t, axis); });
    }
    if (old_rank > 0) list_.add("rank", old_rank - 1, [](Case& t) { remove_axis(t, 0); });
    if (test_.earlier_calls.empty()) {
      list_.add("earlier_calls", 1,
                [](Case& t) { t.earlier_calls.push_back({t.input(), t.output}); });
    } else {
      list_.add("earlier_calls", 0, [](Case& t) { t.earlier_calls.clear(); }, feature);
    }
    list_.add("bias", "none", [](Case& t) { t.bias.reset(); }, feature);
  }

  void types() {
    using enum DType;
    // Some kernels need equal types, so that no one type can change alone.
    const auto set_types = [](DType activations, std::optional<DType> weights) {
      return [=](Case& t) {
        set_input_dtype(t, activations);
        if (weights) set_dtype(t.weights, *weights);
        set_output_dtype(t, activations);
      };
    };
    list_.add_unnamed(parameter, set_types(u8, s8));
    for (const DType type : {u8, s8})
      list_.add("every type", name_of(type), set_types(type, type), parameter_if(type == u8));
    list_.add_unnamed(parameter, set_types(u8, std::nullopt));
    for (const DType type : {u8, s8}) {
      choose("input_type", type, set_input_dtype, type == u8);
      choose("weight_type", type, set_weight_dtype, type == s8 || !is_8_bit(test_.weights.dtype));
    }
    for (const DType type : {u8, s8, s32, f32})
      choose("output_type", type, set_output_dtype,
             type == u8 || (type == f32 && is_half(test_.output.dtype)));
    for (const DType type : {s32, f32}) {
      const auto set_bias = [=](Case& t) {
        if (!t.bias) t.bias = Bias{type, std::vector<double>(t.output_channels())};
        set_bias_dtype(t, type);
      };
      list_.add("bias", name_of(type), set_bias,
                parameter_if(test_.bias && (type == s32 || is_half(test_.bias->dtype))));
    }
    for (const Granularity g : {Granularity::tensor, Granularity::group, Granularity::channel}) {
      const Edit::Simplifies simplifies = parameter_if(g < test_.granularity());
      list_.add("granularity", name_of(g), [=](Case& t) { set_granularity(t, g); }, simplifies);
      // The bug may need the last channel's parameters, and not the first's.
      list_.add_unnamed(simplifies, [=](Case& t) {
        std::ranges::reverse(t.weights.scale);
        std::ranges::reverse(t.weights.zero_point);
        set_granularity(t, g);
      });
    }
  }

  void formats() {
    using enum DType;
    list_.add("encoding", "none", [](Case& t) { drop_encoding(t.weights); }, parameter);
    list_.add_unnamed(parameter, [](Case& t) { for_each_input(t, drop_encoding); });
    for (const Sums sums : {Sums::f32, Sums::f16})
      choose("sums", sums, [](Case& t, Sums value) { t.sums = value; }, sums == Sums::f32);
    signs();
    input_blocks();
    list_.add("offsets", 0, [](Case& t) { t.weights.offset.clear(); }, parameter);
    list_.add("offsets", 1, [](Case& t) {
      if (t.weights.offset.empty()) t.weights.offset = t.weights.scale;
    });
    for (const float offset : {0.0F, 1.0F})
      list_.add_unnamed(parameter, [=](Case& t) { std::ranges::fill(t.weights.offset, offset); });
    for (size_t i = 0; i < names_of(Quantizer{}).size(); ++i) {
      const auto quantizer = static_cast<Quantizer>(i);
      list_.add(
          "quantizer", name_of(quantizer), [=](Case& t) { set_quantizer(t, quantizer); },
          parameter_if(quantizer == Quantizer::none));
    }
    for (const DType type : {f32, f16, bf16}) {
      choose("every float type", type, set_float_dtypes, type == f32);
      list_.add(
          "scale_type", name_of(type), [=](Case& t) { set_scale_dtype(t.weights, type); },
          parameter_if(type == f32));
      choose("input_type", type, set_input_dtype, type == f32 && is_half(test_.input().dtype));
      if (type != f32) choose("output_type", type, set_output_dtype);
    }
    for (const DType type : {u4, s4, u2, s2}) choose("weight_type", type, set_weight_dtype);
    choose("bias", s64, set_bias_dtype);
    if (const int32_t zero = middle(test_.weights.dtype); zero != 0)
      list_.add("weight_zero_point", zero, [=](Case& t) { set_zero_point(t.weights, zero); });
    if (is_fc()) blocks();
  }

  void signs() {
    // These two edits change the real weights, so that the codes and the zero points stay.
    const auto make_positive = [](Case& t) {
      for (std::vector<float>* list : {&t.weights.scale, &t.weights.super_scale}) {
        for (float& scale : *list) scale = std::abs(scale);
      }
      round_scales(t.weights);
    };
    const auto replace_zeros = [](Case& t) {
      std::ranges::replace(t.weights.super_scale, 0, 1);
      std::ranges::replace(t.weights.scale, 0, 1);
      round_scales(t.weights);
    };
    list_.add("negative_scales", 0, make_positive, parameter);
    list_.add("zero_scales", 0, replace_zeros, parameter);
    if (test_.weights.block == 0) return;
    list_.add("negative_scales", 1, [](Case& t) {
      for (std::vector<float>* list : {&t.weights.scale, &t.weights.super_scale}) {
        for (float& scale : *list) scale = -scale;
      }
    });
  }

  void input_blocks() {
    const auto set = [](int64_t block) {
      return [=](Case& t) {
        for_each_input(t, [&](Tensor& input) {
          if (input.has_block_scales()) return set_input_block(input, block);
          if (is_float(input.dtype) && quantizes_blocks(t.quantizer)) input.block = block;
        });
      };
    };
    if (test_.input().has_block_scales()) {
      list_.add("input_scales", "tensor", set(0), parameter);
      list_.add("input_scales", "row", set(kWholeRow), parameter);
    } else {
      list_.add_unnamed(parameter, set(0));
    }
    if (input_block(test_) == 0 || test_.input_scales() == InputScales::row) return;
    for (const int64_t block : std::set<int64_t>{1, 2, 32, 256, test_.weights.block}) {
      if (block > 0)
        list_.add("input_block", block, set(block), parameter_if(block < input_block(test_)));
    }
  }

  void blocks() {
    const Tensor& weights = test_.weights;
    const int64_t block =
        weights.encoding == Encoding::none ? weights.block : info_of(weights.encoding).superblock;
    for (const int64_t other : std::set<int64_t>{16, 32, 64, block / 2, block * 2}) {
      if (other > 0) list_.add("block", other, [=](Case& t) { set_block(t, other); });
    }
    if (block == 0) return;
    Geometry changed = geometry_;
    const int64_t depth = geometry_.group_inputs;
    for (const int64_t other : std::set{depth - block, depth + block, depth + 2 * block,
                                        depth + 3 * block, (depth + block - 1) / block * block}) {
      changed.group_inputs = other;
      if (other > 0 && other != depth) reshape("depth", other, changed);
    }
  }

  const Case& test_;
  EditList& list_;
  const Geometry geometry_;
};

}  // namespace

void add_layer_edits(const Case& test, EditList& list) { LayerEdits(test, list).add_all(); }

}  // namespace quantcheck
