#include "models/tflite/writer.h"

#include "models/tflite/builder.h"
#include "models/tflite/operators.h"
#include "oracle/contract.h"

namespace quantcheck {
namespace {

using flatbuffers::Offset;

void require_hybrid(const Case& test) {
  const Tensor& w = test.weights;
  require_part(test.input().dtype == DType::f32 && test.output.dtype == DType::f32, kTfliteFormat,
               "float sums from {} to {}: it has them only in f32", name_of(test.input().dtype),
               name_of(test.output.dtype));
  require_part(w.offset.empty(), kTfliteFormat, "weights.offset");
  require_part(
      test.quantizer == Quantizer::row_asymmetric || test.quantizer == Quantizer::row_symmetric,
      kTfliteFormat, "the quantizer {}: it has row-symmetric and row-asymmetric",
      name_of(test.quantizer));
  if (w.block == 0) return;
  require_part(test.quantizer == Quantizer::row_asymmetric, kTfliteFormat,
               "the quantizer row-symmetric with blocks: they have row-asymmetric");
  require_part(
      w.dtype == DType::s4 && w.shape[1] % w.block == 0 &&
          (w.shape[1] % 2 == 0 || is_layer_of(test, Format::tflite)) &&
          form_of(test).op != Form::Operator::batch_matmul,
      kTfliteFormat,
      "weights.block, except in a FULLY_CONNECTED of s4 with an even depth of whole blocks");
  for (const float scale : w.scale)
    require_part(is_value_of(DType::f16, scale), kTfliteFormat,
                 "weights.scale {}: a block's is an f16", scale);
}

void require_types(const Case& test) {
  const DType type = test.output.dtype;
  if (test.has_float_sums()) {
    require_hybrid(test);
  } else {
    require_part(is_quantized(type), kTfliteFormat,
                 "output.dtype {}: of integer sums it writes u8, s8 or s16", name_of(type));
    require_part(!test.has_bias(DType::f32), kTfliteFormat, "an f32 bias: it takes s32");
  }
  for (const Tensor& input : test.inputs) {
    require_part(input.dtype == type, kTfliteFormat, "an input of {} with an output of {}",
                 name_of(input.dtype), name_of(type));
  }
  if (is_concat(test)) return;
  const DType weights = test.weights.dtype;
  require_part(type == DType::u8 ? weights == type : lowest(weights) < 0, kTfliteFormat,
               "weights of {} with activations of {}", name_of(weights), name_of(type));
  if (is_layer_of(test, Format::tflite)) return;
  const std::vector<int32_t>& zeros = test.weights.zero_point;
  require_part(type == DType::u8 || std::ranges::count(zeros, 0) == std::ssize(zeros),
               kTfliteFormat, "weights.zero_point: for {} it must be 0", name_of(weights));
  require_part(type != DType::s16 || test.input().zero_point[0] == 0, kTfliteFormat,
               "the zero_point of an s16 input: it must be 0");
  require_part(type != DType::u8 || zeros.size() == 1, kTfliteFormat,
               "weights.scale per channel or group for u8: only s8 has that");
}

Form::Operator operator_of_shape(const Case& test) {
  using enum Form::Operator;
  const Form::Operator named = form_of(test).op;
  if (is_concat(test)) return concatenation;
  if (!is_conv(test)) return named == batch_matmul ? batch_matmul : fully_connected;
  require_part(test.windows.size() <= 2, kTfliteFormat,
               "3 spatial axes: its 3D convs are float only");
  padding_of(test);
  if (test.op == Op::conv) {
    if (format_of(named) == Format::tflite) return named;
    return test.groups > 1 && test.weights.shape.back() == 1 ? depthwise_conv_2d : conv_2d;
  }
  require_part(test.groups == 1, kTfliteFormat, "groups in a transposed conv");
  for (const Window& window : test.windows)
    require_part(window.dilation == 1, kTfliteFormat, "dilations in a transposed conv");
  return transpose_conv;
}

class TfliteWriter : TfliteBuilder {
 public:
  TfliteWriter(Case test, const TfliteOptions& options)
      : TfliteBuilder(begin_model(test, kTfliteFormat)),
        op_(tflite_operator_for(test)),
        test_(without_group_parameters(std::move(test))),
        form_(form_of(test_)),
        is_models_layer_(is_layer_of(test_, Format::tflite)),
        options_(options) {}

