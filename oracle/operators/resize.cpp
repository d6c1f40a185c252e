// resize gives an image of 1 to 3 dimensions the spatial extents `sizes`. On an axis that goes from
// `in` to `out` pixels, output i reads the input at this coordinate, clamped to the image:
//
//   half_pixel     (i + 0.5) * in / out - 0.5
//   align_corners  i * (in - 1) / (out - 1), or 0 if there is one output
//   asymmetric     i * in / out
//
// `linear` interpolates between the two pixels around the coordinate. `nearest` takes one of them,
// as `nearest_mode` says.
//
// A kernel's coordinates are slightly off. So its result may be any that the image gives near the
// exact coordinate, which for `nearest` includes the pixel across an edge.
#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kSizes;

class ResizedAxis {
 public:
  ResizedAxis(const Case& test, size_t axis)
      : in_(static_cast<double>(test.input().shape[axis + 1])),
        out_(static_cast<double>(kSizes.get(test, axis))),
        coordinates_(coordinates_of(test)),
        is_linear_(interpolation_of(test) == Interpolation::linear),
        mode_(nearest_mode_of(test)) {}

  // One division of exact integers gives an edge exactly, and any other coordinate far from one.
  double coordinate(int64_t output) const {
    const auto i = static_cast<double>(output);
    if (coordinates_ == Coordinates::asymmetric) return i * in_ / out_;
    if (coordinates_ == Coordinates::half_pixel) return ((2 * i + 1) * in_ - out_) / (2 * out_);
    return out_ == 1 ? 0 : i * (in_ - 1) / (out_ - 1);
  }

  // Returns the place in the image that a coordinate reads, which for `nearest` is a whole pixel.
  double place(double at) const {
    if (!is_linear_) {
      const double rounded[] = {std::floor(at), std::ceil(at), std::ceil(at - 0.5),
                                std::floor(at + 0.5)};
      at = rounded[static_cast<size_t>(mode_)];
    }
    return std::clamp(at, 0.0, in_ - 1);
  }

  // Lists the places at which a kernel's result for this output can be least or greatest.
  std::vector<double> places_near(int64_t output, const Precision& precision) const {
    const double step = coordinates_ == Coordinates::align_corners
                            ? (in_ - 1) / std::max(out_ - 1, 1.0)
                            : in_ / out_;
    // A step that is a power of two is exact in float32, whether a kernel multiplies or divides.
    double doubt = is_power_of_two(step) ? 0 : 0x1p-22 * in_;
    if (is_linear_) {
      doubt += last_place(precision.resize_weight_bits) / 2;
      // So is a step that fits the fixed-point format, with a bit to spare for the half pixel.
      const double last = last_place(precision.resize_step_bits);
      if (last > 0 && std::fmod(step, 2 * last) != 0)
        doubt += last / 2 * (static_cast<double>(output) + 1.5);
    }
    const double high = place(coordinate(output) + doubt);
    std::vector<double> places{place(coordinate(output) - doubt)};
    while (places.back() < high) places.push_back(std::min(std::floor(places.back()) + 1, high));
    return places;
  }

 private:
  double in_;
  double out_;
  Coordinates coordinates_;
  bool is_linear_;
  NearestMode mode_;
};

// Interpolates the centered codes at `places`, from `axis` on. `outer` indexes the earlier axes.
double interpolate(const Tensor& input, std::span<const double> places, size_t axis, int64_t outer,
                   int64_t channel) {
  if (axis == places.size())
    return input.data[outer * input.shape.back() + channel] - input.zero_point[0];
  const auto pixel = static_cast<int64_t>(places[axis]);
  const double weight = places[axis] - static_cast<double>(pixel);
  const auto at = [&](int64_t position) {
    return interpolate(input, places, axis + 1, outer * input.shape[axis + 1] + position, channel);
  };
  return weight == 0 ? at(pixel) : at(pixel) * (1 - weight) + at(pixel + 1) * weight;
}

