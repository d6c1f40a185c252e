// Defines the entry points of each file format that this build lacks, so that they tell the user
// why. models/formats.cmake defines a macro with the reason for each such format.
#include "missing_formats.h"

#include "models/export/export.h"
#include "models/onnx/graph.h"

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
QuantizedModel onnx_file::model_of(Graph, const Shapes&) {
  refuse_format("ONNX", QUANTCHECK_WHY_NO_ONNX);
}
#endif

#ifdef QUANTCHECK_WHY_NO_TFLITE
QuantizedModel read_tflite(std::string_view, const Shapes&) {
  refuse_format("TFLite", QUANTCHECK_WHY_NO_TFLITE);
}
Export write_tflite(Case, const TfliteOptions&) {
  refuse_format("TFLite", QUANTCHECK_WHY_NO_TFLITE);
}
#endif

#ifdef QUANTCHECK_WHY_NO_NPZ
Export export_npz(const Case&, const Accuracy&) { refuse_format(".npz", QUANTCHECK_WHY_NO_NPZ); }
#endif

}  // namespace quantcheck