  Export write() {
    require_part(!is_wide() || test_.output.zero_point == 0 || is_models_layer_, kTfliteFormat,
                 "the zero_point of an s16 output: it must be 0");
    if (is_conv(test_)) prepare_conv();
    for (const Tensor& input : test_.inputs)
      inputs_.push_back(add_tensor(input_name(test_, inputs_.size()), input, {}));
    operands_ = inputs_;
    if (is_hybrid()) note_hybrid_limits();
    if (is_concat(test_)) return concat();
    if (op_ == Form::Operator::batch_matmul) return matmul();
    const int32_t bias = test_.bias ? add_bias() : -1;
    const auto activation = static_cast<fb::Activation>(tflite_activation_for(test_));
    if (is_conv(test_)) return conv(bias, activation);
    operands_.insert(operands_.end(), {add_constant("weights", test_.weights), bias});
    const bool keeps = test_.input().shape.size() != 2;
    return finish(fc_version(keeps), fb::CreateFullyConnected(builder_, activation, 0, keeps,
                                                              is_asymmetric(), bias_type()));
  }

 private:
  bool is_signed() const { return test_.output.dtype == DType::s8; }
  bool is_wide() const { return test_.output.dtype == DType::s16; }
  bool is_hybrid() const { return test_.has_float_sums(); }
  bool is_asymmetric() const { return test_.quantizer == Quantizer::row_asymmetric; }
  bool has_int4() const { return test_.weights.dtype == DType::s4; }
  bool is_per_channel() const { return test_.weights.scale.size() > 1; }

  // Without quantized_bias_type, TFLite reads the bias of an s16 operator as int64. FLOAT32 is the
  // option's default, and leaves it out of the file.
  fb::Type bias_type() const {
    if (is_wide() && test_.has_bias(DType::s32)) return fb::Type::INT32;
    return is_wide() && options_.names_s64_bias ? fb::Type::INT64 : fb::Type::FLOAT32;
  }
  bool names_bias_type() const { return bias_type() != fb::Type::FLOAT32; }

  int fc_version(bool keeps) const {
    if (test_.weights.dtype == DType::s2) return 14;
    if (is_wide() && has_int4()) return 13;
    if (is_hybrid() && is_per_channel() && !has_int4()) return 12;
    if (names_bias_type()) return 11;
    if (is_signed() && has_int4()) return 10;
    if (is_asymmetric()) return 9;
    if (is_wide()) return 7;
    if (keeps) return 5;
    if (is_hybrid()) return 3;
    return is_signed() ? 4 : 1;
  }

  int conv_version() const {
    if (names_bias_type()) return 8;
    if (test_.groups > 1) return 6;
    if (is_wide()) return 4;
    if (is_hybrid()) return is_per_channel() ? 5 : 2;
    if (is_signed()) return has_int4() ? 7 : 3;
    return 1;
  }

  int depthwise_version(bool dilated) const {
    if (is_wide()) return 5;
    if (is_hybrid()) return 6;
    if (is_signed()) return has_int4() ? 7 : 3;
    return dilated ? 2 : 1;
  }

  // A conv cannot name its quantizer in a model, so it gets the one that its kernel picks.
  void note_hybrid_limits() {
    const Quantizer own = tflite_facts::quantizer_of(test_, op_, is_asymmetric());
    if (own != test_.quantizer) {
      file_.notes.push_back(
          fmt::format("the model cannot ask for {}; the reference kernel's quantizer is {}",
                      name_of(test_.quantizer), name_of(own)));
    }
    if (test_.weights.block > 0)
      file_.notes.emplace_back(
          "blocks need LiteRT: TensorFlow 2.19 loads them, and has no code for them");
  }

  void prepare_conv() {
    if (test_.layout == Layout::nchw) file_.notes.emplace_back("the tensors are now NHWC");
    if (test_.windows.size() == 1) {
      for (Tensor* tensor : {&test_.input(), &test_.weights})
        tensor->shape.insert(tensor->shape.begin() + 1, 1);
      test_.windows.insert(test_.windows.begin(), Window{});
      file_.notes.emplace_back("the 1D conv is now a 2D conv of height 1");
    }
    if (test_.bias || test_.op != Op::conv) return;
    test_.bias = Bias{is_hybrid() ? DType::f32 : (is_wide() ? DType::s64 : DType::s32),
                      std::vector<double>(test_.output_channels())};
    file_.notes.emplace_back("a bias of zeros is added: TFLite's convs require one");
  }

  int32_t add_bias() {
    const DType type = is_hybrid() ? DType::f32 : test_.bias->dtype;
    return add_tensor("bias", bias_parameters(test_, type), bytes_of(type, test_.bias->data));
  }

  // Adds the weights with the output channels as their last axis.
  int32_t add_transposed_weights(const Shape& shape) {
    Tensor weights = test_.weights;
    weights.shape = shape;
    weights.data = transposed(weights.data, test_.output_channels());
    return add_constant("weights", weights, static_cast<int32_t>(shape.size() - 1));
  }

