// Average pooling in 1 to 3 dimensions, as ONNX's AveragePool defines it.
//
// An output is the mean of one channel's real values under a window. Padding has the real value 0.
// The divisor is the number of taps inside the image or, with `count_include_pad`, inside the
// padded image. `ceil_mode` rounds the number of outputs up, so the last window may hang over even
// the padding, but a window that would start in the end padding is dropped.
#include <algorithm>
#include <map>

#include "oracle/conditions/features.h"
#include "oracle/validator.h"

namespace quantcheck {
namespace {

constexpr Attribute kKernelShape{.key = "kernel_shape",
                                 .kind = Attribute::Kind::per_axis,
                                 .least = 1,
                                 .in_file = Attribute::InFile::required};
constexpr Attribute kCeilMode{.key = "ceil_mode", .most = 1};
constexpr Attribute kCountIncludePad{.key = "count_include_pad", .most = 1};

int64_t pooled_size(const Axis& axis, bool rounds_up) {
  const int64_t room = axis.size + axis.pad_begin + axis.pad_end - axis.kernel_span();
  const int64_t last = (room + (rounds_up ? axis.stride - 1 : 0)) / axis.stride;
  return rounds_up && last * axis.stride >= axis.size + axis.pad_begin ? last : last + 1;
}

// These are the taps of one window on one axis that lie in some range of positions.
struct Taps {
  int64_t first_position;
  int64_t count;
};

Taps taps_between(const Axis& axis, int64_t output, int64_t begin, int64_t end) {
  const int64_t start = output * axis.stride - axis.pad_begin;
  const auto taps_before = [&](int64_t position) {
    return std::clamp<int64_t>((position - start + axis.dilation - 1) / axis.dilation, 0,
                               axis.kernel);
  };
  return {start + taps_before(begin) * axis.dilation, taps_before(end) - taps_before(begin)};
}

// Says whether the last window on some axis reaches past the padded image.
bool overhangs(const Subject& s) {
  for (int i = 0; i < s.geometry.rank; ++i) {
    if (s.output_sizes[i] > s.geometry.output_size(i)) return true;
  }
  return false;
}

class AveragePool final : public Operator {
 public:
  AveragePool()
      : Operator({.has_windows = true}, {&attributes::kLayout, &kKernelShape, &attributes::kStrides,
                                         &attributes::kDilations, &attributes::kPadsBegin,
                                         &attributes::kPadsEnd, &kCeilMode, &kCountIncludePad}) {}

  void validate(const Case& test, Validator& v) const override {
    v.input("input", test.input(), is_8_bit(test.input().dtype));
    v.output("output", test.output, is_8_bit(test.output.dtype));
    if (!v.ok()) return;
    const Geometry g = geometry(test, test.input());
    v.size_limit("kernel_shape", "", {g.axes[0].kernel, g.axes[1].kernel, g.axes[2].kernel});
    v.windows_fit("input", g);
    if (v.ok()) v.size_limit("output", "", output_shape(test, test.input()));
    for (int i = 0; i < g.rank && v.ok(); ++i) {
      // Only a window that starts in the padding can miss the image.
      const Axis& axis = g.axes[i];
      const int64_t last = pooled_size(axis, kCeilMode.get(test) != 0) - 1;
      const auto has_pixels = [&](int64_t output) {
        v.require(taps_between(axis, output, 0, axis.size).count > 0, "kernel_shape", "",
                  "window {} of spatial axis {} holds only padding, so it has no mean", output, i);
      };
      for (int64_t output = 0; output <= std::min(last, axis.pad_begin / axis.stride); ++output)
        has_pixels(output);
      has_pixels(last);
    }
  }

  Geometry geometry(const Case& test, const Tensor& input) const override {
    Geometry g{.op = test.op,
               .rank = static_cast<int>(test.windows.size()),
               .batch = input.shape.front(),
               .group_inputs = input.shape.back(),
               .group_outputs = input.shape.back()};
    for (int i = 0; i < g.rank; ++i)
      g.axes[i] = {test.windows[i], input.shape[i + 1], kKernelShape.get(test, i)};
    return g;
  }

