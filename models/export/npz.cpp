// Writes a case as NumPy's archive.
#include "models/arrays/npz.h"
#include "models/export/export.h"
#include "models/export/named_arrays.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

class Archive final : public NamedArrays {
 public:
  std::string finish() const { return format_npz(files_); }

 private:
  void add_text(const std::string& name, std::string_view text) override {
    add_array(name, fmt::format("<U{}", text.size()), {}, bytes_as<char32_t>(text));
  }

  void add(const std::string& name, DType type, const Shape& shape, const Values& values) override {
    if (type == DType::bf16) type = DType::f32;  // NumPy has no such type.
    const char kind = is_float(type) ? 'f' : (lowest(type) == 0 ? 'u' : 'i');
    add_array(name, fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', kind, size_of(type)),
              shape, bytes_of(type, values));
  }

  void add_data(const std::string& name, const Case& test, const Tensor& t) override {
    add(name, t.dtype, to_layout(test, t.shape), values_in_layout(test, t));
  }

  void add_parameters(const std::string& name, DType type, const Shape& shape,
                      const Values& values) override {
    add(name, type, shape, values);
  }

  void add_answer(const std::string& prefix, const Case& call) override {
    const Output& output = call.output;
    if (output.scale)
      add(prefix + "output_zero_point", output.dtype, {}, {1.0 * output.zero_point});
    const RightAnswer answer = answer_of(call, accuracy);
    add(prefix + "expected", output.dtype, answer.shape, answer.expected);
    add(prefix + "low", output.dtype, answer.shape, answer.low);
    add(prefix + "high", output.dtype, answer.shape, answer.high);
    add_array(prefix + "real", "<f8", answer.shape, bytes_as<double>(answer.real));
  }

  void add_array(const std::string& name, std::string_view type, const Shape& shape,
                 const std::string& data) {
    files_.emplace_back(name, npy_header(type, shape) + data);
  }

  NpyFiles files_;
};

}  // namespace

Export export_npz(const Case& test, const Accuracy& accuracy) {
  Archive archive;
  archive.accuracy = accuracy;
  archive.add_case(test);
  return {archive.finish(), {}};
}

}  // namespace quantcheck
