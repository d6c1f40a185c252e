// Writes a case as C99 constants, for a test on a target that cannot run quantcheck.
#include "models/export/export.h"
#include "models/export/named_arrays.h"
#include "models/export/source_text.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// C99 has no 16-bit floats, but a float holds their values.
std::string_view element_type(DType type) { return c_type_of(is_half(type) ? DType::f32 : type); }

class CSource final : public NamedArrays {
 public:
  std::string text;

 private:
  void add_text(const std::string& name, std::string_view value) override {
    text += fmt::format("const char case_{}[] = \"{}\";\n", name, value);
  }

  void add(const std::string& name, DType type, const Shape& shape, const Values& values) override {
    text += fmt::format("const {} case_{}", element_type(type), name);
    // C has no empty array, so an empty tensor gets one element.
    text += shape.empty() ? fmt::format(" = {};\n", values[0])
                          : fmt::format("[{}] = {{{}{}}};\n", std::max<size_t>(values.size(), 1),
                                        values.size() > 8 ? "\n    " : "",
                                        values.empty() ? "0" : number_list(values));
  }

  // A strided input is stored as it lies in memory.
  void add_data(const std::string& name, const Case& test, const Tensor& t) override {
    text += "\n";
    add_integers(name + "_shape", to_layout(test, t.shape));
    Values memory = values_in_layout(test, t);
    if (!t.strides.empty()) {
      const std::vector<int64_t> offsets = memory_offsets(t);
      memory.assign(memory_extent(t), 0);
      for (size_t i = 0; i < offsets.size(); ++i) memory[offsets[i]] = t.data[i];
    }
    add(name, t.dtype, t.shape, memory);
  }

  // As in kernel.h, parameters are always arrays, and zero points are int32.
  void add_parameters(const std::string& name, DType type, const Shape&,
                      const Values& values) override {
    add(name, is_float(type) ? type : DType::s32, {std::ssize(values)}, values);
  }

  void add_answer(const std::string& prefix, const Case& call) override {
    const DType type = call.output.dtype;
    const RightAnswer answer = answer_of(call, accuracy);
    const auto add_bounds = [&](const RightAnswer& bounds) {
      add(prefix + "low", type, bounds.shape, bounds.low);
      add(prefix + "high", type, bounds.shape, bounds.high);
    };
    if (call.output.scale) add_integer(prefix + "output_zero_point", call.output.zero_point);
    add_integers(prefix + "output_shape", answer.shape);
    add(prefix + "expected", type, answer.shape, answer.expected);
    text += "#ifdef CASE_DOUBLE_ROUNDING\n";
    add_bounds(answer_of(call, {Rounding::fixed_double, accuracy.text()}));
    text += "#else\n";
    add_bounds(answer);
    text += fmt::format(R"(#endif

// Returns the index of the first wrong output, or -1.
long case_{0}first_mismatch(const {1}* output) {{
  for (long i = 0; i < {2}; ++i) {{
    if (!(output[i] >= case_{0}low[i] && output[i] <= case_{0}high[i])) return i;
  }}
  return -1;
}}
)",
                        prefix, element_type(type), answer.expected.size());
  }
};

}  // namespace

Export export_c(const CaseFile& file, const Accuracy& accuracy) {
  CSource source;
  source.accuracy = accuracy;
  source.text = heading_of(file, "//") + kLastCommentOfC +
                (operator_of(file.test).operands.has_infinities ? "#include <math.h>\n" : "") +
                "#include <stdint.h>\n\n";
  if (file.test.gaps != RowGaps{})
    source.text +=
        "// The arrays are dense. A gap counts the elements that a kernel gets between two rows.\n";
  source.add_case(file.test);
  return {source.text, {}};
}

}  // namespace quantcheck
