#include "models/reading.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/validate.h"

namespace quantcheck {

Budget::Budget(size_t file_bytes)
    : left_(std::min<int64_t>((1 << 22) + 32 * static_cast<int64_t>(file_bytes), 1 << 30)) {}

void Budget::spend(int64_t values) {
  require<Unsupported>(values <= left_, "the model unpacks to more values than the limit");
  left_ -= values;
}

std::string safe_text(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string result(text.substr(0, kLongest));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return result;
}

void require_valid(Layer& layer) {
  Case& test = layer.test;
  if (const std::optional<Flaw> flaw = find_outline_flaw(test)) {
    require<Unsupported>(flaw->message.find("limit") == std::string::npos, "{}: {}", flaw->field,
                         flaw->message);
    throw Error(fmt::format("{}: {}", flaw->field, flaw->message));
  }
  if (!test.bias) return;
  require(std::ssize(test.bias->data) == test.output_channels(),
          "the bias has {} values for {} output channels", test.bias->data.size(),
          test.output_channels());
  for (const double value : test.bias->data)
    require(std::abs(value) <= std::numeric_limits<float>::max(), "the bias holds {}", value);
}

void read_layer(Operator& op, const std::function<Layer()>& read) {
  try {
    Layer layer = read();
    require_valid(layer);
    op.layer = std::move(layer);
  } catch (const Unsupported& limit) {
    op.skipped = limit.what();
  } catch (const Error& flaw) {
    op.skipped = flaw.what();
    op.invalid = true;
  }
}

int64_t checked_count(const Shape& shape) {
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent > 0; }),
          "a constant has the shape {}", to_string(shape));
  const int64_t count = element_count(shape);
  require<Unsupported>(count <= kMaxElements, "a constant has more than the limit of {} elements",
                       kMaxElements);
  return count;
}

Quantization checked_quantization(DType type, double scale, double zero_point) {
  require(scale <= std::numeric_limits<float>::max() && scale > 0 && static_cast<float>(scale) > 0,
          "the scale {} is not positive and finite", scale);
  require(zero_point >= lowest(type) && zero_point <= highest(type),
          "the zero point {} is outside the range of {}", zero_point, name_of(type));
  return {type, static_cast<float>(scale), static_cast<int32_t>(zero_point)};
}

Tensor tensor_of(const Quantization& quantization, Shape shape) {
  return {quantization.dtype, std::move(shape), {quantization.scale}, {quantization.zero_point}};
}

void require_window(const Window& window) {
  for (const int64_t step : {window.stride, window.dilation})
    require(step >= 1 && step <= kMaxAttribute, "a stride or dilation is {}", step);
  for (const int64_t pad : {window.pad_begin, window.pad_end, window.output_padding})
    require(pad >= 0 && pad <= kMaxAttribute, "a pad is {}", pad);
}

void pad_to_same(Window& window, int64_t size, int64_t kernel) {
  const int64_t total =
      std::max<int64_t>((kernel - 1) * window.dilation - (size - 1) % window.stride, 0);
  window.pad_begin = total / 2;
  window.pad_end = total - window.pad_begin;
}

void pad_to_output(Window& window, int64_t size, int64_t kernel, int64_t output) {
  const int64_t full = (size - 1) * window.stride + (kernel - 1) * window.dilation + 1;
  const int64_t surplus = full - window.pad_begin - output;
  window.pad_end = std::max<int64_t>(surplus, 0);
  window.output_padding = std::max<int64_t>(-surplus, 0);
  require<Unsupported>(window.output_padding < std::max(window.stride, window.dilation),
                       "the output is a stride or more larger than the input can fill");
}

Tensor StoredWeights::arranged(const Shape& case_shape,
                               const std::function<int64_t(int64_t, int64_t, int64_t)>& at) const {
  const size_t count = std::max(scale.size(), zero_point.size());
  require(!scale.empty() && !zero_point.empty() &&
              (scale.size() == zero_point.size() || scale.size() == 1 || zero_point.size() == 1),
          "the weights have {} scales and {} zero points", scale.size(), zero_point.size());
  require(count == 1 ||
              (axis >= 0 && axis < std::ssize(shape) && shape[axis] == static_cast<int64_t>(count)),
          "the weights {} have {} scales along axis {}", to_string(shape), count, axis);
  const int64_t run = count == 1 ? std::ssize(data) : row_major_strides(shape)[axis];
  const auto parameters = [&](int64_t index) {
    const size_t i = index / run % count;
    return std::pair(scale[i % scale.size()], zero_point[i % zero_point.size()]);
  };

  Tensor weights{dtype, case_shape, {}, {}, {}, {}};
  const int64_t inputs = case_shape.back();
  const int64_t taps = element_count(case_shape) / case_shape.front() / inputs;
  weights.data.reserve(element_count(case_shape));
  for (int64_t output = 0; output < case_shape.front(); ++output) {
    const auto own = parameters(at(output, 0, 0));
    if (count > 1 || output == 0) {
      checked_quantization(dtype, own.first, own.second);
      weights.scale.push_back(own.first);
      weights.zero_point.push_back(own.second);
    }
    for (int64_t i = 0; i < taps * inputs; ++i) {
      const int64_t index = at(output, i / inputs, i % inputs);
      require<Unsupported>(count == 1 || parameters(index) == own,
                           "the weights' parameters vary within an output channel");
      weights.data.push_back(data[index]);
    }
  }
  return weights;
}

bool is_accumulator_unit(float bias_scale, double unit) {
  return std::abs(bias_scale - unit) <= unit * 0x1p-20 + std::numeric_limits<float>::denorm_min();
}

}  // namespace quantcheck
