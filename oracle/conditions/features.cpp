#include "oracle/conditions/features.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using Type = Feature::Type;

constexpr std::string_view kBiases[] = {"none", "s32", "f32", "s64", "f16", "bf16"};
constexpr std::string_view kClamps[] = {"none", "relu", "range"};

int64_t output_pixels(const Subject& s) {
  return s.output_sizes[0] * s.output_sizes[1] * s.output_sizes[2];
}

class Table : public FeatureList {
 public:
  Table() {
    kinds();
    parameters();
    dimensions();
    windows();
    earlier_calls();
    inputs();
    for (const Op op : all_operators()) {
      owner = op;
      operator_of(op).add_features(*this);
    }
    owner.reset();
    each_axis();
    data();
  }

 private:
  template <class Read>
  void add_text(std::string name, Names choices, Read read) {
    add(std::move(name), Type::text, read, choices);
  }

  void add_open_text(std::string name, Type type, const std::string* (*read)(const Subject&)) {
    features.push_back({.name = std::move(name), .type = type, .open_text = read});
  }

  template <class Read>
  void add_data(std::string name, Read read) {
    add(std::move(name), Type::data, [read](const Subject& s) {
      return s.reference == nullptr ? NAN : static_cast<double>(read(s.test, *s.reference));
    });
  }

  // Adds a feature whose value is the largest `read(axis, output size)` over the spatial axes.
  template <class Read>
  void add_largest(std::string name, Type type, Read read) {
    add(std::move(name), type, [read](const Subject& s) {
      int64_t largest = 0;
      for (int i = 0; i < std::max(s.geometry.rank, 1); ++i)
        largest = std::max<int64_t>(largest, read(s.geometry.axes[i], s.output_sizes[i]));
      return largest;
    });
  }

  template <auto tensor_of>
  void add_zero_points(std::string name) {
    add(std::move(name), Type::number, [](const Case& t) {
      return std::ranges::max(tensor_of(t).zero_point, {},
                              [](int32_t zero) { return std::abs(int64_t{zero}); });
    });
    features.back().varies = [](const Case& t) {
      const std::vector<int32_t>& zeros = tensor_of(t).zero_point;
      return std::ranges::count(zeros, zeros.front()) != std::ssize(zeros);
    };
  }

  void kinds() {
    add_open_text("kernel", Type::identity, [](const Subject& s) { return &s.kernel.name; });
    add_open_text("version", Type::identity, [](const Subject& s) { return &s.kernel.version; });
    add_open_text("isa", Type::identity, [](const Subject& s) { return &s.kernel.isa; });
    add_text("op", names_of(Op{}), &Case::op);
    add_open_text("path", Type::text, [](const Subject& s) { return s.path ? &*s.path : nullptr; });
    add_text("layout", names_of(Layout{}), &Case::layout);
    add_text("input_type", names_of(DType{}), [](const Case& t) { return t.input().dtype; });
    add_text("weight_type", names_of(DType{}), [](const Case& t) { return t.weights.dtype; });
    add_text("output_type", names_of(DType{}), [](const Case& t) { return t.output.dtype; });
    add_text("bias", kBiases, [](const Case& t) {
      return t.bias ? std::ranges::find(kBiases, name_of(t.bias->dtype)) - kBiases : 0;
    });
    add_text("granularity", names_of(Granularity{}), &Case::granularity);
    add_text("clamp", kClamps, [](const Case& t) {
      const Output& o = t.output;
      if (o.upper_clamp() != highest(o.dtype)) return 2;
      if (o.lower_clamp() == lowest(o.dtype)) return 0;
      return o.lower_clamp() == o.zero_point ? 1 : 2;
    });
    add_text("padding", names_of(Form::Padding{}),
             [](const Case& t) { return form_of(t).padding; });
    add_text("activation", names_of(Form::Activation{}),
             [](const Case& t) { return form_of(t).activation; });
    add_text("quantizer", names_of(Quantizer{}), &Case::quantizer);
    add_text("scale_type", names_of(DType{}), [](const Case& t) { return t.weights.scale_type; });
    add_text("encoding", names_of(Encoding{}), [](const Case& t) { return t.weights.encoding; });
    add_text("input_scales", names_of(InputScales{}), &Case::input_scales);
    add_text("sums", names_of(Sums{}), &Case::sums);
    add("weight_bits", Type::number, [](const Case& t) { return bits_of(t.weights.dtype); });
    add("offsets", Type::flag, [](const Case& t) { return !t.weights.offset.empty(); });
    add("block", Type::number, [](const Case& t) { return t.weights.block; });
    add("blocks", Type::extent, [](const Case& t) { return t.weights.blocks_per_row(); });
    add("short_block", Type::flag, [](const Case& t) {
      return t.weights.block > 0 && t.weights.shape.back() % t.weights.block != 0;
    });
    add("input_block", Type::number,
        [](const Case& t) { return t.input_scales() == InputScales::row ? 0 : input_block(t); });
    const auto any_scale = [&](std::string name, bool (*holds)(float)) {
      add(std::move(name), Type::flag,
          [=](const Case& t) { return std::ranges::any_of(t.weights.scale, holds); });
    };
    any_scale("negative_scales", [](float scale) { return scale < 0; });
    any_scale("zero_scales", [](float scale) { return scale == 0; });
    add("threads", Type::number, &Case::threads);
  }

