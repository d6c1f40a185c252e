// Runs the operators without weights on oneDNN 2 or 3.
//
// Only the reorder and the matmul take zero points. The other primitives work on the codes as they
// are, so a linear post-op turns their result into the output's codes, and another one clamps it.
#include "libraries/onednn/operators.h"

#include <omp.h>

#include <map>
#include <utility>

#include "kernels/layer.h"

namespace quantcheck::kernels::onednn {
namespace {

using dnnl::algorithm;
using dnnl::memory;

constexpr bool kIsVersion3 = DNNL_VERSION_MAJOR >= 3;
constexpr auto kForward = dnnl::prop_kind::forward_inference;

#if DNNL_VERSION_MAJOR >= 3
using Pooling = dnnl::pooling_forward;
using Softmax = dnnl::softmax_forward;
#else
using Pooling = dnnl::pooling_v2_forward;
using Softmax = dnnl::softmax_v2_forward;
#endif

memory::data_type element_type(int32_t dtype) {
  using enum memory::data_type;
  return std::array{u8, s8, s32, f32, undef, undef, f16, bf16}.at(dtype);
}

memory::dims dense_strides(const memory::dims& dims) {
  memory::dims strides(dims.size(), 1);
  for (size_t i = dims.size() - 1; i > 0; --i)
    strides[i - 1] = strides[i] * std::max<int64_t>(dims[i], 1);
  return strides;
}

// A View is a tensor as a primitive sees it. Its axes can be reordered without moving the data.
struct View {
  View(memory::dims extents, int32_t dtype)
      : dims(std::move(extents)), strides(dense_strides(dims)), type(element_type(dtype)) {}
  explicit View(const qc_tensor& tensor) : View(shape_of(tensor), tensor.dtype) {}

  // Moves the last axis to `place`.
  View with_last_axis_at(int place) const {
    View moved = *this;
    for (memory::dims* list : {&moved.dims, &moved.strides})
      std::rotate(list->begin() + place, list->end() - 1, list->end());
    return moved;
  }

  memory::desc desc() const { return {dims, type, strides}; }

  memory::dims dims;
  memory::dims strides;
  memory::data_type type;
};

// oneDNN broadcasts only between tensors of the same rank.
View view_at_rank(const qc_tensor& tensor, int rank) {
  memory::dims dims = shape_of(tensor);
  dims.insert(dims.begin(), rank - tensor.rank, 1);
  return {dims, tensor.dtype};
}

memory::desc image_of(const qc_problem& p, const qc_tensor& tensor) {
  return (p.layout == QC_NCHW ? View(tensor) : View(tensor).with_last_axis_at(1)).desc();
}

// A Step is one primitive, with its attributes and the arguments that do not change between calls.
class Step {
 public:
  explicit Step(dnnl::engine engine) : engine_(std::move(engine)) {}

  template <class T>
  void add_constant(int key, const memory::desc& layout, T value) {
    const memory constant(layout, engine_);
    *static_cast<T*>(constant.get_data_handle()) = value;
    arguments_[key] = constant;
  }

  // Version 3 has a scale for each tensor. Version 2 has one for the output, except in a binary.
  void scale(int tensor, float value) {
    if (value == 1) return;
#if DNNL_VERSION_MAJOR >= 3
    attributes_.set_scales_mask(tensor, 0);
    add_constant(DNNL_ARG_ATTR_SCALES | tensor, View({1}, QC_F32).desc(), value);
#else
    attributes_.set_scales(tensor, 0, {value});
#endif
  }

  void rescale(float source, float weights, float destination) {
#if DNNL_VERSION_MAJOR >= 3
    scale(DNNL_ARG_SRC, source);
    scale(DNNL_ARG_WEIGHTS, weights);
    scale(DNNL_ARG_DST, destination);
#else
    attributes_.set_output_scales(0, {static_cast<float>(double{source} * weights / destination)});
#endif
  }

  void zero_point(int tensor, int32_t value) {
    if (value == 0) return;
#if DNNL_VERSION_MAJOR >= 3
    attributes_.set_zero_points_mask(tensor, 0);
#else
    attributes_.set_zero_points(tensor, 0, {DNNL_RUNTIME_S32_VAL});
#endif
    add_constant(DNNL_ARG_ATTR_ZERO_POINTS | tensor, View({1}, QC_S32).desc(), value);
  }

