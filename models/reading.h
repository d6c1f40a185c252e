// What the readers of the two formats share.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <span>

#include "models/model.h"
#include "oracle/error.h"

namespace quantcheck {

// A layer that is sound, but that no case can hold.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

// Many operators may share one tensor, so a small file could otherwise unpack to any size.
class Budget {
 public:
  explicit Budget(size_t file_bytes);
  void spend(int64_t values);

 private:
  int64_t left_;
};

inline constexpr size_t kMaxOperators = 200'000;
inline constexpr size_t kMaxModelRank = 16;

// Short, and with no control character.
std::string safe_text(std::string_view text);

// Gives each Error of `read` to the operator as its reason for having no layer.
void read_layer(Operator& op, const std::function<Layer()>& read);
void require_valid(Layer& layer);

// The number of elements of a constant, which must have no empty dimension.
int64_t checked_count(const Shape& shape);
// Checks the scale and the zero point against the type.
Quantization checked_quantization(DType type, double scale, double zero_point);
Tensor tensor_of(const Quantization& quantization, Shape shape);

// The pads that give ceil(size / stride) outputs, with the odd one at the end.
void pad_to_same(Window& window, int64_t size, int64_t kernel);
// The end pad, or the output padding, that gives a transposed conv this output size.
void pad_to_output(Window& window, int64_t size, int64_t kernel, int64_t output);
// Keeps the arithmetic of the two above within int64.
void require_window(const Window& window);

// Weights as a model stores them. `at(output, tap, input)` is the index of one in `data`.
struct StoredWeights {
  DType dtype = DType::s8;
  Shape shape;
  std::vector<int32_t> data;
  std::vector<float> scale{1};
  std::vector<int32_t> zero_point{0};
  int64_t axis = 0;  // Along which the parameters vary.

  Tensor arranged(const Shape& case_shape,
                  const std::function<int64_t(int64_t, int64_t, int64_t)>& at) const;
};

// Whether a bias's scale is input scale x weight scale, as far as float32 can say.
bool is_accumulator_unit(float bias_scale, double unit);

QuantizedModel read_tflite(std::string_view bytes);

}  // namespace quantcheck
