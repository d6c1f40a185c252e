#include "models/tflite/builder.h"

namespace quantcheck {

using flatbuffers::Offset;

fb::Padding padding_of(const Case& test) {
  if (form_of(test).padding == Form::Padding::same_upper) return fb::Padding::SAME;
  const Geometry geometry = geometry_of(test);
  const Shape output = output_shape(test);
  bool same = true;
  bool valid = true;
  for (int i = 0; i < geometry.rank; ++i) {
    const Axis& axis = geometry.axes[i];
    int64_t wide = axis.size;
    int64_t narrow = output[i + 1];
    if (geometry.op == Op::conv_transpose) std::swap(wide, narrow);
    Window padded = axis;
    pad_to_same(padded, wide, axis.kernel);
    same = same && axis.pad_begin == padded.pad_begin && narrow == (wide - 1) / axis.stride + 1;
    valid = valid && axis.pad_begin == 0 && wide >= axis.kernel_span() &&
            narrow == (wide - axis.kernel_span()) / axis.stride + 1;
  }
  require_part(
      same || valid, kTfliteFormat,
      "pads_begin and pads_end: it has only SAME and VALID padding, and these are neither");
  return valid ? fb::Padding::VALID : fb::Padding::SAME;
}

TfliteBuilder::TfliteBuilder(Export file) : file_(std::move(file)) { add_buffer({}); }

uint32_t TfliteBuilder::add_buffer(std::string_view bytes) {
  Offset<flatbuffers::Vector<uint8_t>> data;
  if (!bytes.empty()) {
    builder_.ForceVectorAlignment(bytes.size(), 1, 16);
    data = builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  buffers_.push_back(fb::CreateBuffer(builder_, data));
  return buffers_.size() - 1;
}

int32_t TfliteBuilder::add_tensor(const std::string& name, const Tensor& tensor,
                                  std::string_view bytes, int32_t axis) {
  const std::vector<int32_t> shape(tensor.shape.begin(), tensor.shape.end());
  const std::vector<int64_t> zeros(tensor.zero_point.begin(), tensor.zero_point.end());
  const uint32_t buffer = add_buffer(bytes);
  Offset<fb::Parameters> parameters;
  if (tensor.block > 0) {
    const int32_t scales =
        add_tensor(name + "_scale", {DType::f16, {shape[0], tensor.blocks_per_row()}},
                   bytes_of(DType::f16, {tensor.scale.begin(), tensor.scale.end()}));
    const auto blocks = fb::CreateBlocks(builder_, scales, -1, static_cast<int32_t>(tensor.block));
    parameters = fb::CreateParameters(builder_, 0, 0, fb::Details::Blocks, blocks.Union());
  } else if (!zeros.empty() && !is_float(tensor.dtype)) {
    parameters = fb::CreateParametersDirect(builder_, &tensor.scale, &zeros, fb::Details::NONE, 0,
                                            zeros.size() > 1 ? axis : 0);
  }
  const fb::Type type =
      std::ranges::find(kStoredTypes, tensor.dtype, &std::pair<DType, fb::Type>::first)->second;
  tensors_.push_back(fb::CreateTensorDirect(builder_, &shape, type, buffer, name.c_str(),
                                            parameters, false, 0, nullptr, true));
  return static_cast<int32_t>(tensors_.size() - 1);
}

int32_t TfliteBuilder::add_constant(const std::string& name, const Tensor& tensor, int32_t axis) {
  return add_tensor(name, tensor,
                    pack_codes(tensor.dtype, bytes_of_codes(tensor.dtype, tensor.data)), axis);
}

Export TfliteBuilder::finish_model(const Builtin& op, const Output& output, const Shape& shape) {
  const std::vector<int32_t> outputs{add_tensor(
      "output", {output.dtype, shape, {output.scale.value_or(1)}, {output.zero_point}}, {})};
  const std::vector operators{
      fb::CreateOperatorDirect(builder_, 0, &operands_, &outputs, op.options_type, op.options)};
  const std::vector graphs{
      fb::CreateGraphDirect(builder_, &tensors_, &inputs_, &outputs, &operators, "main")};
  // The first field for the code is a byte, whose last value stands for all later codes.
  const std::vector codes{fb::CreateOperatorCode(
      builder_, static_cast<int8_t>(std::min(op.code, 127)), 0, op.version, op.code)};
  std::string runtime(op.first_release);
  runtime.resize(16);  // The converter pads it to this length.
  // This is a FlatBuffer whose root table has no field, which says that nothing was converted.
  constexpr char kNoConversion[] = {8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0};
  const std::vector metadata{
      fb::CreateMetadataDirect(builder_, "min_runtime_version", add_buffer(runtime)),
      fb::CreateMetadataDirect(builder_, "CONVERSION_METADATA",
                               add_buffer({kNoConversion, sizeof kNoConversion}))};
  const std::vector<Offset<fb::Opaque>> signatures;
  fb::FinishModelBuffer(builder_, fb::CreateModelDirect(builder_, 3, &codes, &graphs, "quantcheck",
                                                        &buffers_, &metadata, &signatures));
  file_.bytes.assign(reinterpret_cast<const char*>(builder_.GetBufferPointer()),
                     builder_.GetSize());
  return std::move(file_);
}

}  // namespace quantcheck
