#include "models/export/common.h"

#include <quantcheck/helpers.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "generators/edits.h"
#include "oracle/describe.h"
#include "oracle/formats/formats.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// Float sums have their bounds. For the rest it asks the judge itself, by bisection, so that an
// export cannot drift from its verdicts.
Values accepted_end(const Case& test, const Reference& reference, Values inside, Rounding rounding,
                    double direction) {
  const DType type = test.output.dtype;
  if (test.has_float_sums()) {
    for (size_t i = 0; i < inside.size(); ++i) {
      const double end = reference.real(i) + direction * reference.bounds[i];
      inside[i] = round_to(type, clamp_real(end, test.output));
      require(std::isfinite(inside[i]), "output: a result may not fit {}", name_of(type));
    }
    return inside;
  }
  const bool is_float = type == DType::f32;
  Values outside(inside.size(), direction + (direction < 0 ? lowest(type) : highest(type)));
  for (size_t i = 0; i < inside.size() && is_float; ++i) {
    const Scaling& scaling = reference.scaling(i);
    const double terms = std::abs(reference.sums[i]) + std::abs(scaling.integer_bias) + 1;
    outside[i] = inside[i] + direction * (terms * scaling.unit + std::abs(scaling.real_bias));
  }
  Values tried(inside.size());
  for (int round = 0; round < (is_float ? 60 : 8 * size_of(type) + 1); ++round) {
    for (size_t i = 0; i < tried.size(); ++i) {
      const double half = (outside[i] - inside[i]) / 2;
      tried[i] = is_float ? static_cast<float>(inside[i] + half) : inside[i] + std::trunc(half);
    }
    if (tried == inside) break;
    Values accepted = tried;
    for (const size_t i : judge(test, reference, tried, rounding).far) {
      outside[i] = tried[i];
      accepted[i] = inside[i];
    }
    inside = std::move(accepted);
  }
  return inside;
}

}  // namespace

void begin_model(const Case& test, std::string_view format, Export& file) {
  require_part(
      test.earlier_calls.empty(), format,
      "earlier_calls: a model holds one call; .npz, .c and a PyTorch script hold them all");
  if (test.threads > 1)
    file.notes.push_back(fmt::format("the case asks for {} threads; a model cannot", test.threads));
  if (!std::ranges::all_of(test.inputs, is_contiguous))
    file.notes.emplace_back("the inputs' strides are dropped: a model's tensors are contiguous");
  if (test.gaps != RowGaps{})
    file.notes.emplace_back("the row gaps are dropped: a model's tensors are contiguous");
}

void require_static_8_bit(const Case& test, std::string_view format) {
  const std::optional<std::string> unknown = find_unknown_format({}, test);
  require_part(!unknown, format, "{}", unknown.value_or(""));
}

std::string_view c_type_of(DType type) {
  if (is_float(type)) return is_half(type) ? "uint16_t" : "float";
  if (size_of(type) == 1) return lowest(type) == 0 ? "uint8_t" : "int8_t";
  if (type == DType::s16) return "int16_t";
  return type == DType::s32 ? "int32_t" : "int64_t";
}

std::vector<std::pair<std::string, std::string_view>> format_names(const Case& test) {
  if (is_static_8_bit(test)) return {};
  std::vector<std::pair<std::string, std::string_view>> names{
      {"input_dtype", name_of(test.input().dtype)},
      {"weights_dtype", name_of(test.weights.dtype)},
      {"weights_scale_dtype", name_of(test.weights.scale_type)},
      {"output_dtype", name_of(test.output.dtype)},
      {"quantizer", name_of(test.quantizer)}};
  if (test.bias) names.emplace_back("bias_dtype", name_of(test.bias->dtype));
  return names;
}

std::string pack(DType type, std::span<const double> values) {
  std::string bytes;
  bytes.reserve(values.size() * size_of(type));
  for (const double value : values) {
    int64_t word = 0;
    if (is_half(type)) {
      word = qc_float_to_half(static_cast<int32_t>(type), static_cast<float>(value));
    } else {
      word = is_float(type) ? std::bit_cast<int32_t>(static_cast<float>(value))
                            : static_cast<int64_t>(value);
    }
    for (int i = 0; i < size_of(type); ++i) bytes += static_cast<char>(word >> (8 * i));
  }
  return bytes;
}

Values values_of(std::span<const int32_t> data) { return {data.begin(), data.end()}; }

