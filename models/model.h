// A quantized model, as import and audit see it, whatever its format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "models/sizes.h"

namespace quantcheck {

struct Quantization {
  DType dtype = DType::u8;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

struct Layer {
  Case test;  // Valid, except that its inputs have no data.
  // What the model states for an integer bias; empty if it states nothing.
  std::vector<float> bias_scale;
  std::vector<int32_t> bias_zero_point;
  std::vector<std::string> assumptions;  // What the model leaves to run time, or has otherwise.
  // The model's tensors that the case begins and ends with.
  std::vector<std::string> inputs;
  std::string output;
};

struct ModelNode {
  std::string name;                  // Like `type`, it is safe to print.
  std::string type;                  // As the file spells it: CONV_2D, QLinearConv.
  std::string kind;                  // The float ONNX operator that does the same: Conv.
  std::vector<Quantization> inputs;  // The first, or all of a concat's, where they are known.
  std::optional<Quantization> output;
  bool requantizes = true;  // Otherwise, stored values pass through whatever the parameters say.
  std::optional<Layer> layer;
  std::string skipped;   // Why a conv, FC, matmul or concat has no layer.
  bool invalid = false;  // That reason is a fault of the model, and no limit of ours.
  // Of a conv, FC, matmul or concat: "8-bit", "16x8", "dynamic 8-bit", "4-bit", "float" and so on.
  std::string number_format;

  // Quantized, and yet without a layer.
  bool is_unchecked() const { return !skipped.empty() && !invalid && number_format != "float"; }
};

struct QuantizedModel {
  std::string format;
  std::vector<ModelNode> operators;
  std::string sizes_note;  // Which open sizes were chosen.

  std::vector<const ModelNode*> layers() const;
};

// Both take ONNX or TFLite, by content, trust nothing in it, and throw only Error. External data
// must lie inside `folder`; without one it is refused.
QuantizedModel parse_model(std::string_view bytes, const std::filesystem::path& folder = {},
                           const Shapes& shapes = {});
QuantizedModel read_model(const std::filesystem::path& path, const Shapes& shapes = {});

}  // namespace quantcheck
