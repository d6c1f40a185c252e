#include "models/reading.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/validate.h"

namespace quantcheck {
namespace {

void require_valid(Layer& layer) {
  Case& test = layer.test;
  if (const std::optional<Flaw> flaw = find_shape_flaw(test)) {
    const std::string text = fmt::format("{}: {}", flaw->field, flaw->message);
    if (flaw->message.find("limit") != std::string::npos) throw Unsupported(text);
    if (flaw->field.ends_with(".shape") || flaw->field == "groups") throw Misfit(text);
    throw Error(text);
  }
  for (const Tensor& input : test.inputs) {
    require<Misfit>(input.data.empty() || std::ssize(input.data) == element_count(input.shape),
                    "a constant input has another shape than its data");
  }
  test.form = form_of(test);
  if (!test.bias) return;
  require(std::ssize(test.bias->data) == test.output_channels(),
          "the bias has {} values for {} output channels", test.bias->data.size(),
          test.output_channels());
  for (const double value : test.bias->data)
    require(std::abs(value) <= std::numeric_limits<float>::max(), "the bias holds {}", value);
}

}  // namespace

Allowance::Allowance(size_t file_bytes)
    : left_(std::min<int64_t>((1 << 22) + 32 * static_cast<int64_t>(file_bytes), 1 << 30)) {}

void Allowance::spend(int64_t values) {
  require<Unsupported>(values <= left_, "the model unpacks to more values than the limit");
  left_ -= values;
}

std::string safe_text(std::string_view text, size_t longest) {
  std::string result(text.substr(0, longest));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return result;
}

bool is_in(Names names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

size_t axis_in(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require<Misfit>(axis >= -count && axis < count, "the axis is {}, of {} dimensions", axis, rank);
  return axis < 0 ? axis + count : axis;
}

void add_layers(ModelNode op, const Sizes& sizes, const std::function<std::vector<Layer>()>& read,
                QuantizedModel& model) {
  try {
    std::vector<Layer> layers = read();
    for (Layer& layer : layers) require_valid(layer);
    for (size_t i = 0; i < layers.size(); ++i) {
      ModelNode& part = model.operators.emplace_back(op);
      if (layers.size() > 1) part.name += fmt::format("[{}]", i);
      part.layer = std::move(layers[i]);
    }
    return;
  } catch (const Unsupported& limit) {
    if (!op.invalid) op.skipped = limit.what();
  } catch (const Misfit& misfit) {
    op.skipped = fmt::format("{}{}", misfit.what(), sizes.is_open ? "; try another --shape" : "");
    op.invalid = op.invalid || !sizes.is_open;
  } catch (const Error& flaw) {
    op.skipped = flaw.what();
    op.invalid = true;
  }
  model.operators.push_back(std::move(op));
}

std::optional<Quantization> find_quantization(ModelNode& op,
                                              const std::function<Quantization()>& read) {
  try {
    return read();
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const Error& flaw) {
    op.skipped = flaw.what();
    op.invalid = true;
    return std::nullopt;
  }
}

Shape input_shape(const std::string& name, const std::optional<Shape>& shape, Layer& layer) {
  Shape known = shape.value_or(Shape{kUnknown, kUnknown});
  if (!known.empty() && known[0] == kUnknown) {
    known[0] = 1;
    layer.assumptions.push_back(
        fmt::format("the first axis of {} cannot be worked out; 1 is used", safe_text(name)));
  }
  require<Unsupported>(is_known(known),
                       "the shape of its input cannot be worked out; give it as --shape '{}=...'",
                       safe_text(name));
  const bool has_batch = known.size() > 1;
  require<Unsupported>(
      is_concat(layer.test) || std::count(known.begin() + (has_batch ? 1 : 0), known.end(), 0) == 0,
      "its input is empty");
  return known;
}

void set_concat_shapes(std::vector<std::optional<Shape>> shapes, int64_t axis, Layer& layer) {
  Case& test = layer.test;
  require(!shapes.empty(), "it has no input");
  Shape common;
  for (const std::optional<Shape>& shape : shapes) {
    if (!shape) continue;
    if (common.empty()) common = *shape;
    require<Misfit>(shape->size() == common.size(), "its inputs differ in rank");
    for (size_t d = 0; d < common.size(); ++d) common[d] = std::max(common[d], (*shape)[d]);
  }
  if (!common.empty()) test.axis = static_cast<int64_t>(axis_in(axis, common.size()));
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::optional<Shape>& shape = shapes[i];
    for (int64_t d = 0; shape && d < std::ssize(*shape); ++d) {
      if ((*shape)[d] == kUnknown && d != test.axis) (*shape)[d] = common[d];
    }
    test.inputs[i].shape = input_shape(layer.inputs[i], shape, layer);
  }
  require<Unsupported>(std::ssize(common) <= kMaxRank && std::ssize(shapes) <= kMaxListLength,
                       "it joins {} tensors of {} dimensions", shapes.size(), common.size());
}

Shape rows_per_matrix(Shape input, const Shape& weights) {
  require<Misfit>(!input.empty(), "the input is a scalar");
  for (size_t back = 3; back <= std::min(input.size(), weights.size()); ++back) {
    int64_t& extent = input[input.size() - back];
    const int64_t matrices = weights[weights.size() - back];
    require<Misfit>(matrices == 1 || extent == 1 || extent == matrices,
                    "a batch of {} meets one of {} matrices", extent, matrices);
    if (matrices > 1) extent = 1;
  }
  if (std::ssize(input) <= kMaxRank) return input;
  return {element_count({input.begin(), input.end() - 1}), input.back()};
}

std::string number_format_of(std::string_view input, std::string_view weights, bool is_dynamic) {
  const auto bits = [](std::string_view type) -> std::string {
    if (type.starts_with("float8") || type.starts_with("float4"))
      return std::string(type.substr(0, 6));
    const size_t at = type.find("int");
    return at == std::string_view::npos ? "" : std::string(type.substr(at + 3));
  };
  const auto named = [](const std::string& width) {
    return width.starts_with("float") ? width : width + "-bit";
  };
  const std::string x = bits(input);
  const std::string w = bits(weights);
  // Tensors of 32-bit and 64-bit integers hold shapes and indices, and are not quantized.
  if ((x.empty() && w.empty()) || x == "32" || x == "64") return "float";
  if (x.empty() || is_dynamic)
    return (is_dynamic ? "dynamic " : "weight-only ") + named(w.empty() ? x : w);
  return w.empty() || w == x ? named(x) : fmt::format("{}x{}", x, w);
}

int64_t checked_count(const Shape& shape) {
  require<Unsupported>(std::ranges::all_of(shape, [](int64_t extent) { return extent > 0; }),
                       "a constant has the shape {}", to_string(shape));
  const int64_t count = element_count(shape);
  require<Unsupported>(count <= kMaxElements, "a constant has more than the limit of {} elements",
                       kMaxElements);
  return count;
}

Quantization checked_quantization(DType type, double scale, double zero_point) {
  require(scale <= std::numeric_limits<float>::max() && scale > 0 && static_cast<float>(scale) > 0,
          "the scale {} is not positive and finite", scale);
  require(zero_point >= lowest(type) && zero_point <= highest(type),
          "the zero point {} is outside the range of {}", zero_point, name_of(type));
  return {type, static_cast<float>(scale), static_cast<int32_t>(zero_point)};
}

void require_window(const Window& window) {
  for (const int64_t step : {window.stride, window.dilation})
    require(step >= 1, "a stride or dilation is {}", step);
  for (const int64_t pad : {window.pad_begin, window.pad_end, window.output_padding})
    require(pad >= 0, "a pad is {}", pad);
  require<Unsupported>(std::max({window.stride, window.dilation, window.pad_begin, window.pad_end,
                                 window.output_padding}) <= kMaxAttribute,
                       "a stride, dilation or pad is above the limit of {}", kMaxAttribute);
}

void pad_to_output(Window& window, int64_t size, int64_t kernel, int64_t output) {
  const int64_t full = (size - 1) * window.stride + (kernel - 1) * window.dilation + 1;
  const int64_t surplus = full - window.pad_begin - output;
  window.pad_end = std::max<int64_t>(surplus, 0);
  window.output_padding = std::max<int64_t>(-surplus, 0);
  require<Unsupported>(window.output_padding < std::max(window.stride, window.dilation),
                       "the output is a stride or more larger than the input can fill");
}

Tensor StoredWeights::arranged(const Shape& case_shape,
                               const std::function<int64_t(int64_t, int64_t, int64_t)>& at,
                               int64_t case_block) const {
  const size_t count = std::max(scale.size(), zero_point.size());
  const size_t each = count / matrices;
  const auto is_count = [&](size_t size) { return size == 1 || size == each || size == count; };
  require(each > 0 && is_count(scale.size()) && is_count(zero_point.size()),
          "the weights have {} scales and {} zero points", scale.size(), zero_point.size());
  require(block >= 0, "the block size is {}", block);
  require<Unsupported>(block <= kMaxElements, "the block size is above the limit of {}",
                       kMaxElements);
  const bool varies = count > 1 || block > 0;
  const int64_t extent = axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 0;
  const int64_t blocks = block > 0 ? (extent + block - 1) / block : 0;
  require(!varies || (extent > 0 && (block > 0 ? std::ssize(data) / extent * blocks : extent) ==
                                        static_cast<int64_t>(each)),
          "the weights {} have {} scales along axis {}{}", to_string(shape), count, axis,
          block > 0 ? fmt::format(", for blocks of {}", block) : "");
  const int64_t run = varies ? row_major_strides(shape)[axis] : std::ssize(data);
  const auto parameters = [&](int64_t index) {
    const size_t i =
        block > 0
            ? (index / run / extent * blocks + index / run % extent / block) * run + index % run
            : index / (data.size() / matrices) * each + index / run % each;
    return std::pair(scale[i % scale.size()], zero_point[i % zero_point.size()]);
  };

  Tensor weights{.dtype = dtype,
                 .shape = case_shape,
                 .scale = {},
                 .zero_point = {},
                 .block = case_block,
                 .scale_type = has_float_sums ? scale_type : DType::f32};
  const int64_t inputs = case_shape.back();
  const int64_t depth = element_count(case_shape) / case_shape.front();
  const int64_t shared = case_block > 0 ? case_block : depth;
  weights.data.reserve(element_count(case_shape));
  std::pair<float, int32_t> own;
  for (int64_t output = 0; output < case_shape.front(); ++output) {
    for (int64_t i = 0; i < depth; ++i) {
      const int64_t index = at(output, i / inputs, i % inputs);
      if (i % shared == 0 && (varies || output == 0)) {
        own = parameters(index);
        const float size = own.first == 0 ? 1 : std::abs(own.first);
        checked_quantization(dtype, has_float_sums ? size : own.first, own.second);
        weights.scale.push_back(own.first);
        weights.zero_point.push_back(own.second);
      }
      require<Unsupported>(!varies || case_block > 0 || parameters(index) == own,
                           "the weights' parameters vary within an output channel{}",
                           block > 0 ? ", and a case has blocks only along a matrix's depth" : "");
      weights.data.push_back(data[index]);
    }
  }
  return weights;
}

Tensor StoredWeights::matrix(int64_t index, bool outputs_first) const {
  const int64_t columns = shape.back();
  const int64_t rows = shape[shape.size() - 2];
  return arranged(
      outputs_first ? Shape{rows, columns} : Shape{columns, rows},
      [&](int64_t output, int64_t, int64_t k) {
        return index * rows * columns +
               (outputs_first ? output * columns + k : k * columns + output);
      },
      axis == std::ssize(shape) - (outputs_first ? 1 : 2) ? block : 0);
}

bool is_accumulator_unit(float bias_scale, double unit) {
  return std::abs(bias_scale - unit) <= unit * 0x1p-20 + std::numeric_limits<float>::denorm_min();
}

}  // namespace quantcheck