Values values_in_layout(const Case& test, const Tensor& tensor) {
  Values values(tensor.data.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.value(i);
  return data_to_layout(test, tensor.shape, std::move(values));
}

Values per_axis(const Case& test, int64_t Window::* member) {
  Values values;
  for (const Window& window : test.windows) values.push_back(static_cast<double>(window.*member));
  return values;
}

Tensor channels_first_weights(const Case& test) {
  const Geometry g = geometry_of(test);
  const bool transposed = test.op == Op::conv_transpose;
  Tensor weights = test.weights;
  std::rotate(weights.shape.begin() + 1, weights.shape.end() - 1, weights.shape.end());
  if (transposed) {
    weights.shape[0] = g.input_channels();
    weights.shape[1] = g.group_outputs;
  }
  for (int64_t i = 0; i < std::ssize(weights.data); ++i) {
    const int64_t output = i / g.depth();
    const int64_t input = i % g.group_inputs;
    const int64_t channel = output / g.group_outputs * g.group_inputs + input;
    const int64_t pair = transposed ? channel * g.group_outputs + output % g.group_outputs
                                    : output * g.group_inputs + input;
    weights.data[pair * g.taps() + i % g.depth() / g.group_inputs] = test.weights.data[i];
  }
  return weights;
}

Case without_group_parameters(Case test) {
  if (!test.is_concat() && test.granularity() == Granularity::group)
    set_granularity(test, Granularity::channel);
  return test;
}

RightAnswer answer_of(const Case& test, Rounding rounding) {
  const Reference reference = reference_of(test);
  require(is_achievable(test, test.output, reference),
          "tolerance: the output range is not fitted to the result, so no kernel could pass");
  RightAnswer answer{to_layout(test, reference.shape), {}, {}, {}, {}};
  for (size_t i = 0; i < reference.size(); ++i) {
    answer.real.push_back(reference.real(i));
    answer.expected.push_back(reference.quantized(i, test.output));
    require(std::isfinite(answer.expected.back()), "output: a result does not fit {}",
            name_of(test.output.dtype));
  }
  answer.low = accepted_end(test, reference, answer.expected, rounding, -1);
  answer.high = accepted_end(test, reference, answer.expected, rounding, 1);
  for (Values* values : {&answer.real, &answer.expected, &answer.low, &answer.high})
    *values = data_to_layout(test, reference.shape, std::move(*values));
  return answer;
}

std::vector<Case> calls_of(const Case& test) {
  std::vector<Case> calls;
  for (size_t i = 0; i <= test.earlier_calls.size(); ++i) {
    calls.push_back(i < test.earlier_calls.size() ? up_to_earlier_call(test, i) : test);
    calls.back().earlier_calls.clear();
  }
  return calls;
}

std::string number_list(std::span<const double> values, std::string_view indent) {
  constexpr size_t kWidth = 96;
  std::string text;
  size_t line_start = 0;
  for (const double value : values) {
    const std::string number = fmt::format("{}", value + 0.0);
    if (!text.empty() && text.size() - line_start + number.size() > kWidth) {
      line_start = text.size();
      text.append(",\n").append(indent);
    } else if (!text.empty()) {
      text += ", ";
    }
    text += number;
  }
  return text;
}

bool is_export(std::string_view bytes) {
  using namespace std::string_view_literals;
  const auto has_at = [&](size_t offset, std::string_view text) {
    return bytes.substr(std::min(offset, bytes.size())).starts_with(text);
  };
  const auto has = [&](std::string_view text) {
    return bytes.find(text) != std::string_view::npos;
  };
  if (has_at(2, "\x12\nquantcheck")) return true;  // ONNX's producer.
  if (has_at(0, kFirstLineOfReport)) return true;
  if (has_at(4, "TFL3")) return has("\n\0\0\0quantcheck\0"sv);
  if (has_at(0, "PK")) return has_at(30, "op.npy") && has("expected.npy") && has("real.npy");
  for (size_t line = 0; has_at(line, "// ") || has_at(line, "# ");
       line = std::min(bytes.find('\n', line), bytes.size()) + 1) {
    if (has_at(line, kLastCommentOfC) || has_at(line, kLastCommentOfScript) ||
        has_at(line, kLastCommentOfProgram))
      return true;
  }
  return false;
}

std::string heading_of(const CaseFile& file, std::string_view comment) {
  std::string text = fmt::format("{} {}\n", comment, describe(file.test));
  const auto add = [&](const std::string& line) {
    std::string safe = safe_text(line, 400);
    // Either could end a comment or splice the next line into it, and Python wants valid UTF-8.
    std::ranges::replace_if(
        safe, [](unsigned char c) { return c == '\\' || c == '?' || c > '~'; }, '_');
    if (!safe.empty()) text += fmt::format("{} {}\n", comment, safe);
  };
  if (file.finding) {
    const FindingRecord& finding = *file.finding;
    if (!finding.kind.empty())
      add(fmt::format("Seen on {} {} ({}).", finding.kernel, finding.version, finding.kind));
    if (finding.known) add(finding.known->reason);
  }
  add(file.note);
  return text;
}

}  // namespace quantcheck
