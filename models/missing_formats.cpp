// Defines the entry points of each file format that this build lacks, so that they tell the user
// why. models/formats.cmake defines a macro with the reason for each such format.
#include "missing_formats.h"

#include "models/arrays/npz.h"
#include "models/export/export.h"
#include "models/onnx/dataflow.h"

namespace quantcheck {
namespace {

[[noreturn, maybe_unused]] void refuse_format(std::string_view format, std::string_view reason) {
  throw Error(fmt::format("quantcheck was built without {} files: {}", format, reason));
}

}  // namespace

#ifdef QUANTCHECK_WHY_NO_ONNX
onnx_file::Graph onnx_file::parse(std::string_view, const std::filesystem::path&) {
  refuse_format("ONNX", QUANTCHECK_WHY_NO_ONNX);
}
Dataflow onnx_file::wiring_of(const Graph&, std::vector<const Node*>*) {
  refuse_format("ONNX", QUANTCHECK_WHY_NO_ONNX);
}
std::string onnx_file::cut_out(Graph, const Shapes&, std::vector<std::string>&,
                               const std::string&) {
  refuse_format("ONNX", QUANTCHECK_WHY_NO_ONNX);
}
QuantizedModel onnx_file::model_of(Graph, const Shapes&) {
  refuse_format("ONNX", QUANTCHECK_WHY_NO_ONNX);
}
#endif

#ifdef QUANTCHECK_WHY_NO_TFLITE
QuantizedModel read_tflite(std::string_view, const Shapes&) {
  refuse_format("TFLite", QUANTCHECK_WHY_NO_TFLITE);
}
std::string with_tflite_outputs(std::string, const std::vector<int32_t>&) {
  refuse_format("TFLite", QUANTCHECK_WHY_NO_TFLITE);
}
Export write_tflite(Case, const TfliteOptions&) {
  refuse_format("TFLite", QUANTCHECK_WHY_NO_TFLITE);
}
#endif

#ifdef QUANTCHECK_WHY_NO_NPZ
std::string format_npz(const NpyFiles&) { refuse_format(".npz", QUANTCHECK_WHY_NO_NPZ); }
std::vector<std::string> names_in_npz(const std::filesystem::path&) {
  refuse_format(".npz", QUANTCHECK_WHY_NO_NPZ);
}
Array read_from_npz(const std::filesystem::path&, size_t) {
  refuse_format(".npz", QUANTCHECK_WHY_NO_NPZ);
}
#endif

}  // namespace quantcheck