  void parameters() {
    add_zero_points<[](const Case& t) -> const Tensor& { return t.input(); }>("input_zero_point");
    add_zero_points<[](const Case& t) -> const Tensor& { return t.weights; }>("weight_zero_point");
    // A layer's output is fitted to its data. Any other output is drawn along with the shapes.
    add("output_zero_point", Type::data, [](const Subject& s) -> double {
      return s.reference == nullptr && s.test.has_weights() ? NAN : s.test.output.zero_point;
    });
    const auto ends = [&](std::string_view name, const Tensor& (*tensor_of)(const Case&)) {
      add(fmt::format("min_{}_zero_point", name), Type::number,
          [=](const Case& t) { return std::ranges::min(tensor_of(t).zero_point); });
      add(fmt::format("max_{}_zero_point", name), Type::number,
          [=](const Case& t) { return std::ranges::max(tensor_of(t).zero_point); });
    };
    ends("input", [](const Case& t) -> const Tensor& { return t.input(); });
    ends("weight", [](const Case& t) -> const Tensor& { return t.weights; });
  }

  void dimensions() {
    add("rank", Type::number, [](const Subject& s) {
      const Operator::Operands& operands = operator_of(s.test).operands;
      return operands.has_weights || operands.has_windows ? s.geometry.rank
                                                          : std::ssize(s.test.input().shape);
    });
    add("batch", Type::extent, &Geometry::batch);
    add("groups", Type::extent, &Geometry::groups);
    add("group_inputs", Type::extent, &Geometry::group_inputs);
    add("group_outputs", Type::extent, &Geometry::group_outputs);
    add("depthwise", Type::flag,
        [](const Geometry& g) { return g.groups > 1 && g.group_inputs == 1; });
    add("input_channels", Type::extent, &Geometry::input_channels);
    add("output_channels", Type::extent, &Geometry::output_channels);
    add("depth", Type::extent, &Geometry::depth);
    add("rows", Type::extent, [](const Subject& s) { return s.geometry.batch * output_pixels(s); });
    add("taps", Type::number, &Geometry::taps);
    add("input_pixels", Type::extent, &Geometry::input_pixels);
    add("output_pixels", Type::extent, output_pixels);
    const auto bytes = [&](std::string name, auto shape, auto type, size_t last_axes = kMaxRank) {
      add(std::move(name), Type::bytes, [=](const Case& t) {
        const Shape whole = shape(t);
        const Shape part(whole.end() - std::min(last_axes, whole.size()), whole.end());
        return element_count(part) * size_of(type(t));
      });
    };
    const auto input = [](const Case& t) { return t.input().shape; };
    const auto input_type = [](const Case& t) { return t.input().dtype; };
    const auto output_type = [](const Case& t) { return t.output.dtype; };
    bytes("input_bytes", input, input_type);
    const auto output = [](const Case& t) { return output_shape(t); };
    bytes("output_bytes", output, output_type);
    bytes(
        "weight_bytes", [](const Case& t) { return t.weights.shape; },
        [](const Case& t) { return t.weights.dtype; });
    bytes("input_row_bytes", input, input_type, 2);
    bytes("output_row_bytes", output, output_type, 2);
    add("input_gap", Type::number, [](const Case& t) { return t.gaps.input; });
    add("output_gap", Type::number, [](const Case& t) { return t.gaps.output; });
  }

