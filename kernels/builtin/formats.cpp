#include "kernels/builtin/formats.h"

#include <quantcheck/encodings.h>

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
  const float reach = quantizer >= QC_TENSOR_CLIPPED ? top + 1 : top;
  float step = (is_symmetric ? std::max(-low, high) : high - low) / reach;
  if (step < how.least_step) step = 1;
  const float zero = is_symmetric ? 0 : std::clamp(std::rint(-low / step), 0.0F, top);
  const float inverse = 1 / step;
  for (size_t i = 0; i < run.size(); ++i) {
    const float code = how.round(run[i] * inverse) + zero;
    const bool wraps = how.wraps != nullptr && how.wraps(i, run.size()) && code > top;
    run[i] = wraps ? code - top - 1 : std::clamp(code, is_symmetric ? -reach : 0, top);
  }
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
  const bool is_by_row = quantizer >= QC_ROW_SYMMETRIC && quantizer != QC_TENSOR_CLIPPED;
  all.row = is_by_row || input.block > 0 ? layer.in_pixels() * layer.inputs()
                                         : std::max<int64_t>(size, 1);
  all.run = input.block > 0 ? input.block : all.row;
  if (quantizer == QC_NO_QUANTIZER) {
    all.steps = {1};
    all.zeros = {0};
    if (input.qparam_count == 0) return all;
    all.steps.assign(input.scale, input.scale + input.qparam_count);
    all.zeros.assign(input.zero_point, input.zero_point + input.qparam_count);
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

// Terms holds the operands for one piece of an output, within which no scale changes.
struct Terms {
  std::span<const float> codes;
  std::span<const float> weights;
  float step, input_zero, scale, zero, offset;

  float real_product(size_t k, int32_t weight_type) const {
    float weight = (weights[k] - zero) * scale;
    weight = weight_type == QC_F32
                 ? weight + offset
                 : through_half(weight_type, through_half(weight_type, weight) + offset);
    return (codes[k] - input_zero) * step * weight;
  }

  float by_block() const {
    float products = 0;
    float inputs = 0;
    for (size_t k = 0; k < codes.size(); ++k) {
      products += (codes[k] - input_zero) * (weights[k] - zero);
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

// A Piece is a stretch of the depth that lies in one block of the weights and in one of the input.
struct Piece {
  int64_t start, count, block, run;
};

std::vector<Piece> pieces_of(const WideOperands& o) {
  const int64_t depth = o.layer.depth();
  const int64_t run = o.problem.inputs[0]->block > 0 ? o.input.run : depth;
  std::vector<Piece> pieces;
  for (int64_t k = 0; k < depth; k += pieces.back().count)
    pieces.push_back(
        {k, std::min({o.block - k % o.block, run - k % run, depth - k}), k / o.block, k / run});
  return pieces;
}

// A Dot is the sum of products for one output.
struct Dot {
  const WideOperands& o;
  std::span<const Piece> pieces;
  int64_t channel;
  std::span<const float> patch;
  std::span<const float> weights;
  size_t first_run;

  Terms terms(const Piece& piece) const {
    const int64_t index = channel * o.blocks + piece.block;
    return {patch.subspan(piece.start, piece.count),
            weights.subspan(piece.start, piece.count),
            o.input.steps[first_run + piece.run],
            o.input.zeros[first_run + piece.run],
            o.scale[index],
            static_cast<float>(o.zero[index]),
            o.offset[index]};
  }

  int64_t integer_sum() const {
    const Terms t = terms(pieces[0]);
    int64_t sum = 0;
    for (size_t k = 0; k < t.codes.size(); ++k)
      sum += static_cast<int64_t>(t.codes[k] - t.input_zero) *
             static_cast<int64_t>(t.weights[k] - t.zero);
    return sum;
  }

  float float_sum(Order order) const {
    const int32_t input_type = o.problem.inputs[0]->dtype;
    const bool is_backward = order == Order::backward;
    const int32_t weight_type = is_backward && qc_is_float(input_type) ? input_type : QC_F32;
    const bool is_f16 = o.problem.sums == QC_SUMS_F16;
    std::array<float, 4> sums{};
    const auto add = [&](float term) {
      sums[0] =
          is_f16 ? through_half(QC_F16, sums[0] + through_half(QC_F16, term)) : sums[0] + term;
    };
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Terms t = terms(pieces[is_backward ? pieces.size() - 1 - i : i]);
      if (order == Order::by_block) add(t.by_block());
      if (order == Order::apart) t.add_apart(sums);
      for (size_t k = 0; k < t.codes.size() && order <= Order::backward; ++k)
        add(t.real_product(is_backward ? t.codes.size() - 1 - k : k, weight_type));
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
  if (w.table != nullptr) table.assign(w.table, w.table + (1 << qc_dtype_bits(w.dtype)));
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
  const qc_tensor& x = *problem.inputs[0];
  const bool sums_floats = qc_is_float(x.dtype) || x.table != nullptr || x.block > 0 ||
                           !table.empty() || problem.weights->block > 0 ||
                           problem.weights->offset != nullptr || output.dtype == QC_F16 ||
                           output.dtype == QC_BF16;
  const auto first_run = [&](int64_t row) {
    return input.run_at(row / layer.out_pixels() * layer.in_pixels() * layer.inputs());
  };
  const auto padding = [&](int64_t row) { return input.zeros[first_run(row)]; };
  const std::vector<Piece> pieces = pieces_of(*this);
  std::vector<float> values(weights.begin(), weights.end());
  for (size_t i = 0; i < values.size() && !table.empty(); ++i) values[i] = table[weights[i]];
  for_each_patch(layer, input.codes, padding, [&](int64_t row, int64_t c, auto patch) {
    const Dot dot{*this,         pieces, c, patch, std::span(values).subspan(c * patch.size()),
                  first_run(row)};
    if (!sums_floats) return write_scaled(layer.output_offset(row, c), c, dot.integer_sum());
    const float real = dot.float_sum(order) + static_cast<float>(bias[c]);
    qc_store_real(&problem, layer.output_offset(row, c),
                  finish ? finish({real, c, patch, input.steps[dot.first_run]}) : real);
  });
}

qc_formats plain_formats() {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);
  return {.inputs = kFloats | bits(QC_U8, QC_S8, QC_S16),
          .weights = bits(QC_U8, QC_S8, QC_U4, QC_S4, QC_U2, QC_S2),
          .biases = kFloats | bits(QC_S32, QC_S64),
          .outputs = kFloats | bits(QC_U8, QC_S8, QC_S16, QC_S32),
          .scales = kFloats,
          .quantizers = 2 * QC_BIT(QC_BLOCK_SYMMETRIC_F16) - 1,
          .blocks = 1,
          .offsets = 1};
}

qc_formats encoded_formats() {
  static const std::string names = [] {
    std::string all;
    for (size_t i = 0; const qc_encoding* encoding = qc_encoding_at(i); ++i) {
      if (encoding->input != nullptr) all.append(encoding->name).append(" ");
    }
    return all;
  }();
  return {.inputs = bits(QC_F32, QC_S8, QC_E4M3, QC_E5M2),
          .quantizers = bits(QC_BLOCK_SYMMETRIC, QC_BLOCK_SYMMETRIC_F16),
          .encodings = names.c_str()};
}

qc_formats all_formats() {
  qc_formats all = plain_formats();
  all.inputs |= bits(QC_E4M3, QC_E5M2);
  all.weights |= 2 * QC_BIT(QC_E5M2) - QC_BIT(QC_U3);
  all.scales |= bits(QC_E8M0, QC_UE4M3);
  all.quantizers |= bits(QC_TENSOR_CLIPPED, QC_ROW_CLIPPED, QC_BLOCK_CLIPPED);
  all.encodings = encoded_formats().encodings;
  all.input_scales = bits(QC_PER_TENSOR, QC_PER_ROW, QC_PER_BLOCK);
  all.input_blocks = 1;
  all.sums = bits(QC_SUMS_F32, QC_SUMS_F16);
  return all;
}

Kernel formats_kernel(std::string name, Order order, const qc_formats& formats) {
  return {
      .name = std::move(name),
      .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
      .isa = "scalar",
      .select = [](const qc_problem& problem) { return problem.op == QC_CONCAT ? "" : "scalar"; },
      .prepare = unprepared([order](const qc_problem& p) { WideOperands(p).run(order); }),
      .formats = formats};
}

}  // namespace quantcheck::kernels
