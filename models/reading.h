// What the readers of the two formats share.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <span>

#include "models/model.h"
#include "oracle/error.h"
#include "oracle/operators/form.h"

namespace quantcheck {

// A layer that is sound, but that no case can hold.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// Shapes that do not fit an operator. It is the model's fault only if the model fixes them.
class Misfit : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

// Many operators may share one tensor, so a small file could otherwise unpack to any size.
class Allowance {
 public:
  explicit Allowance(size_t file_bytes);
  void spend(int64_t values);

 private:
  int64_t left_;
};

inline constexpr size_t kMaxOperators = 200'000;
inline constexpr size_t kMaxModelRank = 16;

// Short, and with no control character.
std::string safe_text(std::string_view text, size_t longest = 200);

bool is_in(Names names, std::string_view name);
// An axis that may count from the end. Throws Misfit.
size_t axis_in(int64_t axis, size_t rank);

// Adds the operator once for each layer that `read` gives, which is one per matrix of a batch of
// weights; or once, with the Error of `read` as its reason for having none.
void add_layers(ModelNode op, const Sizes& sizes, const std::function<std::vector<Layer>()>& read,
                QuantizedModel& model);

// The shape of the layer's input `name`. Throws Unsupported if it is unknown past its first axis,
// which counts only images or rows, and is assumed aloud.
Shape input_shape(const std::string& name, const std::optional<Shape>& shape, Layer& layer);
// The same for a concat, whose inputs tell each other's extents off its axis.
void set_concat_shapes(std::vector<std::optional<Shape>> shapes, int64_t axis, Layer& layer);
// The rows that one matrix of `weights` meets in a batched matmul, as a shape that a case can hold.
Shape rows_per_matrix(Shape input, const Shape& weights);

// From the stored types, as NumPy names them. Weights that an operator takes as integers beside a
// float input make it dynamic.
std::string number_format_of(std::string_view input, std::string_view weights, bool is_dynamic);

// Element `index` of little-endian data. A code of under 8 bits must be unpacked.
double element_of(DType type, std::string_view bytes, size_t index);

// Both formats keep codes of under 8 bits with the first in the lowest bits of a byte. Unpacked,
// each has a byte to itself, with its sign.
size_t packed_size(DType type, size_t count);
std::string pack_codes(DType type, std::string_view codes);
std::string unpack_codes(DType type, std::string_view packed, size_t count);

// The number of elements of a constant, which must have no empty dimension.
int64_t checked_count(const Shape& shape);
// Checks the scale and the zero point against the type.
Quantization checked_quantization(DType type, double scale, double zero_point);
Tensor tensor_of(const Quantization& quantization, Shape shape);

// The end pad, or the output padding, that gives a transposed conv this output size.
void pad_to_output(Window& window, int64_t size, int64_t kernel, int64_t output);
// Keeps the arithmetic of pad_to_same() and pad_to_output() within int64.
void require_window(const Window& window);

// Weights as a model stores them. `at(output, tap, input)` is the index of one in `data`.
struct StoredWeights {
  DType dtype = DType::s8;
  Shape shape;
  std::vector<int32_t> data;
  std::vector<float> scale{1};
  std::vector<int32_t> zero_point{0};
  int64_t axis = 0;      // Along which the parameters vary.
  int64_t matrices = 1;  // Above 1 if each matrix of a batch has parameters of its own.
  // Along `axis`. The parameters then have the weights' shape, with blocks along that axis.
  int64_t block = 0;
  DType scale_type = DType::f32;
  // A float input meets them, or they have blocks. A scale may then be zero or negative.
  bool has_float_sums = false;

  // `case_block` is the block, if it lies along the depth of a matrix.
  Tensor arranged(const Shape& case_shape,
                  const std::function<int64_t(int64_t, int64_t, int64_t)>& at,
                  int64_t case_block = 0) const;
  // Matrix number `index` of the last two axes.
  Tensor matrix(int64_t index, bool outputs_first) const;
  int64_t matrix_count() const { return element_count({shape.begin(), shape.end() - 2}); }
};

// Whether a bias's scale is input scale x weight scale, as far as float32 can say.
bool is_accumulator_unit(float bias_scale, double unit);

QuantizedModel read_tflite(std::string_view bytes, const Shapes& shapes);

}  // namespace quantcheck
