#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "corpus/case_file.h"
#include "corpus/json_field.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

std::string number(int64_t value) { return std::to_string(value); }
std::string number(int32_t value) { return std::to_string(value); }

std::string number(float value) {
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";  // JSON has no such numbers.
  std::string text = fmt::format("{}", value);
  // Readers go through a double, and for a few floats that rounds the shortest form wrongly.
  if (static_cast<float>(std::strtod(text.c_str(), nullptr)) != value) {
    text = fmt::format("{}", double{value});
  }
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

template <class T, class Write>
std::string joined(const std::vector<T>& items, std::string_view separator, const Write& write) {
  std::string text;
  for (const T& item : items) text.append(text.empty() ? "" : separator).append(write(item));
  return text;
}

template <class T>
std::string list(const std::vector<T>& values) {
  return "[" + joined(values, ", ", [](T value) { return number(value); }) + "]";
}

template <class T>
std::string list_or_fill(const std::vector<T>& values) {
  const auto bits = [](T value) { return std::bit_cast<int32_t>(value); };  // These tell 0 from -0.
  const bool constant =
      std::ranges::adjacent_find(values, std::not_equal_to(), bits) == values.end();
  return constant && values.size() > 1 ? number(values.front()) : list(values);
}

std::string typed_list(const std::vector<double>& values, DType type) {
  if (is_float(type)) return list(std::vector<float>(values.begin(), values.end()));
  return list(std::vector<int64_t>(values.begin(), values.end()));
}

// Object writes JSON directly, so that each tensor stays on one line and the keys come in the order
// in which people read them.
class Object {
 public:
  Object() = default;
  explicit Object(std::string_view indent) : indent_(indent) {}

  Object& add(std::string_view key, std::string_view json) {
    if (!body_.empty()) body_ += indent_.empty() ? ", " : ",";
    if (!indent_.empty()) body_.append("\n").append(indent_);
    body_ += fmt::format("\"{}\": {}", key, json);
    return *this;
  }
  Object& add_text(std::string_view key, std::string_view text) {
    return text.empty() ? *this : add(key, json_string(text));
  }
  Object& add_texts(std::string_view key, const std::vector<std::string>& texts) {
    return texts.empty() ? *this : add(key, "[" + joined(texts, ", ", json_string) + "]");
  }

  // Adds a list with one item on each line, unless the list is empty.
  template <class T, class Write>
  void add_lines(std::string_view key, const std::vector<T>& items, const Write& write) {
    if (!items.empty()) add(key, "[\n    " + joined(items, ",\n    ", write) + "\n  ]");
  }
  std::string str() const {
    if (indent_.empty()) return "{" + body_ + "}";
    return fmt::format("{{{}\n{}}}", body_, indent_.substr(2));
  }

 private:
  std::string_view indent_;
  std::string body_;
};

std::string tensor_json(const Case& test, const Tensor& tensor) {
  const bool single = tensor.scale.size() == 1;
  Object object;
  if (tensor.encoding != Encoding::none) object.add_text("encoding", name_of(tensor.encoding));
  object.add_text("dtype", name_of(tensor.dtype)).add("shape", list(to_layout(test, tensor.shape)));
  if (tensor.block > 0)
    object.add("block", tensor.block == kWholeRow ? json_string("row") : number(tensor.block));
  const std::vector<int32_t> data = data_to_layout(test, tensor.shape, tensor.data);
  if (is_float(tensor.dtype)) {
    std::vector<float> reals(data.size());
    std::ranges::transform(data, reals.begin(),
                           [](int32_t bits) { return std::bit_cast<float>(bits); });
    return object.add("data", list_or_fill(reals)).str();
  }
  if (tensor.scale_type != DType::f32) object.add_text("scale_dtype", name_of(tensor.scale_type));
  if (!tensor.super_scale.empty()) object.add("super_scale", list_or_fill(tensor.super_scale));
  if (!tensor.super_offset.empty()) object.add("super_offset", list_or_fill(tensor.super_offset));
  object
      .add("scale", single             ? number(tensor.scale[0])
                    : tensor.block > 0 ? list_or_fill(tensor.scale)
                                       : list(tensor.scale))
      .add("zero_point", single ? number(tensor.zero_point[0]) : list_or_fill(tensor.zero_point));
  if (!tensor.offset.empty())
    object.add("offset", single ? number(tensor.offset[0]) : list_or_fill(tensor.offset));
  object.add("data", list_or_fill(data));
  if (!tensor.strides.empty()) object.add("strides", list(tensor.strides));
  return object.str();
}

std::string output_json(const CaseFile& file, size_t call) {
  const Case& test = file.test;
  const bool last = call == test.earlier_calls.size();
  const Output& output = last ? test.output : test.earlier_calls[call].output;
  Object object;
  object.add_text("dtype", name_of(output.dtype));
  if (output.scale)
    object.add("scale", number(*output.scale)).add("zero_point", number(output.zero_point));
  if (output.min) object.add("min", number(*output.min));
  if (output.max) object.add("max", number(*output.max));
  if (call >= file.recorded.size()) return object.str();
  if (const std::optional<Values>& recorded = file.recorded[call]) {
    const Shape shape = output_shape(test, test.input_of(call));
    object.add("data", typed_list(data_to_layout(test, shape, *recorded), output.dtype));
  }
  return object.str();
}

// Formats a whole case, indented as an item of a list.
std::string nested(const CaseFile& file) {
  std::string text;
  for (const char c : format_case(file)) text.append(1, c).append(c == '\n' ? "    " : "");
  return text.erase(text.rfind('\n'));
}

void add_attributes(const Case& test, Object& root) {
  std::map<std::string_view, Object> parents;
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    if (attribute.in_file == Attribute::InFile::unless_usual && attribute.is_usual(values)) return;
    Object& object = attribute.parent().empty() ? root : parents[attribute.parent()];
    if (!attribute.choices.empty()) {
      object.add_text(attribute.leaf(), attribute.choices[values[0]]);
    } else if (attribute.kind == Attribute::Kind::real) {
      object.add(attribute.leaf(), number(attribute.real(test)));
    } else if (attribute.kind == Attribute::Kind::per_axis || attribute.is_list()) {
      object.add(attribute.leaf(), list(Shape(values.begin(), values.end())));
    } else {
      object.add(attribute.leaf(), number(values[0]));
    }
  });
  for (const auto& [key, object] : parents) root.add(key, object.str());
}

