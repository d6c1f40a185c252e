// A case as C99 constants, for a test on a target that cannot run quantcheck.
#include "models/export/common.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// C99 has no 16-bit floats, and a float holds their values.
std::string_view element_type(DType type) { return c_type_of(is_half(type) ? DType::f32 : type); }

class Source {
 public:
  void line(std::string_view text) { text_.append(text) += '\n'; }

  void scalar(const std::string& name, DType type, double value) {
    line(fmt::format("const {} case_{} = {};", c_type_of(type), name, value));
  }

  void integer(const std::string& name, int64_t value) {
    scalar(name, DType::s32, static_cast<double>(value));
  }

  // C has no empty array.
  void array(const std::string& name, DType type, const Values& values) {
    line(fmt::format("const {} case_{}[{}] = {{{}{}}};", element_type(type), name,
                     std::max<size_t>(values.size(), 1), values.size() > 8 ? "\n    " : "",
                     values.empty() ? "0" : number_list(values, "    ")));
  }

  void extents(const std::string& name, const Shape& shape) {
    array(name, DType::s32, {shape.begin(), shape.end()});
  }

  void tensor(const std::string& name, const Case& test, const Tensor& t) {
    extents(name + "_shape", to_layout(test, t.shape));
    if (!is_float(t.dtype)) {
      array(name + "_scale", DType::f32, {t.scale.begin(), t.scale.end()});
      array(name + "_zero_point", DType::s32, values_of(t.zero_point));
    }
    if (t.block > 0) integer(name + "_block", t.block);
    if (!t.offset.empty()) array(name + "_offset", DType::f32, {t.offset.begin(), t.offset.end()});
    Values memory = values_in_layout(test, t);
    if (!t.strides.empty()) {
      extents(name + "_strides", t.strides);
      const std::vector<int64_t> offsets = memory_offsets(t);
      memory.assign(memory_extent(t), 0);
      for (size_t i = 0; i < offsets.size(); ++i) memory[offsets[i]] = t.data[i];
    }
    array(name, t.dtype, memory);
  }

  void call(const std::string& prefix, const Case& test) {
    line("");
    for (size_t i = 0; i < test.inputs.size(); ++i)
      tensor(prefix + (test.is_concat() ? fmt::format("input_{}", i) : "input"), test,
             test.inputs[i]);
    const Output& output = test.output;
    const RightAnswer answer = answer_of(test);
    extents(prefix + "output_shape", answer.shape);
    if (output.scale) {
      scalar(prefix + "output_scale", DType::f32, *output.scale);
      integer(prefix + "output_zero_point", output.zero_point);
    }
    if (!is_float(output.dtype) || output.min) integer(prefix + "output_min", output.lower_clamp());
    if (!is_float(output.dtype) || output.max) integer(prefix + "output_max", output.upper_clamp());
    array(prefix + "expected", output.dtype, answer.expected);
    line("#ifdef CASE_DOUBLE_ROUNDING");
    bounds(prefix, output.dtype, answer_of(test, Rounding::fixed_double));
    line("#else");
    bounds(prefix, output.dtype, answer);
    line("#endif");
    line(fmt::format(R"(
// The index of the first wrong output, or -1.
long case_{0}first_mismatch(const {1}* output) {{
  for (long i = 0; i < {2}; ++i) {{
    if (!(output[i] >= case_{0}low[i] && output[i] <= case_{0}high[i])) return i;
  }}
  return -1;
}})",
                     prefix, element_type(output.dtype), answer.expected.size()));
  }

  const std::string& text() const { return text_; }

 private:
  void bounds(const std::string& prefix, DType type, const RightAnswer& answer) {
    array(prefix + "low", type, answer.low);
    array(prefix + "high", type, answer.high);
  }

  std::string text_;
};

}  // namespace

Export export_c(const CaseFile& file) {
  const Case& test = file.test;
  Source source;
  source.line(heading_of(file, "//") + kLastCommentOfC + "#include <stdint.h>\n");
  source.line(fmt::format("const char case_op[] = \"{}\";", name_of(test.op)));
  for (const auto& [key, name] : format_names(test))
    source.line(fmt::format("const char case_{}[] = \"{}\";", key, name));
  source.integer("threads", test.threads);
  if (test.gaps != RowGaps{}) {
    source.line("// The arrays are dense. The kernel gets this many elements between two rows.");
    source.integer("input_gap", test.gaps.input);
    source.integer("output_gap", test.gaps.output);
  }
  if (test.is_conv()) {
    source.line(fmt::format("const char case_layout[] = \"{}\";", name_of(test.layout)));
    source.integer("groups", test.groups);
    for (const auto& [name, member] : kWindowFields)
      source.array(std::string(name), DType::s32, per_axis(test, member));
  }
  if (test.is_concat()) {
    source.integer("axis", test.axis);
  } else {
    source.tensor("weights", test, test.weights);
  }
  if (test.bias) source.array("bias", test.bias->dtype, test.bias->data);
  const std::vector<Case> calls = calls_of(test);
  for (size_t i = 0; i < calls.size(); ++i)
    source.call(i + 1 < calls.size() ? fmt::format("earlier_{}_", i) : "", calls[i]);
  return {source.text(), {}};
}

}  // namespace quantcheck
