// Runs XNNPACK's 8-bit operators without weights. Later versions replaced most of these functions
// with a few generic ones, so this file is empty for the current API.
#include "libraries/xnnpack/operators.h"

#include <cmath>
#include <map>
#include <numeric>

#include "libraries/xnnpack/operator.h"

#if !QUANTCHECK_XNNPACK_IS_CURRENT

namespace quantcheck::kernels::xnnpack {
namespace {

// A Choice is the operator that suits a problem. It has no path if the library has none.
struct Choice {
  std::string path;
  std::function<Run()> prepare;
};

// The library has each function once for signed codes and once for unsigned ones.
#define XNN_FOR_TYPE(name, signed_suffix, unsigned_suffix) \
  std::get<std::is_signed_v<T> ? 0 : 1>(                   \
      std::pair(XNN_FUNCTIONS(name##_##signed_suffix), XNN_FUNCTIONS(name##_##unsigned_suffix)))

// Converts to the pointer type that a `setup` function asks for.
struct Buffer {
  void* data;

  template <class T>
  operator T*() const {  // NOLINT: this converts.
    return static_cast<T*>(data);
  }
};

// A list of extents, which converts to the array that a `setup` function asks for.
struct Extents {
  std::vector<size_t> values;

  operator const size_t*() const { return values.data(); }  // NOLINT: this converts.
};

Extents extents_of(const qc_tensor& tensor) { return {{tensor.shape, tensor.shape + tensor.rank}}; }

int64_t extent_of_axes(const qc_tensor& tensor, int begin, int end) {
  return std::accumulate(tensor.shape + begin, tensor.shape + end, int64_t{1}, std::multiplies());
}

std::span<const int32_t> values_of(const qc_problem& p, const char* name) {
  const qc_attribute* list = qc_find_attribute(&p, name);
  if (list == nullptr) return {};
  return {list->values, static_cast<size_t>(list->count)};
}

// `sizes` are the arguments of `setup` before the buffers, and `arguments` those of `create` before
// the flags.
template <size_t kInputs = 1>
Choice choice_of(std::string path, auto functions, auto sizes, auto... arguments) {
  const auto prepare = [=]() -> Run {
    const auto op = std::make_shared<Operator>(functions.create, arguments...);
    return [=](const qc_problem& p) {
      set_pool_threads(p.threads);
      const Buffer x{p.inputs[0]->data};
      const Buffer y{p.output->data};
      const auto set_up = [&](const auto&... size) {
        if constexpr (kInputs == 2) {
          return functions.setup(op->handle(), size..., x, Buffer{p.inputs[1]->data}, y, kPool);
        } else {
          return functions.setup(op->handle(), size..., x, y, kPool);
        }
      };
      check(std::apply(set_up, sizes), "setup");
      op->run();
    };
  };
  return {std::move(path), prepare};
}

// An operator that maps each value sees the last axis as its channels.
Choice rowwise(std::string path, auto functions, const qc_problem& p, auto... arguments) {
  const int64_t channels = std::max<int64_t>(qc_columns(p.output), 1);
  return choice_of(std::move(path), functions, std::tuple(qc_elements(p.output) / channels),
                   channels, channels, channels, arguments...);
}

// Calls `function` with the arguments that most operators end in.
Choice with_parameters(const qc_problem& p, const auto& function) {
  return function(zero_point_of(*p.inputs[0]), scale_of(*p.inputs[0]), zero_point_of(*p.output),
                  scale_of(*p.output), p.output_min, p.output_max);
}

template <class T>
Choice choose_binary(const qc_problem& p) {
  const qc_tensor& a = *p.inputs[0];
  const qc_tensor& b = *p.inputs[1];
  // A microkernel whose name ends in c takes a constant, if one input repeats in the inner loop.
  std::string suffix;
  for (int back = 1; back <= p.output->rank; ++back) {
    const auto repeats = [&](const qc_tensor& t) {
      return back > t.rank || t.shape[t.rank - back] == 1;
    };
    if (repeats(*p.output)) continue;
    suffix = repeats(a) ? "c-reversed" : (repeats(b) ? "c" : "");
    break;
  }
  const auto as = [&](const char* microkernel, auto functions) {
    return choice_of<2>(microkernel + suffix, functions,
                        std::tuple(a.rank, extents_of(a), b.rank, extents_of(b)), zero_point_of(a),
                        scale_of(a), zero_point_of(b), scale_of(b), zero_point_of(*p.output),
                        scale_of(*p.output), p.output_min, p.output_max);
  };
  if (qc_is_op(&p, "add")) return as("vadd", XNN_FOR_TYPE(add_nd, qs8, qu8));
  if (qc_is_op(&p, "sub")) return as("vadd", XNN_FOR_TYPE(subtract_nd, qs8, qu8));
  return as("vmul", XNN_FOR_TYPE(multiply_nd, qs8, qu8));
}

std::string passes_of(const std::string& microkernel, int64_t count, int64_t first_pass) {
  return microkernel + (count <= first_pass ? "-unipass" : "-multipass");
}

// The global average pool takes the mean over the adjacent axes from `begin` to before `end`.
template <class T>
Choice choose_global_pool(const qc_problem& p, int begin, int end) {
  const qc_tensor& x = *p.inputs[0];
  const int64_t width = extent_of_axes(x, begin, end);
  const int64_t channels = extent_of_axes(x, end, x.rank);
  return with_parameters(p, [&](auto... parameters) {
    return choice_of(passes_of("gavgpool", width, 7),
                     XNN_FOR_TYPE(global_average_pooling_nwc, qs8, qu8),
                     std::tuple(extent_of_axes(x, 0, begin), width), channels, channels, channels,
                     parameters...);
  });
}

template <class T>
Choice choose_mean(const qc_problem& p) {
  const std::span<const int32_t> axes = values_of(p, "axes");
  return choose_global_pool<T>(p, axes.front(), axes.back() + 1);
}

// Returns spatial axis `back` from the end, or an axis of one pixel if the image lacks it. The end
// padding grows to hold a window that `ceil_mode` adds.
Extent image_axis(const qc_problem& p, int back) {
  const int i = p.output->rank - 2 - back;
  if (i < 0) return {};
  Extent a{.in = p.inputs[0]->shape[i + 1], .out = p.output->shape[i + 1]};
  if (qc_is_op(&p, "resize")) return a;
  a.kernel = qc_attribute_value(&p, "kernel_shape", i, 1);
  a.stride = p.strides[i];
  a.dilation = p.dilations[i];
  a.pad_begin = p.pads_begin[i];
  const int64_t reach = (a.out - 1) * a.stride + (a.kernel - 1) * a.dilation + 1;
  a.pad_end = std::max<int64_t>(p.pads_end[i], reach - a.pad_begin - a.in);
  return a;
}

template <class T>
Choice choose_max_pool(const qc_problem& p) {
  const Extent h = image_axis(p, 2);
  const Extent w = image_axis(p, 1);
  const int64_t channels = qc_columns(p.output);
  return choice_of(passes_of("maxpool", h.kernel * w.kernel, 9),
                   XNN_FOR_TYPE(max_pooling2d_nhwc, s8, u8),
                   std::tuple(p.output->shape[0], h.in, w.in), h.pad_begin, w.pad_end, h.pad_end,
                   w.pad_begin, h.kernel, w.kernel, h.stride, w.stride, h.dilation, w.dilation,
                   channels, channels, channels, p.output_min, p.output_max);
}

// Only unsigned codes have a pool with a moving window. The global pool serves the other cases
// whose window is the whole image.
template <class T>
Choice choose_average_pool(const qc_problem& p) {
  const int rank = p.output->rank - 2;
  const Extent h = image_axis(p, 2);
  const Extent w = image_axis(p, 1);
  const int64_t taps = h.kernel * w.kernel;
  if (std::is_signed_v<T> || rank > 2 || taps == 1) {
    for (int back = 1; back <= rank; ++back) {
      const Extent a = image_axis(p, back);
      if (a.kernel != a.in || a.pad_begin + a.pad_end > 0) return {};
    }
    return choose_global_pool<T>(p, 1, rank + 1);
  }
  const auto is_whole = [](const Extent& a) { return a.kernel == a.pad_begin + a.in + a.pad_end; };
  const int64_t channels = qc_columns(p.output);
  return with_parameters(p, [&](auto... parameters) {
    return choice_of(is_whole(h) && is_whole(w) ? passes_of("gavgpool", h.in * w.in, 7)
                                                : passes_of("avgpool", taps, 9),
                     XNN_FUNCTIONS(average_pooling2d_nhwc_qu8),
                     std::tuple(p.output->shape[0], h.in, w.in), h.pad_begin, w.pad_end, h.pad_end,
                     w.pad_begin, h.kernel, w.kernel, h.stride, w.stride, channels, channels,
                     channels, parameters...);
  });
}

Choice choose_softmax(const qc_problem& p) {
  const qc_tensor& x = *p.inputs[0];
  const int64_t channels = x.shape[p.axis];
  const float scale = scale_of(x) * qc_attribute_real(&p, "beta");
  if (!std::isnormal(scale)) return {};
  return choice_of("lut32norm", XNN_FUNCTIONS(softmax_nc_qu8),
                   std::tuple(extent_of_axes(x, 0, p.axis)), channels, channels, channels, scale,
                   zero_point_of(*p.output), scale_of(*p.output));
}

template <class T>
Choice choose_table(const qc_problem& p) {
  return with_parameters(p, [&](auto... parameters) {
    return qc_is_op(&p, "tanh")
               ? rowwise("lut", XNN_FOR_TYPE(tanh_nc, qs8, qu8), p, parameters...)
               : rowwise("lut", XNN_FOR_TYPE(sigmoid_nc, qs8, qu8), p, parameters...);
  });
}

// In mid-2022 this operator lost its clamp, and its table gave way to less exact arithmetic.
Choice choose_leaky_relu(const qc_problem& p) {
  const float alpha = qc_attribute_real(&p, "alpha");
  return with_parameters(p, [&](auto... parameters) -> Choice {
    if constexpr (std::invocable<decltype(&xnn_create_leaky_relu_nc_qu8), size_t, size_t, size_t,
                                 float, decltype(parameters)..., uint32_t, xnn_operator_t*>) {
      if (std::isnormal(alpha))
        return rowwise("lut", XNN_FUNCTIONS(leaky_relu_nc_qu8), p, alpha, parameters...);
    }
    return {};
  });
}

template <class T>
Choice choose_relu(const qc_problem& p) {
  const int32_t low = std::max(p.output_min, zero_point_of(*p.output));
  if (low >= p.output_max) return {};
  return rowwise("vclamp", XNN_FOR_TYPE(clamp_nc, s8, u8), p, low, p.output_max);
}

template <class T>
Choice choose_quantize(const qc_problem& p) {
  return rowwise("vcvt", XNN_FOR_TYPE(convert_nc_f32, qs8, qu8), p, scale_of(*p.output),
                 zero_point_of(*p.output), p.output_min, p.output_max);
}

template <class T>
Choice choose_dequantize(const qc_problem& p) {
  return rowwise("vcvt", XNN_FOR_TYPE(convert_nc, qs8_f32, qu8_f32), p, scale_of(*p.inputs[0]),
                 zero_point_of(*p.inputs[0]));
}

template <class T>
Choice choose_resize(const qc_problem& p) {
  const Extent h = image_axis(p, 2);
  const Extent w = image_axis(p, 1);
  uint32_t flags = 0;
  if (qc_attribute_is(&p, "coordinates", "align_corners")) flags = XNN_FLAG_ALIGN_CORNERS;
  if (qc_attribute_is(&p, "coordinates", "asymmetric")) flags = XNN_FLAG_TENSORFLOW_LEGACY_MODE;
  const auto functions = XNN_FOR_TYPE(resize_bilinear2d_nhwc, s8, u8);
  const auto create = [=](int64_t channels, uint32_t, xnn_operator_t* op) {
    return functions.create(channels, channels, channels, flags, op);
  };
  return choice_of("ibilinear", Functions(create, nullptr, functions.setup),
                   std::tuple(p.output->shape[0], h.in, w.in, h.out, w.out), qc_columns(p.output));
}

// The library takes the padding as a code, and refuses an empty input.
template <class T>
Choice choose_pad(const qc_problem& p) {
  const qc_tensor& x = *p.inputs[0];
  if (qc_elements(&x) == 0) return {};
  const double steps = std::rint(double{qc_attribute_real(&p, "pad_value")} / scale_of(x));
  const auto code =
      static_cast<T>(std::clamp<double>(steps + zero_point_of(x), p.output_min, p.output_max));
  const auto create = [](T value, uint32_t flags, xnn_operator_t* op) {
    return xnn_create_constant_pad_nd_x8(&value, flags, op);
  };
  const auto pads = [&](const char* name) {
    const std::span<const int32_t> list = values_of(p, name);
    return Extents{{list.begin(), list.end()}};
  };
  return choice_of("pad", Functions(create, nullptr, xnn_setup_constant_pad_nd_x8),
                   std::tuple(x.rank, extents_of(x), pads("pad_before"), pads("pad_after")), code);
}

// A channel shuffle transposes a matrix in each row. So it serves a permutation that keeps the
// leading axes and rotates the others.
Choice choose_rearrange(const qc_problem& p) {
  if (qc_attribute_is(&p, "movement", "reshape"))
    return rowwise("copy", XNN_FUNCTIONS(copy_nc_x8), p);
  const qc_tensor& x = *p.inputs[0];
  const std::span<const int32_t> order = values_of(p, "permutation");
  if (order.empty()) return {};
  int kept = 0;
  while (kept < x.rank && order[kept] == kept) ++kept;
  if (kept == x.rank) return {};
  for (int i = kept + 1; i < x.rank; ++i) {
    if (order[i] != (order[i - 1] + 1 == x.rank ? kept : order[i - 1] + 1)) return {};
  }
  const int64_t groups = extent_of_axes(x, kept, order[kept]);
  const int64_t group_channels = extent_of_axes(x, order[kept], x.rank);
  if (groups < 2) return {};
  return choice_of(groups > 4 ? "zip-xm" : "zip-x" + std::to_string(groups),
                   XNN_FUNCTIONS(channel_shuffle_nc_x8), std::tuple(extent_of_axes(x, 0, kept)),
                   groups, group_channels, groups * group_channels, groups * group_channels);
}

template <class T>
Choice choose_for(const qc_problem& p) {
  static const std::map<std::string_view, Choice (*)(const qc_problem&)> choosers{
      {"add", choose_binary<T>},
      {"sub", choose_binary<T>},
      {"mul", choose_binary<T>},
      {"average_pool", choose_average_pool<T>},
      {"max_pool", choose_max_pool<T>},
      {"mean", choose_mean<T>},
      {"softmax", choose_softmax},
      {"sigmoid", choose_table<T>},
      {"tanh", choose_table<T>},
      {"leaky_relu", choose_leaky_relu},
      {"relu", choose_relu<T>},
      {"quantize", choose_quantize<T>},
      {"dequantize", choose_dequantize<T>},
      {"resize", choose_resize<T>},
      {"pad", choose_pad<T>},
      {"rearrange", choose_rearrange}};
  const auto found = choosers.find(p.op_name);
  return found == choosers.end() ? Choice{} : found->second(p);
}

Choice choose(const qc_problem& p) {
  const int32_t type = qc_is_op(&p, "quantize") ? p.output->dtype : p.inputs[0]->dtype;
  if (p.output_min >= p.output_max) return {};
  return type == QC_S8 ? choose_for<int8_t>(p) : choose_for<uint8_t>(p);
}

}  // namespace

std::string select_operator(const qc_problem& p) { return choose(p).path; }

Run prepare_operator(const qc_problem& p) { return choose(p).prepare(); }

std::string operators_domain() {
  std::string domain = any_operator_of(
      "add sub mul average_pool max_pool mean softmax sigmoid tanh leaky_relu relu quantize "
      "dequantize resize pad rearrange");
  domain += " and (op == quantize or op == dequantize or input_type == output_type)";
  domain += limit_of("add sub", "min_scale_ratio * 1024 >= 1 and scale_ratio < 256");
  domain += limit_of("mul", "scale_ratio * 65536 >= 1 and scale_ratio < 256");
  domain +=
      limit_of("average_pool mean leaky_relu", "scale_ratio * 256 >= 1 and scale_ratio < 256");
  domain += limit_of("max_pool relu resize pad rearrange",
                     "not scales_differ and not zero_points_differ");
  domain += limit_of("average_pool max_pool resize", "layout == nhwc");
  domain += limit_of(
      "average_pool",
      "max_dilation == 1 and not window_overhangs and (count_include_pad or max_pad == 0)");
  domain += limit_of("max_pool", "rank <= 2 and taps > 1");
  domain += limit_of("mean", "adjacent_axes");
  domain += limit_of("softmax", "input_type == u8 and inner_size == 1");
  domain += limit_of("softmax sigmoid",
                     "output_scale * 256 == 1 and (output_type == u8 and output_zero_point == 0 or "
                     "output_zero_point == -128)");
  domain += limit_of("tanh",
                     "output_scale * 128 == 1 and (output_type == s8 and output_zero_point == 0 or "
                     "output_zero_point == 128)");
  domain += limit_of("leaky_relu", "input_type == u8 and alpha > 0 and alpha <= 1");
  domain += limit_of("resize", "rank <= 2 and interpolation == linear");
  return domain;
}

// The larger multiplier of an add has 21 bits. The softmax scales its exponentials to at most 2^23,
// and so that their sum fits 32 bits. The resize has weights with 11 fraction bits.
std::string operators_accuracy() {
  return "multiplier_bits = 21 if op == add or op == sub; exponential_bits = 23 if op == softmax; "
         "intermediate_bits = 32 if op == softmax; resize_weight_bits = 11";
}

}  // namespace quantcheck::kernels::xnnpack

#endif