std::string finding_json(const FindingRecord& finding, int64_t threads) {
  Object object("    ");
  object.add_text("kernel", finding.kernel)
      .add_texts("kernels", finding.kernels)
      .add_text("kind", finding.kind)
      .add_text("site", finding.site)
      .add_text("access", finding.access == Access::unknown ? "" : name_of(finding.access))
      .add_text("run", finding.run == FailedRun::ordinary ? "" : name_of(finding.run))
      .add_text("symptom", finding.symptom)
      .add_text("detail", finding.detail)
      .add("cause", finding.cause.empty() ? "null" : json_string(finding.cause))
      .add_text("version", finding.version)
      .add_text("build", finding.build)
      .add_text("isa", finding.isa)
      .add_text("cpu", finding.cpu)
      .add_text("path", finding.path)
      .add("threads", number(threads))
      .add_text("condition", finding.condition);
  if (finding.rate < 1) object.add("rate", fmt::format("{:.2g}", finding.rate));
  if (!finding.reproducible) object.add("reproducible", "false");
  if (!finding.known) return object.str();
  Object known("      ");
  known.add_text("reason", finding.known->reason).add_text("where", finding.known->where);
  known.add_texts("kernels", finding.known->kernels).add_texts("excuses", finding.known->excuses);
  return object.add("known", known.str()).str();
}

}  // namespace

std::string format_case(const CaseFile& file) {
  const Case& test = file.test;
  Object root("  ");
  root.add("format", number(kCaseFormat)).add_text("op", name_of(test.op));
  add_attributes(test, root);
  if (operator_of(test).operands.has_input_list) {
    root.add_lines("inputs", test.inputs, [&](const Tensor& t) { return tensor_json(test, t); });
  } else {
    root.add("input", tensor_json(test, test.input()));
  }
  if (test.has_weights()) root.add("weights", tensor_json(test, test.weights));
  if (test.bias) {
    root.add("bias", Object()
                         .add_text("dtype", name_of(test.bias->dtype))
                         .add("data", typed_list(test.bias->data, test.bias->dtype))
                         .str());
  }
  root.add("output", output_json(file, test.earlier_calls.size()));
  root.add_lines("earlier_calls", test.earlier_calls, [&](const Call& call) {
    const std::string output = output_json(file, &call - test.earlier_calls.data());
    return Object().add("input", tensor_json(test, call.input)).add("output", output).str();
  });
  if (file.finding) root.add("finding", finding_json(*file.finding, test.threads));
  root.add_text("note", file.note);
  root.add_lines("history", file.history, [](const Step& step) {
    return Object().add("times", number(step.times)).add("case", nested({*step.test})).str();
  });
  root.add_lines("variants", file.variants, nested);
  return root.str() + "\n";
}

}  // namespace quantcheck