  Shape output_shape(const Case& test, const Tensor& input) const override {
    const Geometry g = geometry(test, input);
    Shape shape = input.shape;
    for (int i = 0; i < g.rank; ++i)
      shape[i + 1] = pooled_size(g.axes[i], kCeilMode.get(test) != 0);
    return shape;
  }

  // The sums are of codes less their zero point, and each divisor has a scaling of its own.
  Reference reference(const Case& test, const Tensor& input) const override {
    const Geometry g = geometry(test, input);
    const int64_t channels = g.group_inputs;
    const bool counts_padding = kCountIncludePad.get(test) != 0;
    Reference result{.shape = output_shape(test, input), .scalings = {scaling_for(input, 1)}};
    result.sums.resize(element_count(result.shape));
    std::map<int64_t, uint32_t> scaling_of_divisor{{1, 0}};
    for (int64_t row = 0; row * channels < std::ssize(result.sums); ++row) {
      std::array<Taps, kMaxSpatialRank> taps{{{0, 1}, {0, 1}, {0, 1}}};
      int64_t divisor = 1;
      int64_t item = row;
      for (int i = g.rank; i-- > 0; item /= result.shape[i + 1]) {
        const Axis& a = g.axes[i];
        const int64_t output = item % result.shape[i + 1];
        taps[i] = taps_between(a, output, 0, a.size);
        divisor *= counts_padding ? taps_between(a, output, -a.pad_begin, a.size + a.pad_end).count
                                  : taps[i].count;
      }
      add_window(g, input, taps, 0, item, &result.sums[row * channels]);
      const auto [entry, is_new] = scaling_of_divisor.try_emplace(divisor, result.scalings.size());
      if (is_new) result.scalings.push_back(scaling_for(input, divisor));
      result.scaling_indices.insert(result.scaling_indices.end(), channels, entry->second);
    }
    return result;
  }

  // kernel.h promises that no accumulator leaves int32, and a pool may add its codes as they are.
  std::optional<std::string> find_breach(const Contract&, const Case& test,
                                         std::span<const Reference>) const override {
    if (geometry(test, test.input()).taps() <= INT32_MAX / UINT8_MAX) return std::nullopt;
    return "the sum of a window's codes can leave int32";
  }

  void add_features(FeatureList& list) const override {
    for (const Attribute* flag : {&kCeilMode, &kCountIncludePad})
      list.add(std::string(flag->key), Feature::Type::flag,
               [flag](const Case& test) { return flag->get(test); });
    list.add("window_overhangs", Feature::Type::flag, overhangs);
  }

  std::vector<Trait> traits() const override {
    return {{"average-pool", "op == average_pool"},
            {"ceil-mode", "ceil_mode"},
            {"count-include-pad", "count_include_pad"}};
  }

 private:
  static Scaling scaling_for(const Tensor& input, int64_t divisor) {
    const auto count = static_cast<double>(divisor);
    return {.unit = input.scale[0] / count,
            .power_of_two = is_power_of_two(input.scale[0]) && is_power_of_two(count),
            .zero_points = count * input.zero_point[0]};
  }

  // Adds the pixels under the window, from `axis` on. `outer` is the index over the earlier axes.
  static void add_window(const Geometry& g, const Tensor& input, std::span<const Taps> taps,
                         int axis, int64_t outer, double* sums) {
    if (axis == g.rank) {
      const int32_t* codes = &input.data[outer * g.group_inputs];
      for (int64_t c = 0; c < g.group_inputs; ++c) sums[c] += codes[c] - input.zero_point[0];
      return;
    }
    for (int64_t tap = 0; tap < taps[axis].count; ++tap) {
      const int64_t position = taps[axis].first_position + tap * g.axes[axis].dilation;
      add_window(g, input, taps, axis + 1, outer * g.axes[axis].size + position, sums);
    }
  }
};

}  // namespace

const Operator& average_pool_operator() {
  static const AveragePool module;
  return module;
}

}  // namespace quantcheck