  void windows() {
    const auto pad = [](const Axis& a) { return std::max(a.pad_begin, a.pad_end); };
    add_largest("max_kernel", Type::number, [](const Axis& a, int64_t) { return a.kernel; });
    add_largest("max_stride", Type::number, [](const Axis& a, int64_t) { return a.stride; });
    add_largest("max_dilation", Type::number, [](const Axis& a, int64_t) { return a.dilation; });
    add_largest("max_pad", Type::number, [=](const Axis& a, int64_t) { return pad(a); });
    add_largest("max_output_padding", Type::number,
                [](const Axis& a, int64_t) { return a.output_padding; });
    add_largest("uneven_pads", Type::flag,
                [](const Axis& a, int64_t) { return a.pad_begin != a.pad_end; });
    add_largest("pad_covers_kernel", Type::flag,
                [=](const Axis& a, int64_t) { return pad(a) >= a.kernel_span(); });
    add_largest("pad_over_input", Type::flag,
                [=](const Axis& a, int64_t) { return pad(a) > a.size; });
    add_largest("pad_over_output", Type::flag,
                [=](const Axis& a, int64_t out) { return pad(a) > out; });
    add_largest("kernel_over_input", Type::flag,
                [](const Axis& a, int64_t) { return a.kernel_span() > a.size; });
    add_largest("stride_over_kernel", Type::flag,
                [](const Axis& a, int64_t) { return a.stride > a.kernel_span(); });
    add_largest("stride_over_output", Type::flag,
                [](const Axis& a, int64_t out) { return a.stride > out; });
    // A stride can end the last window before the padding that follows the image.
    add("reads_padding", Type::flag, [](const Subject& s) {
      for (int i = 0; i < s.geometry.rank && !s.geometry.is_transposed(); ++i) {
        const Axis& a = s.geometry.axes[i];
        const int64_t reach = (s.output_sizes[i] - 1) * a.stride + a.kernel_span();
        if (a.pad_begin > 0 || (a.pad_end > 0 && reach > a.size)) return true;
      }
      return false;
    });
    add("same_or_valid_padding", Type::flag, [](const Geometry& g) {
      return has_padding(g, Form::Padding::same_upper) || has_padding(g, Form::Padding::valid);
    });
  }

  void earlier_calls() {
    add("earlier_calls", Type::number, [](const Case& t) { return t.earlier_calls.size(); });
    const auto changes = [&](std::string_view what, auto read) {
      add(fmt::format("changes_{}", what), Type::flag, [read](const Case& t) {
        return std::ranges::any_of(t.earlier_calls, [&](const Call& call) {
          return read(call.input, call.output) != read(t.input(), t.output);
        });
      });
    };
    changes("shape", [](const Tensor& input, const Output&) { return input.shape; });
    changes("batch", [](const Tensor& input, const Output&) { return input.shape.front(); });
    changes("input_scale", [](const Tensor& input, const Output&) { return input.scale[0]; });
    changes("input_zero_point",
            [](const Tensor& input, const Output&) { return input.zero_point[0]; });
    changes("output_scale", [](const Tensor&, const Output& output) { return output.scale; });
    changes("output_zero_point",
            [](const Tensor&, const Output& output) { return output.zero_point; });
  }

  void inputs() {
    add("inputs", Type::number, [](const Case& t) { return t.inputs.size(); });
    add("axis", Type::number, &Case::axis);
    add("contiguous", Type::flag,
        [](const Case& t) { return std::ranges::all_of(t.inputs, is_contiguous); });
    const auto any_input = [&](std::string name, auto differs) {
      add(std::move(name), Type::flag, [differs](const Case& t) {
        return !t.has_weights() && std::ranges::any_of(t.inputs, [&](const Tensor& input) {
          return differs(input, t.output);
        });
      });
    };
    any_input("scales_differ",
              [](const Tensor& i, const Output& o) { return i.scale[0] != o.scale; });
    any_input("zero_points_differ",
              [](const Tensor& i, const Output& o) { return i.zero_point[0] != o.zero_point; });
  }

  void each_axis() {
    for (int from_end = 1; from_end <= kMaxSpatialRank; ++from_end) {
      const char letter = "?whd"[from_end];
      const auto add_part = [&](std::string_view name, Type type, int64_t Axis::* part) {
        add(fmt::format("{}_{}", name, letter), type, [=](const Geometry& g) {
          return (g.rank < from_end ? Axis{} : g.axes[g.rank - from_end]).*part;
        });
      };
      add_part("in", Type::extent, &Axis::size);
      add(fmt::format("out_{}", letter), Type::extent, [=](const Subject& s) {
        return s.geometry.rank < from_end ? 1 : s.output_sizes[s.geometry.rank - from_end];
      });
      add_part("kernel", Type::number, &Axis::kernel);
      add_part("stride", Type::number, &Axis::stride);
      add_part("dilation", Type::number, &Axis::dilation);
      add_part("pad_begin", Type::number, &Axis::pad_begin);
      add_part("pad_end", Type::number, &Axis::pad_end);
      add_part("output_padding", Type::number, &Axis::output_padding);
    }
  }