  void then(algorithm function, double alpha = 0, double beta = 0) {
#if DNNL_VERSION_MAJOR >= 3
    post_ops_.append_eltwise(function, static_cast<float>(alpha), static_cast<float>(beta));
#else
    post_ops_.append_eltwise(1, function, static_cast<float>(alpha), static_cast<float>(beta));
#endif
    attributes_.set_post_ops(post_ops_);
  }

  // Gives the output's codes for a result r that stands for (r - zero) * ratio steps.
  void then_requantize(const qc_problem& p, double ratio, double zero) {
    const double shift = zero_point_of(*p.output) - zero * ratio;
    if (ratio != 1 || shift != 0) then(algorithm::eltwise_linear, ratio, shift);
    if (has_lower_clamp(p) || has_upper_clamp(p))
      then(algorithm::eltwise_clip, p.output_min, p.output_max);
  }

  template <class Primitive, class... Arguments>
  void describe(const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    chosen_ = typename Primitive::primitive_desc(engine_, arguments..., attributes_);
#else
    chosen_ = typename Primitive::primitive_desc(typename Primitive::desc(arguments...),
                                                 attributes_, engine_);
#endif
  }

  void describe_reorder(const memory::desc& from, const memory::desc& to) {
    chosen_ = dnnl::reorder::primitive_desc(engine_, from, engine_, to, attributes_);
  }

  std::string path() const { return chosen_.impl_info_str(); }
  void create() { primitive_ = dnnl::primitive(chosen_.get()); }

  // The primitive's source and destination, and a second input under `second_key` if it has one.
  struct Operands {
    memory::desc source;
    memory::desc destination;
    int second_key = 0;
    memory::desc second;
    int64_t source_offset = 0;  // This counts bytes.
  } operands;