  Export matmul() {
    operands_.push_back(add_transposed_weights({test_.weights.shape[1], test_.weights.shape[0]}));
    const int version = is_wide() ? 3 : (is_signed() ? 2 : 1);
    return finish(is_asymmetric() ? 4 : version,
                  fb::CreateMatMul(builder_, false, false, is_asymmetric()));
  }

  Export conv(int32_t bias, fb::Activation activation) {
    const Geometry g = geometry_of(test_);
    const fb::Padding padding = padding_of(test_);
    const Axis& h = g.axes[0];
    const Axis& w = g.axes[1];
    if (op_ == Form::Operator::transpose_conv) {
      const Shape shape = g.output_shape();
      operands_ = {add_constant("shape", {DType::s32, {4}, {}, {}, {shape.begin(), shape.end()}}),
                   add_constant("weights", test_.weights), inputs_[0]};
      if (bias >= 0) operands_.push_back(bias);
      int version = bias >= 0 ? 3 : (test_.weights.dtype == DType::u8 ? 1 : 2);
      if (activation != fb::Activation::NONE) version = 4;
      return finish(
          names_bias_type() ? 5 : version,
          fb::CreateTransposeConv(builder_, padding, w.stride, h.stride, activation, bias_type()));
    }
    if (op_ == Form::Operator::conv_2d) {
      operands_.insert(operands_.end(), {add_constant("weights", test_.weights), bias});
      return finish(conv_version(),
                    fb::CreateConv(builder_, padding, w.stride, h.stride, activation, w.dilation,
                                   h.dilation, bias_type()));
    }
    operands_.insert(operands_.end(),
                     {add_transposed_weights({1, h.kernel, w.kernel, g.output_channels()}), bias});
    return finish(depthwise_version(h.dilation > 1 || w.dilation > 1),
                  fb::CreateDepthwise(builder_, padding, w.stride, h.stride, g.group_outputs,
                                      activation, w.dilation, h.dilation));
  }

  Export concat() {
    const Output& output = test_.output;
    for (const Tensor& input : test_.inputs) {
      require_part(!is_signed() || is_models_layer_ ||
                       (input.scale[0] == output.scale && input.zero_point[0] == output.zero_point),
                   kTfliteFormat,
                   "an s8 concat whose inputs differ from the output in scale or zero_point");
    }
    return finish(is_signed() ? 2 : 1, fb::CreateConcat(builder_, test_.axis));
  }

  template <class Options>
  Export finish(int version, Offset<Options> options) {
    if (is_models_layer_) version = form_.version;
    using enum Form::Operator;
    for (const auto& [capped, newest] :
         {std::pair(fully_connected, 11), {depthwise_conv_2d, 6}, {batch_matmul, 3}}) {
      if (options_.is_for_reference && op_ == capped) version = std::min(version, newest);
    }
    return finish_model(
        {tflite_facts::find_operator(op_).code, version, tflite_facts::first_release(op_, version),
         fb::OptionsTraits<Options>::enum_value, options.Union()},
        test_.output, output_shape(test_));
  }

  Form::Operator op_;
  Case test_;
  Form form_;
  bool is_models_layer_;
  TfliteOptions options_;
};

}  // namespace

Form::Operator tflite_operator_for(const Case& test) {
  using enum Form::Operator;
  require_plain_codes(test, kTfliteFormat);
  require_types(test);
  const Form::Operator op = operator_of_shape(test);
  require_part(op != concatenation || !test.output.is_clamped(), kTfliteFormat,
               "output.min or output.max in a concat");
  if (op == concatenation || is_layer_of(test, Format::tflite)) return op;
  const int bits = bits_of(test.weights.dtype);
  const bool takes_int4 = op == conv_2d || (op == depthwise_conv_2d && !test.has_float_sums());
  require_part(bits == 8 || op == fully_connected || (bits == 4 && takes_int4), kTfliteFormat,
               "weights of {} in a {} of {}", name_of(test.weights.dtype), name_of(op),
               name_of(test.output.dtype));
  require_part(
      op != depthwise_conv_2d || test.output.dtype != DType::s16 || !test.has_bias(DType::s32),
      kTfliteFormat, "an s32 bias in a depthwise conv of s16: it takes s64");
  return op;
}

Form::Activation tflite_activation_for(const Case& test) {
  using enum Form::Activation;
  const Output& output = test.output;
  Form::Activation found = form_of(test).activation;
  for (const Form::Activation activation : {relu, relu_n1_to_1, relu6}) {
    const Output fused = clamps_of(activation, output).front();
    // A case that sets output.min keeps its ReLU, even if that clamps nothing.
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
  return found;
}

Export write_tflite(Case test, const TfliteOptions& options) {
  if (is_further_operator(test.op)) return write_tflite_operator(std::move(test), options);
  return TfliteWriter(std::move(test), options).write();
}

}  // namespace quantcheck