  void data() {
    const auto largest = [&](std::string name, auto read) {
      add_data(std::move(name), [read](const Case& t, const Reference& whole) {
        // Each of these features peaks at the least or the greatest sum of some scaling.
        const Reference r = extremes_of(whole);
        double most = 0;
        for (size_t i = 0; i < r.size(); ++i) most = std::max(most, read(t.output, r, i));
        return most;
      });
    };
    largest("max_accumulator", [](const Output&, const Reference& r, size_t i) {
      const Scaling& s = r.scaling(i);
      const double bias = s.integer_bias + s.real_bias / s.unit;
      return std::max({std::abs(r.sums[i]), std::abs(bias), std::abs(r.sums[i] + bias)});
    });
    largest("max_scaled", [](const Output& o, const Reference& r, size_t i) {
      return std::abs(r.in_steps(i, o));
    });
    largest("multiplier", [](const Output& o, const Reference& r, size_t i) {
      return r.scaling(i).unit / r.step(i, o);
    });
    add_data("ties", [](const Case& t, const Reference& r) {
      const Output& o = t.output;
      int64_t ties = 0;
      for (size_t i = 0; i < r.size() && o.scale; ++i) {
        const double code = r.in_steps(i, o) + o.zero_point;
        ties += code - std::floor(code) == 0.5 && code > o.lower_clamp() && code < o.upper_clamp()
                    ? 1
                    : 0;
      }
      return ties;
    });
    const auto ends = [&](std::string_view name, auto tensors) {
      for (const int sign : {-1, 1}) {
        add_data(fmt::format("{}_{}", sign < 0 ? "min" : "max", name),
                 [=](const Case& t, const Reference&) {
                   std::optional<double> most;
                   for (const Tensor& tensor : tensors(t)) {
                     for (size_t i = 0; i < tensor.data.size(); ++i)
                       most = std::max(most.value_or(-HUGE_VAL), sign * tensor.value(i));
                   }
                   // Every float32 is below 2^128, so that stands for infinity.
                   return sign * std::clamp(most.value_or(0), -0x1p128, 0x1p128) + 0.0;
                 });
      }
    };
    ends("input", [](const Case& t) { return std::span(t.inputs); });
    ends("weight", [](const Case& t) { return std::span(&t.weights, 1); });
    add_data("min_input_step", [](const Case& t, const Reference&) {
      double least = 1;
      if (t.quantizer == Quantizer::none) return least;
      for (const QuantizerRun& run : quantizer_runs(t, t.input()))
        least = run.step > 0 ? std::min(least, run.step) : least;
      return least;
    });
  }
};

const KernelIdentity kNoKernel;

}  // namespace

void FeatureList::add_feature(Feature feature) {
  if (!owner) return features.push_back(std::move(feature));
  std::shared_ptr<Readers>& readers = readers_[feature.name];
  if (!readers) {
    readers = std::make_shared<Readers>(all_operators().size());
    features.push_back(feature);
    features.back().number = [readers](const Subject& s) {
      const auto& read = (*readers)[static_cast<size_t>(s.test.op)];
      return read ? read(s) : 0;
    };
  }
  (*readers)[static_cast<size_t>(*owner)] = std::move(feature.number);
  std::ranges::find(features, feature.name, &Feature::name)->owners.push_back(*owner);
}

Subject::Subject(const KernelIdentity& identity, const Case& call,
                 std::optional<std::string> path_name, const Reference* result)
    : kernel(identity),
      test(call),
      path(std::move(path_name)),
      reference(result),
      geometry(geometry_of(call)) {
  if (geometry.rank > 0)
    std::copy_n(output_shape(call).begin() + 1, geometry.rank, output_sizes.begin());
}

Subject::Subject(const Case& call, const Geometry& sizes)
    : kernel(kNoKernel), test(call), geometry(sizes) {
  for (int i = 0; i < sizes.rank; ++i) output_sizes[i] = sizes.output_size(i);
}

FeatureValue Feature::read(const Subject& subject) const {
  if (open_text != nullptr) {
    const std::string* text = open_text(subject);
    return text != nullptr ? FeatureValue(*text) : FeatureValue();
  }
  const double value = number(subject);
  if (std::isnan(value)) return {};
  return choices.empty() ? FeatureValue(value) : std::string(choices[static_cast<size_t>(value)]);
}

std::span<const Feature> all_features() {
  static const Table table;
  return table.features;
}

const Feature* find_feature(std::string_view name) {
  const auto features = all_features();
  const auto found = std::ranges::find(features, lower_case(name), &Feature::name);
  return found == features.end() ? nullptr : &*found;
}

std::string to_string(const FeatureValue& value) {
  if (const double* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  const std::string* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "unknown";
}

}  // namespace quantcheck
