#include "kernels/builtin/operators.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace quantcheck::kernels {
namespace {

template <class Function>
Reals combined(const qc_problem& p) {
  const Reals a = dequantized(*p.inputs[0]);
  const Reals b = dequantized(*p.inputs[1]);
  Reals y(element_count(*p.output));
  for (int64_t i = 0; i < std::ssize(y); ++i)
    y[i] = Function()(a[qc_broadcast_index(p.inputs[0], p.output, 0, i)],
                      b[qc_broadcast_index(p.inputs[1], p.output, 0, i)]);
  return y;
}

Reals reduced(const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  qc_tensor kept = input;
  const qc_attribute& axes = *qc_find_attribute(&p, "axes");
  for (const int32_t axis : std::span(axes.values, axes.count)) kept.shape[axis] = 1;
  const Reals x = dequantized(input);
  Reals y(element_count(kept));
  for (int64_t i = 0; i < std::ssize(x); ++i) y[qc_broadcast_index(&kept, &input, 0, i)] += x[i];
  if (y.empty() || !qc_is_op(&p, "mean")) return y;
  const size_t count = x.size() / y.size();
  for (float& value : y) value /= static_cast<float>(count);
  return y;
}

Reals softmax(const qc_problem& p) {
  const float beta = qc_attribute_real(&p, "beta");
  const int64_t step = p.inputs[0]->strides[p.axis];
  const int64_t span = p.inputs[0]->shape[p.axis] * step;
  Reals y = dequantized(*p.inputs[0]);
  for (int64_t slab = 0; slab < std::ssize(y); slab += span) {
    for (int64_t first = slab; first < slab + step; ++first) {
      float greatest = y[first];
      for (int64_t i = first; i < slab + span; i += step) greatest = std::max(greatest, y[i]);
      float total = 0;
      for (int64_t i = first; i < slab + span; i += step)
        total += y[i] = std::exp(beta * (y[i] - greatest));
      for (int64_t i = first; i < slab + span; i += step) y[i] /= total;
    }
  }
  return y;
}

template <class Function>
Reals mapped(const qc_problem& p, const Function& function) {
  Reals y = dequantized(*p.inputs[0]);
  std::ranges::transform(y, y.begin(), function);
  return y;
}

Reals gelu(const qc_problem& p) {
  if (!qc_attribute_is(&p, "approximate", "tanh"))
    return mapped(p,
                  [](float x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); });
  return mapped(p, [](float x) {
    return x / 2 * (1 + std::tanh(0.79788456F * x * (1 + 0.044715F * x * x)));
  });
}

Reals matrix_products(const qc_problem& p) {
  const qc_tensor& left = *p.inputs[0];
  const qc_tensor& right = *p.inputs[1];
  const bool turns_left = qc_attribute_value(&p, "transpose_a", 0, 0) != 0;
  const bool turns_right = qc_attribute_value(&p, "transpose_b", 0, 0) != 0;
  const int64_t rows = p.output->shape[p.output->rank - 2];
  const int64_t columns = qc_columns(p.output);
  const int64_t depth = left.shape[left.rank - (turns_left ? 2 : 1)];
  const Reals a = dequantized(left);
  const Reals b = dequantized(right);
  Reals y(element_count(*p.output));
  for (int64_t line = 0; line < qc_rows(p.output); ++line) {
    const int64_t row = line % rows;
    const float* x = &a[qc_broadcast_index(&left, p.output, 2, line / rows) * rows * depth];
    const float* w = &b[qc_broadcast_index(&right, p.output, 2, line / rows) * depth * columns];
    for (int64_t k = 0; k < depth; ++k) {
      const float factor = x[turns_left ? k * rows + row : row * depth + k];
      for (int64_t c = 0; c < columns; ++c)
        y[line * columns + c] += factor * w[turns_right ? c * depth + k : k * columns + c];
    }
  }
  return y;
}

Reals converted(const qc_problem& p) { return dequantized(*p.inputs[0]); }

}  // namespace

Reals dequantized(const qc_tensor& tensor) {
  const float scale = scale_of(tensor);
  const int32_t zero = zero_point_of(tensor);
  Reals values(element_count(tensor));
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = static_cast<float>(qc_load(&tensor, i) - zero) * scale;
  return values;
}

Reals results_of(const qc_problem& problem) {
  using P = const qc_problem&;
  static const std::map<std::string_view, Reals (*)(P)> functions{
      {"add", combined<std::plus<>>},
      {"sub", combined<std::minus<>>},
      {"mul", combined<std::multiplies<>>},
      {"average_pool", pooled},
      {"max_pool", pooled},
      {"mean", reduced},
      {"sum", reduced},
      {"softmax", softmax},
      {"sigmoid", [](P p) { return mapped(p, [](float x) { return 1 / (1 + std::exp(-x)); }); }},
      {"tanh", [](P p) { return mapped(p, [](float x) { return std::tanh(x); }); }},
      {"hard_swish",
       [](P p) {
         return mapped(p, [](float x) { return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F); });
       }},
      {"leaky_relu",
       [](P p) {
         return mapped(p, [alpha = qc_attribute_real(&p, "alpha")](float x) {
           return x < 0 ? alpha * x : x;
         });
       }},
      {"gelu", gelu},
      {"relu", [](P p) { return mapped(p, [](float x) { return std::max(x, 0.0F); }); }},
      {"quantize", converted},
      {"dequantize", converted},
      {"requantize", converted},
      {"batch_matmul", matrix_products},
      {"resize", resized},
      {"pad", padded},
      {"rearrange", rearranged}};
  return functions.at(problem.op_name)(problem);
}

void write_results(const qc_problem& p, const Reals& results) {
  const float scale = scale_of(*p.output);
  const int32_t zero = zero_point_of(*p.output);
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    if (qc_is_float(p.output->dtype)) {
      qc_store_real(&p, i, results[i]);
    } else {
      store(*p.output, i,
            std::clamp<double>(double{std::rint(results[i] / scale)} + zero, p.output_min,
                               p.output_max));
    }
  }
}

Kernel operator_kernel(std::string name, std::string_view operators, Run run) {
  constexpr uint32_t kTypes = bits(QC_U8, QC_S8, QC_S16);
  const uint32_t floats =
      operators.find("quantize") == std::string::npos ? 0 : bits(QC_F32, QC_F16, QC_BF16);
  const bool averages = operators.starts_with("average_pool");
  return {.name = std::move(name),
          .isa = "scalar",
          .domain = any_operator_of(operators) + (averages ? " and divisor_override >= 0" : ""),
          .select = [](const qc_problem&) { return "scalar"; },
          .prepare = unprepared(std::move(run)),
          .formats = {.inputs = kTypes | floats, .outputs = kTypes | floats}};
}

}  // namespace quantcheck::kernels
