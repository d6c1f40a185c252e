// What the exporters share.
#pragma once

#include <span>

#include "models/export/export.h"
#include "models/reading.h"

namespace quantcheck {

// They end the comment at the top, and tell an export from a user's source.
inline constexpr const char* kLastCommentOfC =
    "// Define CASE_DOUBLE_ROUNDING for a kernel that rounds twice, as gemmlowp does.\n";
inline constexpr const char* kLastCommentOfScript =
    "# Exits with status 1 if an output is wrong.\n";
inline constexpr const char* kLastCommentOfProgram =
    "// Prints the wrong outputs, or the crash, and exits with status 1.\n";
inline constexpr const char* kFirstLineOfReport = "<!-- Written by quantcheck export. -->\n";

template <class... Args>
void require_part(bool holds, std::string_view format, fmt::format_string<Args...> part,
                  Args&&... args) {
  require(holds, "{} cannot express {}", format, fmt::format(part, std::forward<Args>(args)...));
}

// Refuses earlier calls, and notes what else a model leaves to its runtime.
void begin_model(const Case& test, std::string_view format, Export& file);

// For a library or a file that has only static 8-bit layers.
void require_static_8_bit(const Case& test, std::string_view format);

// As a kernel gets it: a 16-bit float is its bits, and a code of under 8 bits has a byte to itself.
std::string_view c_type_of(DType type);

// The words that an archive or a source needs beside its arrays, where their types do not say it:
// "input_dtype" and "f16". None for a static 8-bit case.
std::vector<std::pair<std::string, std::string_view>> format_names(const Case& test);

// Little-endian, in elements of that type.
std::string pack(DType type, std::span<const double> values);
Values values_of(std::span<const int32_t> data);
// Its codes or its floats, in the case's layout.
Values values_in_layout(const Case& test, const Tensor& tensor);

inline constexpr std::pair<std::string_view, int64_t Window::*> kWindowFields[] = {
    {"strides", &Window::stride},
    {"dilations", &Window::dilation},
    {"pads_begin", &Window::pad_begin},
    {"pads_end", &Window::pad_end},
    {"output_padding", &Window::output_padding}};
Values per_axis(const Case& test, int64_t Window::* member);

// The weights in the order of ONNX and PyTorch: [outputs, inputs per group, taps...], or for a
// transposed conv [inputs, outputs per group, taps...]. The parameters are left as they are.
Tensor channels_first_weights(const Case& test);

// One entry per output channel, unless there is one in all.
Case without_group_parameters(Case test);

// As export_tflite(). TensorFlow 2.19's reference resolver lags behind its kernels, which never
// look at the operator's version, so this has the newest one that it loads.
Export export_tflite_for_reference(const Case& test);

// One call's results in the case's layout. `low` and `high` bound what the tolerance accepts.
struct RightAnswer {
  Shape shape;
  Values real;
  Values expected;
  Values low;
  Values high;
};
RightAnswer answer_of(const Case& test, Rounding rounding = Rounding::unspecified);

// Every call as a case of its own, in the order in which they run.
std::vector<Case> calls_of(const Case& test);

// Exact, separated by commas, in lines that start with `indent`.
std::string number_list(std::span<const double> values, std::string_view indent);

// The problem and the finding, in lines that are safe inside a comment.
std::string heading_of(const CaseFile& file, std::string_view comment);

}  // namespace quantcheck
