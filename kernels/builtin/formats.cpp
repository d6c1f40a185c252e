#include "kernels/builtin/formats.h"

#include <algorithm>

namespace quantcheck::kernels {
namespace {

void quantize_run(int32_t quantizer, const Quantizing& how, std::span<float> run,
                  Activations& all) {
  auto [low, high] = std::ranges::minmax(run);
  if (how.holds_zero) std::tie(low, high) = std::pair(std::min(low, 0.0F), std::max(high, 0.0F));
  const bool is_symmetric = quantizer != QC_TENSOR_ASYMMETRIC && quantizer != QC_TENSOR_7_BIT &&
                            quantizer != QC_ROW_ASYMMETRIC;
  const float top = is_symmetric || quantizer == QC_TENSOR_7_BIT ? 127 : 255;
  float step = (is_symmetric ? std::max(-low, high) : high - low) / top;
  if (step < how.least_step) step = 1;
  const float zero = is_symmetric ? 0 : std::clamp(std::rint(-low / step), 0.0F, top);
  const float inverse = 1 / step;
  for (float& value : run)
    value = std::clamp(how.round(value * inverse) + zero, is_symmetric ? -top : 0, top);
  all.steps.push_back(quantizer == QC_BLOCK_SYMMETRIC_F16 ? through_half(QC_F16, step) : step);
  all.zeros.push_back(zero);
}

Activations activations_of(const qc_problem& problem, const Layer& layer, const Quantizing& how) {
  const qc_tensor& input = *problem.inputs[0];
  const int64_t size = element_count(input);
  Activations all{std::vector<float>(size)};
  for (int64_t i = 0; i < size; ++i) all.codes[i] = static_cast<float>(qc_load(&input, i));
  if (layer.channels_first) all.codes = with_channels_last(input, all.codes);
  const int32_t quantizer = problem.quantizer;
  all.row = quantizer >= QC_ROW_SYMMETRIC ? layer.in_pixels() * layer.inputs()
                                          : std::max<int64_t>(size, 1);
  all.run = quantizer >= QC_BLOCK_SYMMETRIC ? problem.weights->block : all.row;
  if (quantizer == QC_NO_QUANTIZER) {
    all.steps = {scale_of(input)};
    all.zeros = {static_cast<float>(zero_point_of(input))};
    return all;
  }
  for (int64_t row = 0; row < size; row += all.row) {
    for (int64_t first = 0; first < all.row; first += all.run)
      quantize_run(quantizer, how,
                   std::span(all.codes).subspan(row + first, std::min(all.run, all.row - first)),
                   all);
  }
  return all;
}

// Terms holds the operands for one block of one output.
struct Terms {
  std::span<const float> codes;
  std::span<const int16_t> weights;
  float step, input_zero, scale, zero, offset;

  float real_product(size_t k, int32_t weight_type) const {
    float weight = (static_cast<float>(weights[k]) - zero) * scale;
    weight = weight_type == QC_F32
                 ? weight + offset
                 : through_half(weight_type, through_half(weight_type, weight) + offset);
    return (codes[k] - input_zero) * step * weight;
  }

  float by_block() const {
    float products = 0;
    float inputs = 0;
    for (size_t k = 0; k < codes.size(); ++k) {
      products += (codes[k] - input_zero) * (static_cast<float>(weights[k]) - zero);
      inputs += codes[k] - input_zero;
    }
    return products * (step * scale) + inputs * step * offset;
  }

  // The sums within a block are exact for codes, as in a kernel's integers.
  void add_apart(std::array<float, 4>& sums) const {
    double products = 0;
    double inputs = 0;
    double centered = 0;
    for (size_t k = 0; k < codes.size(); ++k) {
      products += double{codes[k]} * weights[k];
      inputs += codes[k];
      centered += weights[k] - double{zero};
    }
    // If the input has a zero point, the weights are centered as integers. Otherwise their zero
    // point gets a float sum of its own.
    const double weight_zeros = input_zero == 0 ? inputs * zero : 0;
    sums[0] += static_cast<float>(products - (inputs * zero - weight_zeros)) * scale * step;
    sums[1] -= static_cast<float>(weight_zeros) * scale * step;
    sums[2] -= (static_cast<float>(centered) * scale + static_cast<float>(codes.size()) * offset) *
               input_zero * step;
    sums[3] += static_cast<float>(inputs) * offset * step;
  }
};

// A Dot is the sum of products for one output.
struct Dot {
  const WideOperands& o;
  int64_t channel;
  std::span<const float> patch;
  size_t first_run;

  Terms terms(int64_t block) const {
    const int64_t start = block * o.block;
    const int64_t count = std::min(o.block, std::ssize(patch) - start);
    const size_t run = first_run + (o.problem.quantizer >= QC_BLOCK_SYMMETRIC ? block : 0);
    const int64_t index = channel * o.blocks + block;
    return {patch.subspan(start, count),
            std::span(o.weights).subspan(channel * patch.size() + start, count),
            o.input.steps[run],
            o.input.zeros[run],
            o.scale[index],
            static_cast<float>(o.zero[index]),
            o.offset[index]};
  }

