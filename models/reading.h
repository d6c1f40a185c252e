// Declares what the ONNX reader and the TFLite reader share.
//
// A model is untrusted, so a reader checks every index and size before it uses one. A damaged file
// throws Error out of the reader. An error inside one operator does not: add_layers() records it in
// that operator, and the rest of the model is still read.
#pragma once

#include <functional>

#include "models/elements.h"
#include "models/errors.h"
#include "models/model.h"
#include "oracle/operators/form.h"

namespace quantcheck {

// Limits how many values a reader unpacks. Many operators may share one tensor, so a small file
// could otherwise unpack to any size.
class Allowance {
 public:
  explicit Allowance(size_t file_bytes);
  void spend(int64_t values);

 private:
  int64_t left_;
};

inline constexpr size_t kMaxOperators = 200'000;
inline constexpr size_t kMaxModelRank = 16;

// Cuts the text short and replaces its control characters, so that it is safe to print.
std::string safe_text(std::string_view text, size_t longest = 200);

bool is_in(Names names, std::string_view name);
// Resolves an axis that may count from the end. Throws Misfit.
size_t axis_in(int64_t axis, size_t rank);

// Adds the operator once for each layer that `read` returns. A batch of weights has one layer for
// each matrix. If `read` throws Error, this adds the operator once, with that reason for having no
// layer.
void add_layers(ModelNode op, const Sizes& sizes, const std::function<std::vector<Layer>()>& read,
                QuantizedModel& model);

// Returns the operator beyond qc_op that computes a kind of node, if there is one.
std::optional<Op> further_operator_of(std::string_view kind);
// Works like add_layers(), for a node that `read` turns into such an operator. The readers know too
// little of these nodes to call a model invalid, so a flaw only leaves the node unchecked.
void add_further_layer(ModelNode op, const Sizes& sizes, const std::function<Layer()>& read,
                       QuantizedModel& model);

// Returns the case of a layer that only moves values. Throws Error if it is not valid.
Case movement_of(Layer layer);
// True if the formula has an operand for each of the node's inputs, and for nothing else that is
// computed as the model runs.
bool takes_inputs_of(const Formula& formula, const FlowNode& node);

// These give a case the attributes that both formats spell alike. `axes` and `axis` may count from
// the end. Each throws Error.
void set_reduced_axes(Case& test, const Shape& axes, bool keeps_dimensions);
void set_reshape(Case& test, const std::optional<Shape>& result);
void set_transpose(Case& test, const Shape& permutation);
void set_gather(Case& test, int64_t axis, Shape indices);
// Starts a slice that takes everything, which slice_axis() then narrows as Python would.
void begin_slice(Case& test);
void slice_axis(Case& test, size_t axis, int64_t begin, int64_t end, int64_t step);

// Returns what `read` gives, or nothing if the tensor is not quantized in a way that a case holds.
// Any other Error, such as a negative scale, marks the operator as invalid.
std::optional<Quantization> find_quantization(ModelNode& op,
                                              const std::function<Quantization()>& read);

// Returns the shape of the layer's input `name`. An unknown first axis counts only images or rows,
// so it becomes 1 and the layer gets a note. Any other unknown axis throws Unsupported.
Shape input_shape(const std::string& name, const std::optional<Shape>& shape, Layer& layer);
// Does the same for every input of a concat. Off the concat's axis, an unknown extent is taken from
// another input.
void set_concat_shapes(std::vector<std::optional<Shape>> shapes, int64_t axis, Layer& layer);
// Returns the shape of the rows that one matrix of `weights` meets in a batched matmul.
Shape rows_per_matrix(Shape input, const Shape& weights);

// Names a number format, given the stored types as NumPy names them. A layer is dynamic if its
// operator takes integer weights beside a float input.
std::string number_format_of(std::string_view input, std::string_view weights, bool is_dynamic);

// Returns the number of elements of a constant. Throws Unsupported if it is empty or too large.
int64_t checked_count(const Shape& shape);
// Checks the scale and the zero point against the type.
Quantization checked_quantization(DType type, double scale, double zero_point);
inline Tensor tensor_of(const Quantization& q) { return {q.dtype, {}, {q.scale}, {q.zero_point}}; }

// Sets the end pad or the output padding so that a transposed conv has this output size.
void pad_to_output(Window& window, int64_t size, int64_t kernel, int64_t output);
// Checks the window's limits, which keep pad_to_same() and pad_to_output() within int64.
void require_window(const Window& window);

// Holds weights as a model stores them.
struct StoredWeights {
  DType dtype = DType::s8;
  Shape shape;
  std::vector<int32_t> data;
  std::vector<float> scale{1};
  std::vector<int32_t> zero_point{0};
  int64_t axis = 0;      // The parameters vary along this axis.
  int64_t matrices = 1;  // This is above 1 if each matrix of a batch has parameters of its own.
  // Blocks lie along `axis`. The parameters then have the weights' shape, with one entry for each
  // block along that axis.
  int64_t block = 0;
  DType scale_type = DType::f32;
  // True if the input is a float or the weights have blocks. A scale may then be zero or negative.
  bool has_float_sums = false;

  // Returns the weights in a case's order. `at(output, tap, input)` gives a weight's index in
  // `data`. `case_block` is the block size if the blocks lie along the depth of a matrix, and
  // otherwise 0.
  Tensor arranged(const Shape& case_shape,
                  const std::function<int64_t(int64_t, int64_t, int64_t)>& at,
                  int64_t case_block = 0) const;
  // Returns matrix number `index` of the batch. The last two axes form a matrix.
  Tensor matrix(int64_t index, bool outputs_first) const;
  int64_t matrix_count() const { return element_count({shape.begin(), shape.end() - 2}); }
};

// True if a bias's scale is input scale x weight scale, within the precision of float32.
bool is_accumulator_unit(float bias_scale, double unit);

QuantizedModel read_tflite(std::string_view bytes, const Shapes& shapes);
// Returns the model with these tensors, in place of its own, as the outputs of its main graph.
std::string with_tflite_outputs(std::string bytes, const std::vector<int32_t>& tensors);

}  // namespace quantcheck
