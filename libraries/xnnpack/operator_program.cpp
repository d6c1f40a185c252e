// Turns a case of an operator without weights into calls of XNNPACK.
#include "libraries/xnnpack/operator_program.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/export/program.h"
#include "oracle/layout.h"
#include "oracle/operators/attributes.h"
#include "oracle/operators/walk.h"

namespace quantcheck {
namespace {

class XnnpackOperatorWriter {
 public:
  explicit XnnpackOperatorWriter(const Case& test)
      : test_(test),
        x_(test.input()),
        result_(output_shape(test)),
        is_signed_((test.op == Op::quantize ? test.output.dtype : x_.dtype) == DType::s8) {}

  XnnpackCalls write() {
    const DType code = is_signed_ ? DType::s8 : DType::u8;
    require(x_.dtype == (test_.op == Op::quantize ? DType::f32 : code) &&
                test_.output.dtype == (test_.op == Op::dequantize ? DType::f32 : code),
            "these types");
    require(!is_channels_first(test_), "channels first");
    const Output& y = test_.output;
    switch (test_.op) {
      case Op::add:
        return binary("add");
      case Op::sub:
        return binary("subtract");
      case Op::mul:
        return binary("multiply");
      case Op::average_pool:
        return average_pool();
      case Op::max_pool:
        return max_pool();
      case Op::mean:
        return mean();
      case Op::softmax:
        return softmax();
      case Op::sigmoid:
      case Op::tanh:
        return each_value(fmt::format("{}_nc_{}", name_of(test_.op), quantized()), parameters());
      case Op::leaky_relu:
        require(!is_signed_, "a signed leaky ReLU");
        return each_value("leaky_relu_nc_qu8",
                          float_literal(attributes::kAlpha.real(test_)) + ", " + parameters());
      case Op::relu:
        return each_value(
            "clamp_nc_" + unscaled(),
            fmt::format("{}, {}", std::max(y.lower_clamp(), y.zero_point), y.upper_clamp()));
      case Op::quantize:
        return each_value(
            "convert_nc_f32_" + quantized(),
            fmt::format("{}, {}, {}", float_literal(y.scale.value_or(1)), y.zero_point, clamp()));
      case Op::dequantize:
        return each_value(fmt::format("convert_nc_{}_f32", quantized()),
                          fmt::format("{}, {}", float_literal(x_.scale[0]), x_.zero_point[0]));
      case Op::resize:
        return resize();
      case Op::pad:
        return pad();
      default:
        require(test_.op == Op::rearrange, name_of(test_.op));
        return rearrange();
    }
  }

 private:
  static void require(bool holds, std::string_view what) {
    require_part(holds, "XNNPACK", "{}", what);
  }

  std::string quantized() const { return is_signed_ ? "qs8" : "qu8"; }

  void require_same_parameters() const {
    require(x_.scale[0] == test_.output.scale && x_.zero_point[0] == test_.output.zero_point,
            "an output with other parameters than the input");
  }

  // The operators with this suffix know nothing of scales.
  std::string unscaled() const {
    require_same_parameters();
    return is_signed_ ? "s8" : "u8";
  }

  std::string clamp() const {
    return fmt::format("{}, {}", test_.output.lower_clamp(), test_.output.upper_clamp());
  }

  std::string parameters() const {
    std::string text;
    for (const Tensor& input : test_.inputs)
      text +=
          fmt::format("/* input */ {}, {}, ", input.zero_point[0], float_literal(input.scale[0]));
    return text + fmt::format("/* output */ {}, {}, {}", test_.output.zero_point,
                              float_literal(test_.output.scale.value_or(1)), clamp());
  }

  static std::string channels(int64_t count) {
    return fmt::format("/* channels and strides */ {0}, {0}, {0}", count);
  }

  void declare_sizes(const char* name, const Shape& values) {
    declarations_ += fmt::format("const size_t {}[] = {};\n", name, integer_list(values));
  }

  XnnpackCalls calls(const std::string& name, const std::string& arguments,
                     const std::string& sizes, std::string_view flags = "0") const {
    return {fmt::format("{}xnn_operator_t op;\nrequire(xnn_create_{}(\n    {}, {}, &op));\n",
                        declarations_, name, arguments, flags),
            fmt::format("require(xnn_setup_{}(op, {}, {}, y, pool));\n"
                        "require(xnn_run_operator(op, pool));\n",
                        name, sizes, test_.inputs.size() == 2 ? "x0, x1" : "x")};
  }

  XnnpackCalls each_value(const std::string& name, const std::string& arguments) const {
    const int64_t row = std::max<int64_t>(result_.back(), 1);
    return calls(name, channels(row) + (arguments.empty() ? "" : ", ") + arguments,
                 std::to_string(element_count(result_) / row));
  }

  XnnpackCalls binary(const char* name) {
    const Shape& second = test_.inputs[1].shape;
    declare_sizes("shape0", x_.shape);
    declare_sizes("shape1", second);
    return calls(fmt::format("{}_nd_{}", name, quantized()), parameters(),
                 fmt::format("{}, shape0, {}, shape1", x_.shape.size(), second.size()));
  }

  // Averages the input's axes from `first` to `last`.
  XnnpackCalls global_pool(size_t first, size_t last) const {
    return calls("global_average_pooling_nwc_" + quantized(),
                 channels(extent_between(x_.shape, last + 1)) + ", " + parameters(),
                 fmt::format("{}, {}", extent_between(x_.shape, 0, first),
                             extent_between(x_.shape, first, last + 1)));
  }

