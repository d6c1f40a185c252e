#include "models/audit.h"

#include <algorithm>
#include <cmath>

#include "models/reading.h"
#include "models/writing.h"
#include "oracle/contract.h"

namespace quantcheck {
namespace {

constexpr std::string_view kArithmetic[] = {"Conv", "MatMul"};
constexpr std::string_view kMovement[] = {
    "MaxPool", "Squeeze", "Unsqueeze", "Gather", "Transpose", "Reshape", "DepthToSpace",
    "Expand",  "Clip",    "Split",     "Pad",    "Resize",    "Flatten", "Slice"};
constexpr std::string_view kBetweenSteps[] = {"Gemm",
                                              "ConvTranspose",
                                              "Concat",
                                              "Add",
                                              "Mul",
                                              "Div",
                                              "Relu",
                                              "Gelu",
                                              "Sigmoid",
                                              "Softmax",
                                              "Softplus",
                                              "AveragePool",
                                              "GlobalAveragePool",
                                              "ReduceMean",
                                              "ReduceSum",
                                              "ReduceL2",
                                              "LayerNormalization",
                                              "LpNormalization"};
std::string_view category_of(std::string_view kind) {
  if (is_in(kArithmetic, kind)) return "integer-arithmetic";
  if (is_in(kMovement, kind)) return "integer-data-movement";
  return is_in(kBetweenSteps, kind) ? "float-between-quantize-steps" : "other";
}

// Returns the operator whose rules for parameters apply to a kind of node, or null.
const Operator* rules_of(std::string_view kind) {
  // No case holds these kinds, but their results have the range of another operator's.
  if (kind == "LpNormalization") return &operator_of(Op::tanh);
  if (kind == "DepthToSpace" || kind == "Expand") return &operator_of(Op::rearrange);
  const std::optional<Op> op = further_operator_of(kind);
  return op ? &operator_of(*op) : nullptr;
}

std::string describe(const Quantization& q) {
  return fmt::format("{} scale {} and zero point {}", name_of(q.dtype), q.scale, q.zero_point);
}

class Auditor {
 public:
  explicit Auditor(const ModelNode& op) : op_(op), result_{&op, category_of(op.kind)} {}

  OperatorAudit run(const MaySaturate& may_saturate) {
    if (op_.invalid) {
      add(Severity::error, "invalid", op_.skipped, "export or quantize the model again");
    } else if (op_.is_unchecked() && !op_.is_further) {
      add(Severity::note, "not-checked", op_.skipped, "its arithmetic was not checked");
    }
    if (op_.output) {
      kept_parameters();
      fixed_parameters();
    }
    if (op_.layer && is_fc_or_conv(op_.layer->test)) {
      const Case& test = op_.layer->test;
      bias(*op_.layer);
      scales(test.weights);
      if (!test.has_float_sums()) {
        weights(test);
        headroom(test, Severity::error);
      } else if (const std::optional<Case> core = integer_core(test)) {
        // A dynamic layer does not say how wide its sums are, so an overflow is only a warning.
        weights(test);
        headroom(*core, Severity::warning);
      }
      if (can_saturate(test) && may_saturate(test)) saturation(test);
    }
    return std::move(result_);
  }

 private:
  void add(Severity severity, std::string rule, std::string problem, std::string remedy) {
    result_.remarks.push_back({severity, std::move(rule), std::move(problem), std::move(remedy)});
  }

  void kept_parameters() {
    const bool should_keep = rules_ != nullptr && rules_->should_keep_parameters();
    const bool copies =
        !op_.requantizes && (is_in(kMovement, op_.kind) || op_.kind == "Concat" || should_keep);
    if (!copies && !should_keep) return;
    const auto other =
        std::ranges::find_if(op_.inputs, [&](const Quantization& q) { return q != op_.output; });
    if (other == op_.inputs.end()) return;
    add(copies ? Severity::error : Severity::note, "keeps-parameters",
        fmt::format("the input has {}, the output {}{}", describe(*other), describe(*op_.output),
                    copies ? ", and the operator does not rescale" : ""),
        copies ? "give both the same parameters, or requantize between them"
               : "give the output the input's parameters, which saves a rounding");
  }

  void fixed_parameters() {
    const DType type = op_.output->dtype;
    const std::optional<Parameters> fixed =
        rules_ == nullptr
            ? std::nullopt
            : rules_->fixed_parameters(op_.inputs.empty() ? type : op_.inputs[0].dtype, type);
    if (!fixed) return;
    const Quantization wanted{type, fixed->scale, fixed->zero_point};
    if (wanted == op_.output) return;
    add(Severity::note, "fixed-parameters", "the output has " + describe(*op_.output),
        fmt::format("use scale 1/{} and zero point {}, as integer kernels expect", 1 / wanted.scale,
                    wanted.zero_point));
  }