  void run(void* source, void* second, void* destination) {
    arguments_[DNNL_ARG_SRC] =
        memory(operands.source, engine_, static_cast<char*>(source) + operands.source_offset);
    arguments_[DNNL_ARG_DST] = memory(operands.destination, engine_, destination);
    if (operands.second_key != 0)
      arguments_[operands.second_key] = memory(operands.second, engine_, second);
    dnnl::stream stream(engine_);
    primitive_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  dnnl::engine engine_;
  dnnl::primitive_attr attributes_;
  dnnl::post_ops post_ops_;
  std::unordered_map<int, memory> arguments_;
  dnnl::primitive_desc_base chosen_;
  dnnl::primitive primitive_;
};

double ratio_of(const qc_problem& p, int input = 0) {
  return double{scale_of(*p.inputs[input])} / scale_of(*p.output);
}

void plan_binary(const qc_problem& p, Step& step) {
  const qc_tensor& a = *p.inputs[0];
  const qc_tensor& b = *p.inputs[1];
  const bool multiplies = qc_is_op(&p, "mul");
  const bool subtracts = qc_is_op(&p, "sub");
  const auto first = static_cast<float>(ratio_of(p));
  const float second = multiplies ? scale_of(b) : static_cast<float>(ratio_of(p, 1));
  step.scale(DNNL_ARG_SRC_0, first);
  step.scale(DNNL_ARG_SRC_1, second);
  step.then_requantize(
      p, 1,
      double{first} * zero_point_of(a) + double{second} * zero_point_of(b) * (subtracts ? -1 : 1));
  const int rank = p.output->rank;
  step.operands = {view_at_rank(a, rank).desc(), View(*p.output).desc(), DNNL_ARG_SRC_1,
                   view_at_rank(b, rank).desc()};
  const algorithm sum = subtracts ? algorithm::binary_sub : algorithm::binary_add;
  step.describe<dnnl::binary>(multiplies ? algorithm::binary_mul : sum, step.operands.source,
                              step.operands.second, step.operands.destination);
}

void plan_pool(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  memory::dims strides, kernel, holes, pads_begin, pads_end;
  for (int i = 0; i < x.rank - 2; ++i) {
    const int axis = i + (p.layout == QC_NCHW ? 2 : 1);
    strides.push_back(p.strides[i]);
    kernel.push_back(qc_attribute_value(&p, "kernel_shape", i, 1));
    holes.push_back(p.dilations[i] - 1);
    pads_begin.push_back(p.pads_begin[i]);
    // The end padding grows to hold a window that `ceil_mode` adds.
    const int64_t reach =
        (p.output->shape[axis] - 1) * strides[i] + (kernel[i] - 1) * p.dilations[i] + 1;
    pads_end.push_back(std::max<int64_t>(p.pads_end[i], reach - pads_begin[i] - x.shape[axis]));
  }
  const algorithm average = qc_attribute_value(&p, "count_include_pad", 0, 0) != 0
                                ? algorithm::pooling_avg_include_padding
                                : algorithm::pooling_avg_exclude_padding;
  step.then_requantize(p, ratio_of(p), zero_point_of(x));
  step.operands = {image_of(p, x), image_of(p, *p.output)};
  step.describe<Pooling>(kForward, qc_is_op(&p, "max_pool") ? algorithm::pooling_max : average,
                         step.operands.source, step.operands.destination, strides, kernel, holes,
                         pads_begin, pads_end);
}

void plan_reduction(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  const qc_attribute& axes = *qc_find_attribute(&p, "axes");
  memory::dims kept = shape_of(x);
  double count = 1;
  for (const int32_t axis : std::span(axes.values, axes.count))
    count *= static_cast<double>(std::exchange(kept[axis], 1));
  const bool sums = qc_is_op(&p, "sum");
  step.then_requantize(p, ratio_of(p), zero_point_of(x) * (sums ? count : 1));
  step.operands = {View(x).desc(), View(kept, p.output->dtype).desc()};
  step.describe<dnnl::reduction>(sums ? algorithm::reduction_sum : algorithm::reduction_mean,
                                 step.operands.source, step.operands.destination, 0.0F, 0.0F);
}

float exponent_step(const qc_problem& p) {
  return scale_of(*p.inputs[0]) * qc_attribute_real(&p, "beta");
}

// The softmax takes codes as its exponents, so a reorder must first apply any other scale.
bool needs_float_input(const qc_problem& p) {
  return qc_is_op(&p, "softmax") && exponent_step(p) != 1;
}

void plan_exponents(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  step.rescale(exponent_step(p), 1, 1);
  step.zero_point(DNNL_ARG_SRC, zero_point_of(x));
  step.operands = {View(x).desc(), View(shape_of(x), QC_F32).desc()};
  step.describe_reorder(step.operands.source, step.operands.destination);
}

// The post-ops of a softmax come before the output's scale.
void plan_softmax(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  step.rescale(1, 1, scale_of(*p.output));
  if (const double zero = zero_point_of(*p.output); zero != 0)
    step.then(algorithm::eltwise_linear, 1, zero * scale_of(*p.output));
  step.operands = {View(shape_of(x), needs_float_input(p) ? QC_F32 : x.dtype).desc(),
                   View(*p.output).desc()};
  step.describe<Softmax>(kForward, algorithm::softmax_accurate, step.operands.source,
                         step.operands.destination, p.axis);
}

// On integers, the eltwise primitive has only a ReLU that keeps the parameters. Any other
// activation is a post-op of a binary primitive that subtracts the zero point.
void plan_activation(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  const float alpha = qc_attribute_real(&p, "alpha");
  const bool is_relu = qc_is_op(&p, "relu") || qc_is_op(&p, "leaky_relu");
  const memory::desc source = View(x).desc();
  step.operands = {source, View(*p.output).desc()};
  if (is_relu && x.dtype == p.output->dtype && ratio_of(p) == 1 && zero_point_of(x) == 0 &&
      zero_point_of(*p.output) == 0 && !has_lower_clamp(p) && !has_upper_clamp(p)) {
#if DNNL_VERSION_MAJOR >= 3
    step.describe<dnnl::eltwise_forward>(kForward, algorithm::eltwise_relu, source, source, alpha);
#else
    step.describe<dnnl::eltwise_forward>(kForward, algorithm::eltwise_relu, source, alpha);
#endif
    return;
  }
  const memory::desc zero = View(memory::dims(x.rank, 1), x.dtype).desc();
  step.add_constant(DNNL_ARG_SRC_1, zero, static_cast<uint8_t>(zero_point_of(x)));
  // Some cases take the input's scale as a post-op, to test a chain with two of the same kind.
  if (qc_is_op(&p, "leaky_relu") && zero_point_of(x) != 0) {
    step.then(algorithm::eltwise_linear, scale_of(x));
  } else {
    for (const int input : {DNNL_ARG_SRC_0, DNNL_ARG_SRC_1}) step.scale(input, scale_of(x));
  }
  if (is_relu) step.then(algorithm::eltwise_relu, alpha);
  if (qc_is_op(&p, "sigmoid")) step.then(algorithm::eltwise_logistic);
  if (qc_is_op(&p, "tanh")) step.then(algorithm::eltwise_tanh);
  if (qc_is_op(&p, "hard_swish")) step.then(algorithm::eltwise_hardswish, 1.0 / 6, 0.5);
  if (qc_is_op(&p, "gelu")) {
    step.then(qc_attribute_is(&p, "approximate", "tanh") ? algorithm::eltwise_gelu_tanh
                                                         : algorithm::eltwise_gelu_erf);
  }
  step.then_requantize(p, 1.0 / scale_of(*p.output), 0);
  step.describe<dnnl::binary>(algorithm::binary_sub, source, zero, step.operands.destination);
}

// A reorder converts the values, and reads its source through any strides.
void plan_reorder(const qc_problem& p, Step& step) {
  const qc_tensor& x = *p.inputs[0];
  const memory::dims strides = View(x).strides;
  View source(shape_of(*p.output), x.dtype);
  int64_t offset = 0;
  for (int i = 0; i < p.output->rank; ++i) {
    if (qc_attribute_is(&p, "movement", "transpose"))
      source.strides[i] = strides[qc_attribute_value(&p, "permutation", i, 0)];
    if (!qc_attribute_is(&p, "movement", "slice")) continue;
    const int32_t distance = qc_attribute_value(&p, "steps", i, 1);
    if (distance < 1) throw Unsupported("a stride must be positive");
    source.strides[i] = strides[i] * distance;
    offset += strides[i] * qc_attribute_value(&p, "starts", i, 0);
  }
  step.rescale(scale_of(x), 1, scale_of(*p.output));
  step.zero_point(DNNL_ARG_SRC, zero_point_of(x));
  step.zero_point(DNNL_ARG_DST, zero_point_of(*p.output));
  step.operands = {
      .source = source.desc(), .destination = View(*p.output).desc(), .source_offset = offset};
  step.describe_reorder(step.operands.source, step.operands.destination);
}

void plan_matmul(const qc_problem& p, Step& step) {
  const qc_tensor& a = *p.inputs[0];
  const qc_tensor& b = *p.inputs[1];
  const int rank = p.output->rank;
  const auto matrices = [&](const qc_tensor& tensor, const char* transposes) {
    const View view = view_at_rank(tensor, rank);
    const bool turns = qc_attribute_value(&p, transposes, 0, 0) != 0;
    return (turns ? view.with_last_axis_at(rank - 2) : view).desc();
  };
  step.rescale(scale_of(a), scale_of(b), scale_of(*p.output));
  step.zero_point(DNNL_ARG_SRC, zero_point_of(a));
  step.zero_point(DNNL_ARG_WEIGHTS, zero_point_of(b));
  step.zero_point(DNNL_ARG_DST, zero_point_of(*p.output));
  step.operands = {matrices(a, "transpose_a"), View(*p.output).desc(), DNNL_ARG_WEIGHTS,
                   matrices(b, "transpose_b")};
  step.describe<dnnl::matmul>(step.operands.source, step.operands.second,
                              step.operands.destination);
}

void plan_resize(const qc_problem& p, Step& step) {
  const bool is_linear = qc_attribute_is(&p, "interpolation", "linear");
  step.then_requantize(p, ratio_of(p), zero_point_of(*p.inputs[0]));
  step.operands = {image_of(p, *p.inputs[0]), image_of(p, *p.output)};
  step.describe<dnnl::resampling_forward>(
      kForward, is_linear ? algorithm::resampling_linear : algorithm::resampling_nearest,
      step.operands.source, step.operands.destination);
}

using Planner = void (*)(const qc_problem&, Step&);

const std::map<std::string_view, Planner>& planners() {
  static const std::map<std::string_view, Planner> all{{"add", plan_binary},
                                                       {"sub", plan_binary},
                                                       {"mul", plan_binary},
                                                       {"average_pool", plan_pool},
                                                       {"max_pool", plan_pool},
                                                       {"mean", plan_reduction},
                                                       {"sum", plan_reduction},
                                                       {"softmax", plan_softmax},
                                                       {"sigmoid", plan_activation},
                                                       {"tanh", plan_activation},
                                                       {"hard_swish", plan_activation},
                                                       {"leaky_relu", plan_activation},
                                                       {"gelu", plan_activation},
                                                       {"relu", plan_activation},
                                                       {"quantize", plan_reorder},
                                                       {"dequantize", plan_reorder},
                                                       {"requantize", plan_reorder},
                                                       {"rearrange", plan_reorder},
                                                       {"batch_matmul", plan_matmul},
                                                       {"resize", plan_resize}};
  return all;
}

// Returns the problem's one or two steps, or none if the library has no implementation.
std::vector<Step> plan(const dnnl::engine& engine, const qc_problem& p) {
  omp_set_num_threads(p.threads);
  std::vector<Step> steps;
  try {
    if (needs_float_input(p)) plan_exponents(p, steps.emplace_back(engine));
    planners().at(p.op_name)(p, steps.emplace_back(engine));
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
    return {};
  } catch (const Unsupported&) {
    return {};
  }
  return steps;
}

Run prepare_steps(std::vector<Step> steps) {
  if (steps.empty()) throw Unsupported("the library has no implementation");
  for (Step& step : steps) step.create();
  return [steps = std::move(steps)](const qc_problem& p) mutable {
    omp_set_num_threads(p.threads);
    void* source = p.inputs[0]->data;
    std::vector<float> floats;
    if (steps.size() > 1) {
      floats.resize(element_count(*p.inputs[0]));
      steps.front().run(source, nullptr, floats.data());
      source = floats.data();
    }
    steps.back().run(source, p.inputs[p.input_count - 1]->data, p.output->data);
  };
}

std::string operators_domain() {
  std::string names;
  for (const auto& [name, planner] : planners())
    names.append(names.empty() ? "" : " ").append(name);
  std::string domain = any_operator_of(names);
  // No post-op can take the zero points out of a product, or out of padding that counts as code 0.
  domain += limit_of("mul", "input_zero_point == 0 and second_zero_point == 0");
  domain += limit_of(
      "average_pool",
      "not count_include_pad or not window_overhangs and (max_pad == 0 or input_zero_point == 0)");
  domain += limit_of("resize",
                     "coordinates == half_pixel and (interpolation == linear or nearest_mode == "
                     "round_prefer_ceil)");
  domain += limit_of("rearrange", "movement != gather");
  // The guide to version 2 rules this out.
  if (!kIsVersion3) domain += limit_of("average_pool max_pool", "input_type == output_type");
  return domain;
}

}  // namespace

Kernel operators_kernel(const Level& level) {
  constexpr uint32_t kTypes = bits(QC_U8, QC_S8, QC_F32, QC_F16, QC_BF16);
  Kernel kernel = kernel_at(level, std::string("operators-") + level.name);
  kernel.domain = operators_domain();
  kernel.formats = {.inputs = kTypes, .outputs = kTypes};
  kernel.select = [=](const qc_problem& p) {
    const std::vector<Step> steps = plan(engine_at(level.isa), p);
    return steps.empty() ? "" : steps.back().path();
  };
  kernel.prepare = [=](const qc_problem& p) {
    return prepare_steps(plan(engine_at(level.isa), p));
  };
  return kernel;
}

}  // namespace quantcheck::kernels::onednn
