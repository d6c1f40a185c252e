#include "models/tflite/operator_reader.h"

#include "oracle/operators/attributes.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

using namespace attributes;

class TfliteOperatorReader {
 public:
  TfliteOperatorReader(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                       const fb::Operator& op, std::string_view type)
      : file_(file), graph_(graph), shapes_(shapes), op_(op), type_(type) {}

  Layer read(Op op) {
    test_.op = op;
    for (size_t i = 0; i < (operator_of(op).operands.has_input_list ? 2 : 1); ++i) add_input(i);
    if (op == Op::quantize && !is_float(test_.input().dtype)) test_.op = Op::requantize;
    read_output();
    read_options();
    if (operator_of(op).has(kKernelShape)) read_pool();
    if (op == Op::resize) read_resize();
    if (op == Op::pad) read_pad();
    if (op == Op::rearrange) read_movement();
    return layer_;
  }

  Layer read_movement_of_any_type() {
    test_.op = Op::rearrange;
    const TensorShapes::Entry& entry = shapes_.operand(op_.inputs(), 0);
    require(!file_.is_constant(input(0)), "it moves a constant");
    test_.inputs = {Tensor{.shape = input_shape(entry.name, entry.shape, layer_)}};
    read_movement();
    return layer_;
  }

 private:
  const fb::Tensor& input(size_t position) const {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.inputs(), position);
    require(tensor != nullptr, "input {} is missing", position);
    return *tensor;
  }

  // Returns a short list of integers, with `count` entries if that is given.
  Shape integers(size_t position, size_t count = 0) const {
    const std::optional<Shape>& values = shapes_.operand(op_.inputs(), position).values;
    require(values.has_value(), "input {} is not a short list of constants", position);
    require(count == 0 || values->size() == count, "input {} has {} values", position,
            values->size());
    return *values;
  }

  void add_input(size_t position) {
    const fb::Tensor& stored = input(position);
    const TensorShapes::Entry& entry = shapes_.operand(op_.inputs(), position);
    const bool is_real = test_.op == Op::quantize && stored.type() == fb::Type::FLOAT32;
    Tensor tensor =
        is_real ? Tensor{DType::f32} : tensor_of(TfliteFile::quantization_of(stored, "input"));
    tensor.shape = input_shape(entry.name, entry.shape, layer_);
    if (tensor.shape.empty()) tensor.shape = {1};
    if (!is_real) tensor.data = file_.codes_of(stored, tensor.dtype);
    require(tensor.data.empty() || std::ssize(tensor.data) == element_count(tensor.shape),
            "the constant input {} has another shape than its data", position);
    test_.inputs.push_back(std::move(tensor));
    layer_.inputs.push_back(entry.name);
  }

  void read_output() {
    const fb::Tensor* stored = TfliteFile::operand(graph_, op_.outputs(), 0);
    require(stored != nullptr, "the output is missing");
    layer_.output = shapes_.operand(op_.outputs(), 0).name;
    if (test_.op == Op::dequantize) {
      test_.output = {dtype_of(*stored, "output", is_float), std::nullopt};
      return;
    }
    const Quantization output = TfliteFile::quantization_of(*stored, "output");
    test_.output = {output.dtype, output.scale, output.zero_point};
  }

  // An operator that is stored without options has their defaults.
  void read_options() {
    if (const auto* o = op_.options_as_Add()) fuse_activation(test_, o->activation());
    if (const auto* o = op_.options_as_Sub()) fuse_activation(test_, o->activation());
    if (const auto* o = op_.options_as_Mul()) fuse_activation(test_, o->activation());
    if (const auto* o = op_.options_as_Softmax()) kBeta.set_real(test_, o->beta());
    if (const auto* o = op_.options_as_LeakyRelu()) kAlpha.set_real(test_, o->alpha());
    if (const auto* o = op_.options_as_Gelu()) kApproximate.set(test_, o->approximate() ? 1 : 0);
    if (const auto* o = op_.options_as_MatMul()) {
      kTransposeA.set(test_, o->transpose_input() ? 1 : 0);
      kTransposeB.set(test_, o->transpose_weights() ? 1 : 0);
    }
    if (test_.op == Op::softmax) test_.axis = std::ssize(test_.input().shape) - 1;
    if (test_.op == Op::mean || test_.op == Op::sum) {
      const fb::Reduce* o = op_.options_as_Reduce();
      set_reduced_axes(test_, integers(1), o != nullptr && o->keep_dimensions());
    }
    if (type_ == "RELU6") fuse_activation(test_, fb::Activation::RELU6);
    if (type_ == "RELU_0_TO_1")
      test_.output.max = clamps_of(Form::Activation::relu_n1_to_1, test_.output).front().max;
    require(type_ != "RELU_N1_TO_1", "no case has a clamp from -1 to 1 by itself");
  }

  void require_image() {
    require(test_.input().shape.size() == 4, "the input {} is not an image",
            to_string(test_.input().shape));
    test_.windows.resize(2);
  }

  void read_pool() {
    const fb::Pool* o = op_.options_as_Pool();
    require(o != nullptr, "its options are missing");
    require_image();
    for (size_t i = 0; i < 2; ++i) {
      const int64_t kernel = i == 0 ? o->height() : o->width();
      Window& window = test_.windows[i] = {i == 0 ? o->stride_h() : o->stride_w()};
      require_window(window);
      kKernelShape.set(test_, kernel, i);
      if (o->padding() == fb::Padding::SAME)
        pad_to_same(window, test_.input().shape[i + 1], kernel);
    }
    fuse_activation(test_, o->activation());
  }

  void read_resize() {
    require_image();
    const Shape sizes = integers(1, 2);
    for (size_t i = 0; i < 2; ++i) kSizes.set(test_, sizes[i], i);
    const auto coordinates_in = [](const auto* o) {
      if (o == nullptr || (!o->align_corners() && !o->half_pixel())) return Coordinates::asymmetric;
      require(!o->align_corners() || !o->half_pixel(),
              "it has both align_corners and half_pixel_centers");
      return o->half_pixel() ? Coordinates::half_pixel : Coordinates::align_corners;
    };
    const bool is_linear = type_ == "RESIZE_BILINEAR";
    const Coordinates coordinates = is_linear ? coordinates_in(op_.options_as_Bilinear())
                                              : coordinates_in(op_.options_as_Nearest());
    set_choice(test_, kCoordinates, coordinates);
    set_choice(test_, kInterpolation, is_linear ? Interpolation::linear : Interpolation::nearest);
    if (!is_linear && coordinates != Coordinates::asymmetric)
      set_choice(test_, kNearestMode, NearestMode::round_prefer_ceil);
  }

  void read_pad() {
    require(type_ != "MIRROR_PAD", "it pads with a reflection");
    const Shape pads = integers(1, 2 * test_.input().shape.size());
    std::array<Shape, 2> sides;
    for (size_t i = 0; i < pads.size(); ++i) sides[i % 2].push_back(pads[i]);
    kPadBefore.set_list(test_, sides[0]);
    kPadAfter.set_list(test_, sides[1]);
    if (TfliteFile::operand(graph_, op_.inputs(), 2) == nullptr) return;
    const Quantization own = TfliteFile::quantization_of(input(2), "value");
    const std::vector<int32_t> code = file_.codes_of(input(2), own.dtype);
    require(code.size() == 1, "the value is not one constant");
    kPadValue.set_real(test_, static_cast<float>(code[0] - own.zero_point) * own.scale);
  }

  void read_movement() {
    const size_t rank = test_.input().shape.size();
    if (type_ == "TRANSPOSE") return set_transpose(test_, integers(1, rank));
    if (type_ == "GATHER") {
      const fb::Gather* o = op_.options_as_Gather();
      require(o == nullptr || o->batch_dimensions() == 0, "it has batch dimensions");
      const std::vector<int32_t> indices = file_.codes_of(
          input(1), dtype_of(input(1), "index", [](DType type) { return type == DType::s32; }));
      require(!indices.empty(), "the indices are not a constant of the model");
      return set_gather(test_, o == nullptr ? 0 : o->axis(), {indices.begin(), indices.end()});
    }
    if (!type_.ends_with("SLICE"))
      return set_reshape(test_, shapes_.operand(op_.outputs(), 0).shape);
    begin_slice(test_);
    const Shape begins = integers(1);
    const Shape ends = integers(2, begins.size());
    require(begins.size() <= rank, "it slices {} axes", begins.size());
    for (size_t i = 0; i < begins.size(); ++i) {
      if (type_ == "SLICE") {
        slice_axis(test_, i, begins[i], ends[i] < 0 ? INT32_MAX : begins[i] + ends[i], 1);
      } else {
        read_strided_axis(i, begins[i], ends[i], integers(3, begins.size())[i]);
      }
    }
  }

  // An axis that the model drops keeps an extent of 1.
  void read_strided_axis(size_t axis, int64_t begin, int64_t end, int64_t step) {
    const fb::StridedSlice* o = op_.options_as_StridedSlice();
    require(o != nullptr && o->ellipsis_mask() == 0 && o->new_axis_mask() == 0 && !o->offset(),
            "it has an ellipsis, a new axis or an offset");
    const auto has = [&](int32_t mask) { return (mask >> axis & 1) != 0; };
    if (has(o->begin_mask())) begin = step > 0 ? 0 : -1;
    if (has(o->end_mask())) end = step > 0 ? INT32_MAX : INT32_MIN;
    if (has(o->shrink_mask()))
      return slice_axis(test_, axis, begin, begin == -1 ? INT32_MAX : begin + 1, 1);
    slice_axis(test_, axis, begin, end, step);
  }

  TfliteFile& file_;
  const fb::Graph& graph_;
  const TensorShapes& shapes_;
  const fb::Operator& op_;
  std::string_view type_;
  Layer layer_;
  Case& test_ = layer_.test;
};

}  // namespace

void fuse_activation(Case& test, fb::Activation activation) {
  const int code = static_cast<uint8_t>(activation);
  require<Unsupported>(code < std::ssize(names_of(Form::Activation{})),
                       "the fused activation {} is not a clamp", code);
  // Form::Activation has TFLite's codes.
  test.form.activation = static_cast<Form::Activation>(code);
  test.output = clamps_of(test.form.activation, test.output).front();
}

Layer read_tflite_operator(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                           const fb::Operator& stored, Op op, std::string_view type) {
  return TfliteOperatorReader(file, graph, shapes, stored, type).read(op);
}

Layer read_tflite_movement(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                           const fb::Operator& stored, std::string_view type) {
  return TfliteOperatorReader(file, graph, shapes, stored, type).read_movement_of_any_type();
}

}  // namespace quantcheck