  void bias(const Layer& layer) {
    const Case& test = layer.test;
    if (std::ranges::any_of(layer.bias_zero_point, [](int32_t zero) { return zero != 0; })) {
      add(Severity::error, "bias-zero-point",
          "the bias has a zero point, which integer kernels ignore",
          "subtract it from the bias, and set it to 0");
    }
    int64_t wrong = 0;
    std::string first;
    for (int64_t c = 0; c < test.output_channels() && !layer.bias_scale.empty(); ++c) {
      const float scale = layer.bias_scale[c % layer.bias_scale.size()];
      const double unit =
          double{test.input().scale[0]} * test.weights.scale[test.parameter_index(c)];
      if (is_accumulator_unit(scale, unit) || wrong++ > 0) continue;
      first = fmt::format("channel {} has {}, not {:.8g}", c, scale, unit);
    }
    if (wrong == 0) return;
    add(Severity::error, "bias-scale",
        fmt::format("the bias scale is not input scale x weight scale in {} of {} channels: {}",
                    wrong, test.output_channels(), first),
        "quantize the bias again with that product: integer kernels add it to the accumulator as "
        "it is");
  }

  // Blocks often have a negative scale, and a block of zeros has the scale 0.
  void scales(const Tensor& w) {
    const auto zeros = std::ranges::count(w.scale, 0);
    const auto negative = std::ranges::count_if(w.scale, [](float scale) { return scale < 0; });
    const bool is_all_lost = zeros == std::ssize(w.scale) && w.offset.empty();
    if (zeros > 0 && (w.block == 0 || is_all_lost)) {
      add(Severity::warning, "zero-scale",
          fmt::format(
              "{} of the {} weight scales are 0, so those weights are 0 whatever their codes",
              zeros, w.scale.size()),
          "quantize them again; if they are meant to be 0, give them a positive scale, since some "
          "runtimes refuse any other");
    }
    if (negative > 0 && w.block == 0) {
      add(Severity::note, "negative-scale",
          fmt::format("{} of the {} weight scales are negative", negative, w.scale.size()),
          "negate those scales and their codes: some runtimes take only positive scales");
    }
  }

  void weights(const Case& test) {
    const Tensor& w = test.weights;
    if (w.dtype != DType::s8) return;
    if (std::ranges::count(w.zero_point, 0) != std::ssize(w.zero_point)) {
      add(Severity::note, "symmetric-weights", "the s8 weights have a zero point",
          "quantize them symmetrically: many kernels take only 0");
    } else if (const auto count = std::ranges::count(w.data, INT8_MIN); count > 0) {
      add(Severity::note, "narrow-weights", fmt::format("{} of the s8 weights are -128", count),
          "quantize them over [-127, 127]");
    }
  }

  void headroom(const Case& test, Severity if_reached) {
    const Headroom found = headroom_of(test);
    const int bits = accumulator_bits(test);
    const double largest = std::ldexp(1, bits - 1) - 1;
    result_.headroom_bits = std::log2(largest / std::max(found.bound, 1.0));
    if (found.bound <= largest) return;
    const std::string rule = fmt::format("int{}-overflow", bits);
    const std::string remedy = "raise the weights' scale there, or split the sum";
    if (found.reached > largest) {
      // An int64 holds more than 48 bits, and only some requantizers need the other 16.
      add(bits == 32 ? if_reached : Severity::warning, rule,
          fmt::format(
              "some input takes the accumulator of channel {} to a magnitude of {:.0f}, past int{}",
              found.channel, found.reached, bits),
          remedy);
    } else {
      add(Severity::warning, rule,
          fmt::format("an accumulator can reach {:.0f}, past int{}, if every tap meets an input",
                      found.bound, bits),
          remedy);
    }
  }

  void saturation(const Case& test) {
    result_.saturation = prove_saturation(test);
    if (!result_.saturation) return;
    const SaturationProof& proof = *result_.saturation;
    add(Severity::warning, "vpmaddubsw",
        fmt::format("{} {} can saturate vpmaddubsw: {}, which moves an output by {} steps",
                    proof.pairs, proof.pairs == 1 ? "pair" : "pairs",
                    quantcheck::describe(proof.pair),
                    proof.error < 0.1 ? "under 0.1" : fmt::format("{:.1f}", proof.error)),
        "for x86 without VNNI, quantize the weights to 7 bits (reduce_range), or use a kernel that "
        "does not saturate");
  }

  const ModelNode& op_;
  const Operator* rules_ = rules_of(op_.kind);
  OperatorAudit result_;
};

}  // namespace

Names names_of(Severity) {
  static constexpr std::string_view kNames[] = {"note", "warning", "error"};
  return kNames;
}

// TFLite's kernels widen their operands first. ONNX Runtime uses the instruction for s8 weights
// with a u8 input, and its optimizer turns the s8 inputs of the QDQ form into u8. It has other code
// for a depthwise conv, and leaves a transposed conv, or a conv with a float output, in float32.
bool saturates_on_own_runtime(const Case& layer) {
  if (format_of(layer.form.op) != Format::onnx || layer.weights.dtype != DType::s8) return false;
  const bool is_depthwise = layer.groups > 1 && layer.groups == layer.output_channels() &&
                            layer.weights.shape.back() == 1 && is_8_bit(layer.output.dtype);
  const bool stays_float = layer.op == Op::conv_transpose ||
                           (layer.form.op == Form::Operator::conv && is_float(layer.output.dtype));
  return !is_depthwise && !stays_float && (layer.input().dtype != DType::s8 || layer.form.is_qdq());
}

std::vector<OperatorAudit> audit(const QuantizedModel& model, const MaySaturate& may_saturate) {
  std::vector<OperatorAudit> audits;
  audits.reserve(model.operators.size());
  for (const ModelNode& op : model.operators) audits.push_back(Auditor(op).run(may_saturate));
  return audits;
}

}  // namespace quantcheck