class Resize final : public Weightless {
 public:
  explicit Resize(Op op)
      : Weightless(op, {.has_windows = true, .has_clamp = false},
                   {&attributes::kLayout, &kSizes, &attributes::kInterpolation,
                    &attributes::kCoordinates, &attributes::kNearestMode}) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v);
    v.require(
        interpolation_of(test) == Interpolation::nearest || nearest_mode_of(test) == NearestMode{},
        "nearest_mode", "", "a linear resize has none");
    if (v.ok()) v.size_limit("sizes", "", output_shape(test, test.input()));
  }

  Shape output_shape(const Case& test, const Tensor& input) const override {
    Shape shape = input.shape;
    for (size_t i = 0; i < test.windows.size(); ++i) shape[i + 1] = kSizes.get(test, i);
    return shape;
  }

  Geometry geometry(const Case& test, const Tensor& input) const override {
    Geometry g = Operator::geometry(test, input);
    g.rank = static_cast<int>(test.windows.size());
    for (int i = 0; i < g.rank; ++i) g.axes[i].size = input.shape[i + 1];
    return g;
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    Reference result{.shape = output_shape(test, input), .scalings = {scaling_of(input)}};
    result.scalings[0].power_of_two &= interpolation_of(test) == Interpolation::nearest;
    std::array<std::vector<double>, kMaxSpatialRank> places;
    for (size_t i = 0; i < test.windows.size(); ++i) {
      const ResizedAxis axis(test, i);
      for (int64_t output = 0; output < result.shape[i + 1]; ++output)
        places[i].push_back(axis.place(axis.coordinate(output)));
    }
    const auto line = [&](size_t axis, const double* source, double* target, int64_t inner) {
      for (const double place : places[axis]) {
        const auto pixel = static_cast<int64_t>(place);
        const double weight = place - static_cast<double>(pixel);
        const double* low = source + pixel * inner;
        const double* high = weight == 0 ? low : low + inner;
        for (int64_t c = 0; c < inner; ++c) target[c] = low[c] + (high[c] - low[c]) * weight;
        target += inner;
      }
    };
    result.sums = along_each_axis(centered(input), input.shape, result.shape, line);
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const Tensor& input = test.input();
    const Shape output = coordinates_of(static_cast<int64_t>(index), reference.shape);
    std::vector<std::vector<double>> near;
    Shape counts;
    for (size_t i = 0; i < test.windows.size(); ++i)
      counts.push_back(std::ssize(
          near.emplace_back(ResizedAxis(test, i).places_near(output[i + 1], precision))));
    Interval sums{reference.sums[index], reference.sums[index]};
    std::vector<double> places(near.size());
    for (int64_t choice = 0; choice < element_count(counts); ++choice) {
      const Shape chosen = coordinates_of(choice, counts);
      for (size_t i = 0; i < near.size(); ++i) places[i] = near[i][chosen[i]];
      sums.include(interpolate(input, places, 0, output.front(), output.back()));
    }
    const double ratio = multiplier_of(test, reference, index);
    double error = Operator::error_range(test, reference, index, precision).high;
    if (interpolation_of(test) == Interpolation::linear)
      error += float_error_of(test, (highest(input.dtype) - lowest(input.dtype)) * ratio);
    return {(sums.low - reference.sums[index]) * ratio - error,
            (sums.high - reference.sums[index]) * ratio + error};
  }

  bool should_keep_parameters() const override { return true; }

  void add_features(FeatureList& list) const override {
    Weightless::add_features(list);
    const auto add_any_axis = [&](std::string name, bool (*holds)(int64_t in, int64_t out)) {
      list.add(std::move(name), Feature::Type::flag, [=](const Subject& s) {
        for (int i = 0; i < s.geometry.rank; ++i) {
          if (holds(s.geometry.axes[i].size, s.output_sizes[i])) return true;
        }
        return false;
      });
    };
    add_any_axis("enlarges", [](int64_t in, int64_t out) { return out > in; });
    add_any_axis("shrinks", [](int64_t in, int64_t out) { return out < in; });
    add_any_axis("fractional_factor",
                 [](int64_t in, int64_t out) { return out % in != 0 && in % out != 0; });
  }
};

}  // namespace

const Operator& resize_operator() { return module_for<Resize, Op::resize>(); }

}  // namespace quantcheck
