// Average and max pooling in 1 to 3 dimensions, as ONNX defines them.
//
// An output is the mean or the greatest of one channel's real values under a window. Padding never
// wins a maximum, and adds 0 to a mean. The divisor is the number of taps inside the image or, with
// `count_include_pad`, inside the padded image, unless `divisor_override` gives it. `ceil_mode`
// rounds the number of outputs up, so the last window may hang over even the padding, but a window
// that would start in the end padding is dropped.
#include <algorithm>
#include <map>
#include <utility>

#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kCeilMode;
using attributes::kCountIncludePad;
using attributes::kDivisorOverride;
using attributes::kKernelShape;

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

std::vector<const Attribute*> pool_attributes(Op op) {
  using namespace attributes;
  std::vector all{&kLayout,    &kKernelShape, &kStrides, &kDilations,
                  &kPadsBegin, &kPadsEnd,     &kCeilMode};
  if (op == Op::average_pool) all.insert(all.end(), {&kCountIncludePad, &kDivisorOverride});
  return all;
}

class Pool final : public Weightless {
 public:
  explicit Pool(Op op) : Weightless(op, {.has_windows = true}, pool_attributes(op)) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v);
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
                  "window {} of spatial axis {} holds only padding, so it has no {}", output, i,
                  averages() ? "mean" : "maximum");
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

  // A window reads only its own channel.
  double multiply_adds(const Case& test) const override {
    const Geometry g = geometry(test, test.input());
    return g.multiply_adds() / static_cast<double>(g.group_inputs);
  }

  // Both a sum and a maximum over a window can be taken one axis at a time.
  Reference reference(const Case& test, const Tensor& input) const override {
    const Geometry g = geometry(test, input);
    Reference result{.shape = output_shape(test, input), .scalings = {scaling_of(input)}};
    std::array<std::vector<Taps>, kMaxSpatialRank> taps;
    for (int i = 0; i < g.rank; ++i) {
      for (int64_t output = 0; output < result.shape[i + 1]; ++output)
        taps[i].push_back(taps_between(g.axes[i], output, 0, g.axes[i].size));
    }
    const auto pool_with = [&](const auto& join) {
      const auto line = [&](size_t axis, const double* source, double* target, int64_t inner) {
        for (const Taps& window : taps[axis]) {
          const double* pixel = source + window.first_position * inner;
          for (int64_t c = 0; c < inner; ++c) target[c] = pixel[c];
          for (int64_t tap = 1; tap < window.count; ++tap) {
            pixel += g.axes[axis].dilation * inner;
            for (int64_t c = 0; c < inner; ++c) target[c] = join(target[c], pixel[c]);
          }
          target += inner;
        }
      };
      return along_each_axis(centered(input), input.shape, result.shape, line);
    };
    result.sums = averages() ? pool_with(std::plus())
                             : pool_with([](double a, double b) { return a > b ? a : b; });
    if (averages()) add_divisors(test, input, result);
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    if (!averages()) return Operator::error_range(test, reference, index, precision);
    const Tensor& input = test.input();
    const Geometry g = geometry(test, input);
    const Shape place = coordinates_of(static_cast<int64_t>(index), reference.shape);
    Shape strides = row_major_strides(input.shape);
    Shape window(place.size(), 1);
    int64_t first = place.front() * strides.front() + place.back();
    for (int i = 0; i < g.rank; ++i) {
      const Taps taps = taps_between(g.axes[i], place[i + 1], 0, g.axes[i].size);
      first += taps.first_position * strides[i + 1];
      window[i + 1] = taps.count;
      strides[i + 1] *= g.axes[i].dilation;
    }
    return either_way(mean_error(test, reference, index, precision, {first, window, strides}));
  }

  // kernel.h promises that no accumulator leaves int32, and a pool may add its codes as they are.
  std::optional<std::string> find_breach(const Contract&, const Case& test,
                                         std::span<const Reference>) const override {
    if (!averages() || sum_fits_int32(test.input(), geometry(test, test.input()).taps()))
      return std::nullopt;
    return "the sum of a window's codes can leave int32";
  }

  bool should_keep_parameters() const override { return true; }

  void add_features(FeatureList& list) const override {
    Weightless::add_features(list);
    list.add("window_overhangs", Feature::Type::flag, overhangs);
  }

  std::vector<Trait> traits() const override {
    std::vector<Trait> all = Weightless::traits();
    if (averages())
      all.insert(all.end(),
                 {{"ceil-mode", "ceil_mode"}, {"count-include-pad", "count_include_pad"}});
    return all;
  }

 private:
  bool averages() const { return op_ == Op::average_pool; }

  // Gives each pair of a divisor and a number of pixels a scaling of its own.
  void add_divisors(const Case& test, const Tensor& input, Reference& result) const {
    const Geometry g = geometry(test, input);
    using Counts = std::pair<int64_t, int64_t>;  // These are the divisor and the pixels.
    std::vector<Counts> pixels{{1, 1}};
    for (int i = 0; i < g.rank; ++i) {
      const Axis& a = g.axes[i];
      std::vector<Counts> line;
      for (int64_t output = 0; output < result.shape[i + 1]; ++output) {
        const int64_t inside = taps_between(a, output, 0, a.size).count;
        const int64_t padded = taps_between(a, output, -a.pad_begin, a.size + a.pad_end).count;
        line.emplace_back(kCountIncludePad.get(test) != 0 ? padded : inside, inside);
      }
      for (const Counts& outer : std::exchange(pixels, {})) {
        for (const Counts& own : line)
          pixels.emplace_back(outer.first * own.first, outer.second * own.second);
      }
    }
    const int64_t override = kDivisorOverride.get(test);
    std::map<Counts, uint32_t> known;
    std::vector<uint32_t> indices(pixels.size());
    result.scalings.clear();
    for (size_t i = 0; i < pixels.size(); ++i) {
      if (i > 0 && pixels[i] == pixels[i - 1]) {
        indices[i] = indices[i - 1];
        continue;
      }
      const auto [entry, is_new] = known.try_emplace(pixels[i], result.scalings.size());
      indices[i] = entry->second;
      // A kernel may fill the padding that counts with the zero point, and add it up too.
      const auto [divisor, inside] = pixels[i];
      if (is_new)
        result.scalings.push_back(
            scaling_of_sum(input, std::max(divisor, inside), override > 0 ? override : divisor));
    }
    if (result.scalings.size() == 1) return;
    result.scaling_indices.resize(result.size());
    auto next = result.scaling_indices.begin();
    for (int64_t item = 0; item < g.batch; ++item) {
      for (const uint32_t index : indices) next = std::fill_n(next, g.group_inputs, index);
    }
  }
};

}  // namespace

const Operator& average_pool_operator() { return module_for<Pool, Op::average_pool>(); }
const Operator& max_pool_operator() { return module_for<Pool, Op::max_pool>(); }

}  // namespace quantcheck
