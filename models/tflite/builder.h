// TfliteBuilder has the steps that the writers of TFLite layers and of other operators share.
#pragma once

#include "models/tflite/file.h"
#include "models/writing.h"

namespace quantcheck {

inline constexpr std::string_view kTfliteFormat = "TFLite";

// Returns the padding that gives the case's windows, or throws Error. Pads past the last window do
// not matter.
fb::Padding padding_of(const Case& test);

class TfliteBuilder {
 protected:
  explicit TfliteBuilder(Export file);

  // These return the tensor's index.
  int32_t add_tensor(const std::string& name, const Tensor& tensor, std::string_view bytes,
                     int32_t axis = 0);
  int32_t add_constant(const std::string& name, const Tensor& tensor, int32_t axis = 0);

  struct Builtin {
    int32_t code;
    int32_t version;
    std::string_view first_release;
    fb::Options options_type = fb::Options::NONE;
    flatbuffers::Offset<void> options = {};
  };
  // Ends the model with its one operator, which reads operands_.
  Export finish_model(const Builtin& op, const Output& output, const Shape& shape);

  Export file_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<int32_t> inputs_;
  std::vector<int32_t> operands_;

 private:
  uint32_t add_buffer(std::string_view bytes);

  std::vector<flatbuffers::Offset<fb::Buffer>> buffers_;
  std::vector<flatbuffers::Offset<fb::Tensor>> tensors_;
};

}  // namespace quantcheck
