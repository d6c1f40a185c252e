#include "models/model.h"

#include <algorithm>

#include "corpus/store.h"
#include "models/gguf/reader.h"
#include "models/mapped_file.h"
#include "models/onnx/graph.h"
#include "models/reading.h"

namespace quantcheck {
namespace {

// An ONNX file has no signature, so the files that people confuse with a model are ruled out first.
void refuse_foreign(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint"},
      {"\x89HDF", "an HDF5 file"},
      {"\x1F\x8B", "compressed with gzip"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
      {"{", "JSON"},
      {"<", "HTML or XML"}};
  require(!bytes.empty(), "the file is empty");
  for (const auto& [signature, what] : kSignatures)
    require(!bytes.starts_with(signature), "not an ONNX, TFLite or GGUF model: it is {}", what);
  require(bytes.size() < 8 || bytes.substr(4, 4) != "ORTM",
          "this is ONNX Runtime's own .ort format; give the .onnx file that it was made from");
}

void require_quantized(const QuantizedModel& model) {
  const bool any = std::ranges::any_of(model.operators, [](const ModelNode& op) {
    return op.layer || op.invalid || op.output || !op.inputs.empty();
  });
  if (any) return;
  std::map<std::string, int64_t> counts;
  const ModelNode* first = nullptr;
  for (const ModelNode& op : model.operators) {
    if (op.is_unchecked()) ++counts[op.number_format];
    if (op.skipped.empty()) continue;
    if (first == nullptr || (op.is_unchecked() && !first->is_unchecked())) first = &op;
  }
  const auto most = std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  const std::string format = counts.empty() ? "float" : most->first;
  throw Error(fmt::format(
      "{} {} model: none of its {} operators is a quantized layer that a case can hold{}",
      format.starts_with('8') || format.starts_with("un") ? "an" : "a", format,
      model.operators.size(),
      first == nullptr ? "" : fmt::format(" ({}: {})", first->name, first->skipped)));
}

}  // namespace

std::vector<const ModelNode*> QuantizedModel::layers() const {
  std::vector<const ModelNode*> found;
  for (const ModelNode& op : operators) {
    if (op.layer) found.push_back(&op);
  }
  return found;
}

QuantizedModel parse_model(std::string_view bytes, const std::filesystem::path& file,
                           const Shapes& shapes) {
  if (is_gguf(bytes)) return read_gguf(bytes, shapes);
  const bool is_tflite = bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3";
  if (!is_tflite) refuse_foreign(bytes);
  QuantizedModel model = is_tflite ? read_tflite(bytes, shapes)
                                   : onnx_file::model_of(onnx_file::parse(bytes, file), shapes);
  require_quantized(model);
  return model;
}

QuantizedModel read_model(const std::filesystem::path& path, const Shapes& shapes) {
  // A GGUF file may be larger than the machine's memory.
  const MappedFile mapped(path);
  const std::string whole = is_gguf(mapped.bytes()) ? "" : read_file(path);
  const std::string_view bytes = is_gguf(mapped.bytes()) ? mapped.bytes() : whole;
  try {
    return parse_model(bytes, path, shapes);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace quantcheck