  XnnpackCalls mean() const {
    const Shape& axes = attributes::kAxes.list(test_);
    require(axes.back() - axes.front() + 1 == std::ssize(axes), "a mean over separate axes");
    return global_pool(axes.front(), axes.back());
  }

  // A 1D image is one row. The library has no `ceil_mode`, so an extra window gets more padding.
  std::array<Axis, 2> image() const {
    const Geometry g = geometry_of(test_);
    require(g.rank <= 2, "a 3D image");
    std::array<Axis, 2> axes{};
    for (int i = 0; i < g.rank; ++i) {
      Axis& a = axes[i + 2 - g.rank] = g.axes[i];
      const int64_t end = (result_[i + 1] - 1) * a.stride + a.kernel_span() - a.pad_begin;
      a.pad_end = std::max(a.pad_end, end - a.size);
    }
    return axes;
  }

  std::string window() const {
    const auto [h, w] = image();
    return fmt::format("/* pads */ {}, {}, {}, {}, /* window */ {}, {}, /* strides */ {}, {}",
                       h.pad_begin, w.pad_end, h.pad_end, w.pad_begin, h.kernel, w.kernel, h.stride,
                       w.stride);
  }

  std::string image_sizes() const {
    const auto [h, w] = image();
    return fmt::format("{}, {}, {}", x_.shape[0], h.size, w.size);
  }

  XnnpackCalls max_pool() const {
    const auto [h, w] = image();
    return calls("max_pooling2d_nhwc_" + unscaled(),
                 fmt::format("{}, /* dilations */ {}, {},\n    {}, {}", window(), h.dilation,
                             w.dilation, channels(result_.back()), clamp()),
                 image_sizes());
  }

  XnnpackCalls average_pool() const {
    const Geometry g = geometry_of(test_);
    bool is_global = true;
    for (int i = 0; i < g.rank; ++i) {
      const Axis& a = g.axes[i];
      const bool is_padded = a.pad_begin + a.pad_end > 0;
      require(a.dilation == 1 && result_[i + 1] == g.output_size(i) &&
                  (!is_padded || attributes::kCountIncludePad.get(test_) != 0),
              "this window of an average pool");
      is_global = is_global && !is_padded && a.kernel == a.size;
    }
    if (is_signed_ || g.rank > 2 || g.taps() == 1) {
      require(is_global, "this window of an average pool");
      return global_pool(1, g.rank);
    }
    return calls("average_pooling2d_nhwc_qu8",
                 fmt::format("{},\n    {}, {}", window(), channels(result_.back()), parameters()),
                 image_sizes());
  }

  XnnpackCalls softmax() const {
    require(!is_signed_ && extent_between(x_.shape, test_.axis + 1) == 1, "this softmax");
    return calls(
        "softmax_nc_qu8",
        fmt::format("{}, {}, /* output */ {}, {}", channels(x_.shape[test_.axis]),
                    float_literal(x_.scale[0] * attributes::kBeta.real(test_)),
                    test_.output.zero_point, float_literal(test_.output.scale.value_or(1))),
        std::to_string(extent_between(x_.shape, 0, test_.axis)));
  }

  XnnpackCalls resize() const {
    require(interpolation_of(test_) == Interpolation::linear, "a nearest resize");
    constexpr std::array kFlags{"0", "XNN_FLAG_ALIGN_CORNERS", "XNN_FLAG_TENSORFLOW_LEGACY_MODE"};
    return calls("resize_bilinear2d_nhwc_" + unscaled(), channels(result_.back()),
                 fmt::format("{}, {}, {}", image_sizes(), result_.size() == 4 ? result_[1] : 1,
                             result_[result_.size() - 2]),
                 kFlags.at(static_cast<size_t>(coordinates_of(test_))));
  }

  XnnpackCalls pad() {
    require_same_parameters();
    const double steps = std::nearbyint(double{attributes::kPadValue.real(test_)} / x_.scale[0]);
    declarations_ += fmt::format(
        "const {} padding = {};\n", element_type_of(x_.dtype),
        std::clamp<double>(steps + x_.zero_point[0], lowest(x_.dtype), highest(x_.dtype)) + 0.0);
    declare_sizes("shape", x_.shape);
    declare_sizes("before", attributes::kPadBefore.list(test_));
    declare_sizes("after", attributes::kPadAfter.list(test_));
    return calls("constant_pad_nd_x8", "&padding",
                 fmt::format("{}, shape, before, after", x_.shape.size()));
  }

  // A channel shuffle swaps two runs of axes at the end of the shape.
  XnnpackCalls rearrange() const {
    require_same_parameters();
    if (movement_of(test_) == Movement::reshape) return each_value("copy_nc_x8", "");
    const Shape& order = attributes::kPermutation.list(test_);
    Shape swapped(order.size());
    std::iota(swapped.begin(), swapped.end(), 0);
    const auto moved = std::ranges::mismatch(swapped, order).in1;
    require(moved != swapped.end(), "this movement");
    const int64_t first = *moved;
    const int64_t middle = order[first];
    std::rotate(moved, swapped.begin() + middle, swapped.end());
    require(swapped == order, "this permutation");
    return calls("channel_shuffle_nc_x8",
                 fmt::format("/* groups */ {0}, {1}, /* strides */ {2}, {2}",
                             extent_between(x_.shape, first, middle),
                             extent_between(x_.shape, middle), extent_between(x_.shape, first)),
                 std::to_string(extent_between(x_.shape, 0, first)));
  }

  const Case& test_;
  const Tensor& x_;
  Shape result_;
  bool is_signed_;
  std::string declarations_;
};

}  // namespace

XnnpackCalls xnnpack_operator_calls(const Case& test) {
  return XnnpackOperatorWriter(test).write();
}

}  // namespace quantcheck