  int64_t integer_sum() const {
    const Terms t = terms(0);
    int64_t sum = 0;
    for (size_t k = 0; k < t.codes.size(); ++k)
      sum += static_cast<int64_t>(t.codes[k] - t.input_zero) * (t.weights[k] - o.zero[channel]);
    return sum;
  }

  float float_sum(Order order) const {
    const int32_t input_type = o.problem.inputs[0]->dtype;
    const bool is_backward = order == Order::backward;
    const int32_t weight_type = is_backward && qc_is_float(input_type) ? input_type : QC_F32;
    std::array<float, 4> sums{};
    for (int64_t i = 0; i < o.blocks; ++i) {
      const Terms t = terms(is_backward ? o.blocks - 1 - i : i);
      if (order == Order::by_block) sums[0] += t.by_block();
      if (order == Order::apart) t.add_apart(sums);
      for (size_t k = 0; k < t.codes.size() && order <= Order::backward; ++k)
        sums[0] += t.real_product(is_backward ? t.codes.size() - 1 - k : k, weight_type);
    }
    return sums[0] + sums[3] + sums[1] + sums[2];
  }
};

}  // namespace

WideOperands::WideOperands(const qc_problem& given, const Quantizing& how)
    : problem(given),
      layer(given),
      block(given.weights->block > 0 ? given.weights->block : layer.depth()),
      blocks(qc_block_count(given.weights)),
      input(activations_of(given, layer, how)),
      weights(unpack(*given.weights, layer.channels_first)),
      bias(layer.outputs()) {
  const qc_tensor& w = *problem.weights;
  for (int64_t c = 0; c < layer.outputs(); ++c) {
    if (problem.bias != nullptr) bias[c] = qc_load(problem.bias, c);
    for (int64_t i = qc_qparam_index(&problem, c), end = i + blocks; i < end; ++i) {
      scale.push_back(w.scale[i]);
      zero.push_back(w.zero_point[i]);
      offset.push_back(w.offset != nullptr ? w.offset[i] : 0);
    }
  }
}

void WideOperands::run(Order order, const std::function<int64_t(int64_t)>& narrow,
                       const std::function<float(const FloatSum&)>& finish) const {
  const qc_tensor& output = *problem.output;
  const bool has_real_bias = problem.bias != nullptr && qc_is_float(problem.bias->dtype);
  const auto write_scaled = [&](int64_t offset_of_output, int64_t c, int64_t sum) {
    if (!has_real_bias) sum += static_cast<int64_t>(bias[c]);
    const auto accumulator = static_cast<double>(narrow ? narrow(sum) : sum);
    const double real = accumulator * input.steps[0] * scale[c] + (has_real_bias ? bias[c] : 0);
    if (output.dtype == QC_F32) return store(output, offset_of_output, real);
    const double steps = output.qparam_count == 0
                             ? accumulator
                             : std::rint(real / scale_of(output)) + zero_point_of(output);
    store(output, offset_of_output,
          std::clamp<double>(steps, problem.output_min, problem.output_max));
  };
  const bool sums_floats = qc_is_float(problem.inputs[0]->dtype) || problem.weights->block > 0 ||
                           problem.weights->offset != nullptr || output.dtype == QC_F16 ||
                           output.dtype == QC_BF16;
  const auto first_run = [&](int64_t row) {
    return input.run_at(row / layer.out_pixels() * layer.in_pixels() * layer.inputs());
  };
  const auto padding = [&](int64_t row) { return input.zeros[first_run(row)]; };
  for_each_patch(layer, input.codes, padding, [&](int64_t row, int64_t c, auto patch) {
    const Dot dot{*this, c, patch, first_run(row)};
    if (!sums_floats) return write_scaled(layer.output_offset(row, c), c, dot.integer_sum());
    const float real = dot.float_sum(order) + static_cast<float>(bias[c]);
    qc_store_real(&problem, layer.output_offset(row, c),
                  finish ? finish({real, c, patch, input.steps[dot.first_run]}) : real);
  });
}

Kernel formats_kernel(std::string name, Order order) {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);
  return {
      .name = std::move(name),
      .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
      .isa = "scalar",
      .select = [](const qc_problem& problem) { return problem.op == QC_CONCAT ? "" : "scalar"; },
      .prepare = unprepared([order](const qc_problem& p) { WideOperands(p).run(order); }),
      .formats = {.inputs = kFloats | bits(QC_U8, QC_S8, QC_S16),
                  .weights = bits(QC_U8, QC_S8, QC_U4, QC_S4, QC_U2, QC_S2),
                  .biases = kFloats | bits(QC_S32, QC_S64),
                  .outputs = kFloats | bits(QC_U8, QC_S8, QC_S16, QC_S32),
                  .scales = kFloats,
                  .quantizers = 2 * QC_BIT(QC_BLOCK_SYMMETRIC_F16) - 1,
                  .blocks = 1,
                  .offsets = 1}};
}

}  // namespace quantcheck::kernels
