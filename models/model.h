// Holds a quantized model of any format, as `import`, `audit` and `check` see it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "models/dataflow.h"
#include "models/sizes.h"

namespace quantcheck {

struct Layer {
  Case test;  // The case is valid, except that only its constant inputs have data.
  // These are the parameters that the model states for an integer bias. They may be empty.
  std::vector<float> bias_scale;
  std::vector<int32_t> bias_zero_point;
  // Each entry tells the user where the case differs from the model, or assumes a run-time value.
  std::vector<std::string> assumptions;
  // These name the model's tensors at which the case begins and ends.
  std::vector<std::string> inputs;
  std::string output;
  bool transposes_input = false;  // The model's input has the case's last two axes swapped.
};

struct ModelNode {
  std::string name;  // The name and the type are safe to print.
  std::string type;  // This is the file's spelling, such as CONV_2D or QLinearConv.
  std::string kind;  // This is the float ONNX operator that does the same, such as Conv.
  // This has the first input's parameters, or those of all inputs of a concat, where they are
  // known.
  std::vector<Quantization> inputs;
  std::optional<Quantization> output;
  // If this is false, stored values pass through whatever the parameters say.
  bool requantizes = true;
  std::optional<Layer> layer;
  std::string skipped;  // This says why a node of a kind that cases cover has no layer.
  // True if that reason is an error in the model, and not a limit of quantcheck.
  bool invalid = false;
  // A node of a kind that cases cover has one, such as "8-bit", "16x8", "dynamic 8-bit" or "float".
  std::string number_format;
  // True for a further operator. `audit` needs only its parameters, and not its layer.
  bool is_further = false;
  // This is the node's position in the dataflow. A node in a subgraph, or in a GGUF file, has none.
  std::optional<size_t> position;

  // True if the operator is quantized and valid, but no case can hold it.
  bool is_unchecked() const { return !skipped.empty() && !invalid && number_format != "float"; }
};

struct QuantizedModel {
  std::string format;
  std::vector<ModelNode> operators;
  std::string sizes_note;  // This tells the user which sizes were chosen, and what was left out.
  Dataflow flow;

  std::vector<const ModelNode*> layers() const;
};

// Both functions tell ONNX, TFLite and GGUF apart by the content, trust nothing in it, and throw
// only Error. External data is refused unless `file` says where the model lies.
QuantizedModel parse_model(std::string_view bytes, const std::filesystem::path& file = {},
                           const Shapes& shapes = {});
QuantizedModel read_model(const std::filesystem::path& path, const Shapes& shapes = {});

}  // namespace quantcheck
