// One TFLite operator, laid out as TensorFlow's converter lays it out.
#include <tflite_schema.h>

#include <algorithm>

#include "generators/edits.h"
#include "models/export/common.h"
#include "models/tflite/operators.h"

namespace quantcheck {
namespace {

namespace fb = tflite_file;
using flatbuffers::Offset;

constexpr std::string_view kTfliteFormat = "TFLite";

// The named activation, or else the first that gives the clamp.
fb::Activation activation_of(const Case& test) {
  using enum Form::Activation;
  const Output& output = test.output;
  Form::Activation found = form_of(test).activation;
  for (const Form::Activation activation : {relu, relu_n1_to_1, relu6}) {
    const Output fused = clamps_of(activation, output).front();
    // A ReLU that clamps nothing stays a ReLU.
    if (found == none && (output.is_clamped() || (activation == relu && output.min)) &&
        fused.lower_clamp() == output.lower_clamp() && fused.upper_clamp() == output.upper_clamp())
      found = activation;
  }
  require_part(found != none || !output.is_clamped(), kTfliteFormat,
               "output.min {} and output.max {}: it fuses only ReLU, ReLU6 and the range -1 to 1",
               output.lower_clamp(), output.upper_clamp());
  const double bound = found == relu6 ? 6 : (found == relu_n1_to_1 ? 1 : 0);
  require_part(bound / output.scale.value_or(1) < 0x1p31 - 256, kTfliteFormat,
               "{} at output.scale {}: its bound leaves int32", name_of(found),
               output.scale.value_or(1));
  return static_cast<fb::Activation>(found);
}

// Pads past the last window do not matter.
fb::Padding padding_of(const Case& test) {
  if (form_of(test).padding == Form::Padding::same_upper) return fb::Padding::SAME;
  const Geometry geometry = geometry_of(test);
  bool same = true;
  bool valid = true;
  for (int i = 0; i < geometry.rank; ++i) {
    const Axis& axis = geometry.axes[i];
    int64_t wide = axis.size;
    int64_t narrow = geometry.output_size(i);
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

void require_types(const Case& test) {
  const DType type = test.output.dtype;
  require_part(is_8_bit(type), kTfliteFormat, "output.dtype {}: it writes u8 or s8", name_of(type));
  for (const Tensor& input : test.inputs) {
    require_part(input.dtype == type, kTfliteFormat, "an input of {} with an output of {}",
                 name_of(input.dtype), name_of(type));
  }
  if (test.is_concat()) return;
  require_part(test.weights.dtype == type, kTfliteFormat, "weights of {} with activations of {}",
               name_of(test.weights.dtype), name_of(type));
  require_part(!test.has_bias(DType::f32), kTfliteFormat, "an f32 bias: it takes s32");
  if (is_layer_of(test, Format::tflite)) return;
  const std::vector<int32_t>& zeros = test.weights.zero_point;
  require_part(type == DType::u8 || std::ranges::count(zeros, 0) == std::ssize(zeros),
               kTfliteFormat, "weights.zero_point: for s8 it must be 0");
  require_part(type == DType::s8 || zeros.size() == 1, kTfliteFormat,
               "weights.scale per channel or group for u8: only s8 has that");
}

class TfliteWriter {
 public:
  TfliteWriter(const Case& test, Export& file)
      : test_(without_group_parameters(test)), form_(form_of(test)), file_(file) {}

  void write() {
    add_buffer({});
    if (test_.is_conv()) prepare_conv();
    for (const Tensor& input : test_.inputs) {
      const std::string name =
          test_.is_concat() ? fmt::format("input_{}", inputs_.size()) : "input";
      inputs_.push_back(add_tensor(name, input, {}));
    }
    operands_ = inputs_;
    if (test_.is_concat()) return concat();
    if (form_.op == Form::Operator::batch_matmul) return matmul();
    const int32_t bias = test_.bias ? add_bias() : -1;
    const fb::Activation activation = activation_of(test_);
    if (test_.is_conv()) return conv(bias, activation);
    operands_.insert(operands_.end(), {add_constant("weights", test_.weights), bias});
    const bool keeps = test_.input().shape.size() != 2;
    finish(Form::Operator::fully_connected, keeps ? 5 : (is_signed() ? 4 : 1),
           fb::CreateFullyConnected(builder_, activation, 0, keeps));
  }

 private:
  bool is_signed() const { return test_.output.dtype == DType::s8; }

  void prepare_conv() {
    require_part(test_.windows.size() <= 2, kTfliteFormat,
                 "3 spatial axes: its 3D convs are float only");
    if (test_.layout == Layout::nchw) file_.notes.emplace_back("the tensors are now NHWC");
    if (test_.windows.size() == 1) {
      insert_axis(test_, 0);
      file_.notes.emplace_back("the 1D conv is now a 2D conv of height 1");
    }
    if (test_.bias || test_.op != Op::conv) return;
    test_.bias = Bias{DType::s32, std::vector<double>(test_.output_channels())};
    file_.notes.emplace_back("a bias of zeros is added: TFLite's convs require one");
  }

  uint32_t add_buffer(std::string_view bytes) {
    Offset<flatbuffers::Vector<uint8_t>> data;
    if (!bytes.empty()) {
      builder_.ForceVectorAlignment(bytes.size(), 1, 16);
      data = builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
    buffers_.push_back(fb::CreateBuffer(builder_, data));
    return buffers_.size() - 1;
  }

  int32_t add_tensor(const std::string& name, const Tensor& tensor, std::string_view bytes,
                     int32_t axis = 0) {
    constexpr fb::Type kTypes[] = {fb::Type::UINT8, fb::Type::INT8, fb::Type::INT32};
    const std::vector<int32_t> shape(tensor.shape.begin(), tensor.shape.end());
    const std::vector<int64_t> zeros(tensor.zero_point.begin(), tensor.zero_point.end());
    const uint32_t buffer = add_buffer(bytes);
    Offset<fb::Parameters> parameters;
    if (!zeros.empty()) {
      parameters = fb::CreateParametersDirect(builder_, &tensor.scale, &zeros, 0,
                                              zeros.size() > 1 ? axis : 0);
    }
    tensors_.push_back(fb::CreateTensorDirect(builder_, &shape,
                                              kTypes[static_cast<int>(tensor.dtype)], buffer,
                                              name.c_str(), parameters, false, 0, nullptr, true));
    return static_cast<int32_t>(tensors_.size() - 1);
  }

  int32_t add_constant(const std::string& name, const Tensor& tensor, int32_t axis = 0) {
    return add_tensor(name, tensor, pack(tensor.dtype, values_of(tensor.data)), axis);
  }

  int32_t add_bias() {
    Tensor bias{DType::s32, {test_.output_channels()}, test_.weights.scale};
    for (float& scale : bias.scale) scale *= test_.input().scale[0];
    bias.zero_point.assign(bias.scale.size(), 0);
    return add_tensor("bias", bias, pack(DType::s32, test_.bias->data));
  }

  void matmul() {
    Tensor weights = test_.weights;
    std::ranges::reverse(weights.shape);
    for (int64_t i = 0; i < std::ssize(weights.data); ++i) {
      weights.data[i % weights.shape[0] * weights.shape[1] + i / weights.shape[0]] =
          test_.weights.data[i];
    }
    operands_.push_back(add_constant("weights", weights, 1));
    finish(form_.op, is_signed() ? 2 : 1, fb::CreateMatMul(builder_));
  }

  void conv(int32_t bias, fb::Activation activation) {
    const Geometry g = geometry_of(test_);
    const fb::Padding padding = padding_of(test_);
    const Axis& h = g.axes[0];
    const Axis& w = g.axes[1];
    const bool dilated = h.dilation > 1 || w.dilation > 1;
    if (test_.op == Op::conv_transpose) {
      require_part(g.groups == 1, kTfliteFormat, "groups in a transposed conv");
      require_part(!dilated, kTfliteFormat, "dilations in a transposed conv");
      const Shape shape = g.output_shape();
      operands_ = {add_constant("shape", {DType::s32, {4}, {}, {}, {shape.begin(), shape.end()}}),
                   add_constant("weights", test_.weights), inputs_[0]};
      if (bias >= 0) operands_.push_back(bias);
      const int version = bias >= 0 ? 3 : (is_signed() ? 2 : 1);
      return finish(Form::Operator::transpose_conv,
                    activation == fb::Activation::NONE ? version : 4,
                    fb::CreateTransposeConv(builder_, padding, w.stride, h.stride, activation));
    }
    const bool is_depthwise = format_of(form_.op) == Format::tflite
                                  ? form_.op == Form::Operator::depthwise_conv_2d
                                  : g.groups > 1 && g.group_inputs == 1;
    if (!is_depthwise) {
      operands_.insert(operands_.end(), {add_constant("weights", test_.weights), bias});
      return finish(Form::Operator::conv_2d, g.groups > 1 ? 6 : (is_signed() ? 3 : 1),
                    fb::CreateConv(builder_, padding, w.stride, h.stride, activation, w.dilation,
                                   h.dilation));
    }
    Tensor weights = test_.weights;
    weights.shape = {1, h.kernel, w.kernel, g.output_channels()};
    for (int64_t i = 0; i < std::ssize(weights.data); ++i)
      weights.data[i % g.taps() * g.output_channels() + i / g.taps()] = test_.weights.data[i];
    operands_.insert(operands_.end(), {add_constant("weights", weights, 3), bias});
    finish(Form::Operator::depthwise_conv_2d, is_signed() ? 3 : (dilated ? 2 : 1),
           fb::CreateDepthwise(builder_, padding, w.stride, h.stride, g.group_outputs, activation,
                               w.dilation, h.dilation));
  }

  void concat() {
    const Output& output = test_.output;
    require_part(!output.is_clamped(), kTfliteFormat, "output.min or output.max in a concat");
    for (const Tensor& input : test_.inputs) {
      require_part(!is_signed() || is_layer_of(test_, Format::tflite) ||
                       (input.scale[0] == output.scale && input.zero_point[0] == output.zero_point),
                   kTfliteFormat,
                   "an s8 concat whose inputs differ from the output in scale or zero_point");
    }
    finish(Form::Operator::concatenation, is_signed() ? 2 : 1,
           fb::CreateConcat(builder_, test_.axis));
  }

  template <class Options>
  void finish(Form::Operator op, int version, Offset<Options> options) {
    if (op == form_.op && form_.version > 0) version = form_.version;
    const int32_t code = tflite_facts::find_operator(op).code;
    const Output& output = test_.output;
    const std::vector<int32_t> outputs{add_tensor(
        "output", {output.dtype, output_shape(test_), {*output.scale}, {output.zero_point}}, {})};
    const std::vector operators{fb::CreateOperatorDirect(builder_, 0, &operands_, &outputs,
                                                         fb::OptionsTraits<Options>::enum_value,
                                                         options.Union())};
    const std::vector graphs{
        fb::CreateGraphDirect(builder_, &tensors_, &inputs_, &outputs, &operators, "main")};
    const std::vector codes{
        fb::CreateOperatorCode(builder_, static_cast<int8_t>(code), 0, version, code)};
    std::string runtime(tflite_facts::first_release(op, version));
    runtime.resize(16);  // As the converter pads it.
    // A FlatBuffer whose root table has no field: nothing was converted.
    constexpr char kNoConversion[] = {8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0};
    const std::vector metadata{
        fb::CreateMetadataDirect(builder_, "min_runtime_version", add_buffer(runtime)),
        fb::CreateMetadataDirect(builder_, "CONVERSION_METADATA",
                                 add_buffer({kNoConversion, sizeof kNoConversion}))};
    const std::vector<Offset<fb::Opaque>> signatures;
    fb::FinishModelBuffer(
        builder_, fb::CreateModelDirect(builder_, 3, &codes, &graphs, "quantcheck", &buffers_,
                                        &metadata, &signatures));
    file_.bytes.assign(reinterpret_cast<const char*>(builder_.GetBufferPointer()),
                       builder_.GetSize());
  }

  Case test_;
  Form form_;
  Export& file_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<fb::Buffer>> buffers_;
  std::vector<Offset<fb::Tensor>> tensors_;
  std::vector<int32_t> inputs_;
  std::vector<int32_t> operands_;
};

}  // namespace

Export export_tflite(const Case& test) {
  Export file;
  begin_model(test, kTfliteFormat, file);
  require_types(test);
  TfliteWriter(test, file).write();
  return file;
}

}  // namespace quantcheck
