// Works out the shape of a TFLite operator's result, from operands whose shapes are all known.
#include <algorithm>

#include "models/tflite/operators.h"
#include "models/tflite/shapes.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using tflite_facts::Rule;

class ShapeRule {
 public:
  using Entry = TensorShapes::Entry;

  ShapeRule(const TensorShapes& shapes, const fb::Operator& op,
            const tflite_facts::OperatorName& name)
      : shapes_(shapes), op_(op), name_(name) {}

  std::vector<Entry> results() {
    require<Unsupported>(std::max(length_of(op_.inputs()), length_of(op_.outputs())) <=
                             static_cast<size_t>(kMaxListLength),
                         "too many");
    Entry result{"", shape(), std::nullopt};
    const auto is_int32 = [](int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; };
    if (result.shape->size() <= 1 && std::ssize(values_) == element_count(*result.shape) &&
        values_.size() <= kMaxModelRank && std::ranges::all_of(values_, is_int32))
      result.values = values_;
    return std::vector<Entry>(length_of(op_.outputs()), result);
  }

 private:
  Shape shape() {
    switch (name_.rule) {
      case Rule::same:
        if (name_.type == "CAST") values_ = known_values(0);
        return input(0);
      case Rule::broadcast:
        return broadcast();
      case Rule::conv:
        return conv();
      case Rule::pool: {
        const auto& o = options<fb::Pool>();
        return windowed(o.padding(), {o.stride_h()}, {o.stride_w()}, {0, o.height(), o.width()});
      }
      case Rule::given:
        values_ = name_.type == "TRANSPOSE_CONV" ? Shape() : known_values(0);
        return values(name_.type == "TRANSPOSE_CONV" ? 0 : 1);
      case Rule::product:
        return product();
      case Rule::join:
        return joined();
      case Rule::reshape:
        return reshaped();
      case Rule::reduce:
        return reduced();
      case Rule::per_axis:
        return per_axis();
      case Rule::image:
        return image();
      case Rule::strided_slice:
        return sliced();
      case Rule::gather:
        return gathered();
      case Rule::split: {
        Shape x = input(1);
        x[axis_in(value(0), x.size())] /= std::max<int64_t>(length_of(op_.outputs()), 1);
        return x;
      }
      case Rule::shape:
        values_ = input(0);
        return {std::ssize(values_)};
      case Rule::none:
        break;
    }
    throw Unsupported("no rule");
  }

  Shape input(size_t position) const {
    const std::optional<Shape>& shape = shapes_.operand(op_.inputs(), position).shape;
    require<Unsupported>(is_known(shape), "no shape");
    return shape.value_or(Shape());
  }

  Shape known_values(size_t position) const {
    return shapes_.operand(op_.inputs(), position).values.value_or(Shape());
  }

  Shape values(size_t position) const {
    require<Unsupported>(shapes_.operand(op_.inputs(), position).values.has_value(), "no values");
    return known_values(position);
  }

  int64_t value(size_t position) const {
    require(values(position).size() == 1, "not one value");
    return values(position)[0];
  }

  template <class Options>
  const Options& options() const {
    if (op_.options_as<Options>() == nullptr) throw Unsupported("no options");
    return *op_.options_as<Options>();
  }

  static Shape broadcast(Shape a, Shape b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (size_t i = 0; i < b.size(); ++i) {
      int64_t& extent = a[a.size() - b.size() + i];
      require<Misfit>(extent == 1 || b[i] == 1 || extent == b[i], "no broadcast");
      if (extent == 1) extent = b[i];
    }
    return a;
  }

  Shape broadcast() {
    const Shape a = known_values(0);
    const Shape b = known_values(1);
    for (size_t i = 0; i < std::max(a.size(), b.size()) && !a.empty() && !b.empty(); ++i) {
      const int64_t x = a[i % a.size()];
      const int64_t y = b[i % b.size()];
      if (name_.type == "ADD") values_.push_back(x + y);
      if (name_.type == "SUB") values_.push_back(x - y);
      if (name_.type == "MUL") values_.push_back(x * y);
      if (name_.type == "MAXIMUM") values_.push_back(std::max(x, y));
      if (name_.type == "MINIMUM") values_.push_back(std::min(x, y));
      if (y <= 0) continue;
      const int64_t remainder = (x % y + y) % y;
      if (name_.type == "FLOOR_MOD") values_.push_back(remainder);
      if (name_.type == "FLOOR_DIV") values_.push_back((x - remainder) / y);
    }
    return broadcast(input(0), input(1));
  }

  Shape windowed(fb::Padding padding, Window rows, Window columns, const Shape& kernel) const {
    Shape x = input(0);
    require<Misfit>(x.size() == 4, "not an image");
    for (const int i : {1, 2}) {
      Geometry geometry;
      Axis& axis = geometry.axes[0] = {i == 1 ? rows : columns, x[i], kernel[i]};
      require_window(axis);
      if (padding == fb::Padding::SAME) pad_to_same(axis, axis.size, axis.kernel);
      x[i] = geometry.output_size(0);
      require<Misfit>(x[i] >= 1, "no output");
    }
    return x;
  }

  Shape conv() const {
    const Shape w = input(1);
    require(w.size() == 4 && w[3] > 0, "no kernel");
    const auto of = [&](const auto& o) {
      return windowed(o.padding(), {o.stride_h(), o.dilation_h()}, {o.stride_w(), o.dilation_w()},
                      w);
    };
    const bool is_depthwise = name_.type == "DEPTHWISE_CONV_2D";
    Shape y = is_depthwise ? of(options<fb::Depthwise>()) : of(options<fb::Conv>());
    require<Misfit>(y[3] > 0 && (is_depthwise ? w[3] % y[3] : y[3] % w[3]) == 0, "channels");
    y[3] = is_depthwise ? w[3] : w[0];
    return y;
  }

  Shape product() const {
    Shape x = input(0);
    Shape w = input(1);
    require<Misfit>(!x.empty() && w.size() >= 2 && element_count(w) > 0, "not a matrix");
    if (name_.type == "FULLY_CONNECTED") {
      const fb::FullyConnected* o = op_.options_as_FullyConnected();
      if ((o == nullptr || !o->keep_dimensions()) && element_count(x) % w[1] == 0)
        x = {element_count(x) / w[1], w[1]};
      require<Misfit>(x.back() == w[1], "another depth");
      x.back() = w[0];
      return x;
    }
    const fb::MatMul* o = op_.options_as_MatMul();
    require<Misfit>(x.size() >= 2, "not a matrix");
    if (o != nullptr && o->transpose_input()) std::swap(x.back(), x[x.size() - 2]);
    if (o != nullptr && o->transpose_weights()) std::swap(w.back(), w[w.size() - 2]);
    require<Misfit>(x.back() == w[w.size() - 2], "another depth");
    x.back() = w[w.size() - 2] = 1;
    return broadcast(x, w);
  }

  Shape joined() {
    const bool packs = name_.type == "PACK";
    const fb::Pack* pack = op_.options_as_Pack();
    const fb::Concat* concat = op_.options_as_Concat();
    const int64_t named = pack != nullptr ? pack->axis() : (concat != nullptr ? concat->axis() : 0);
    Shape result;
    for (size_t i = 0; i < length_of(op_.inputs()); ++i) {
      Shape x = input(i);
      const size_t axis = axis_in(named, x.size() + (packs ? 1 : 0));
      if (packs) x.insert(x.begin() + static_cast<ptrdiff_t>(axis), 1);
      if (i > 0) {
        require<Misfit>(x.size() == result.size(), "another rank");
        x[axis] = result[axis] += x[axis];
        require<Misfit>(x == result, "another shape");
      }
      result = x;
      std::ranges::copy(known_values(i), std::back_inserter(values_));
    }
    return result;
  }

  Shape reshaped() {
    values_ = known_values(0);
    Shape x = input(0);
    if (name_.type == "EXPAND_DIMS") {
      x.insert(x.begin() + static_cast<ptrdiff_t>(axis_in(value(1), x.size() + 1)), 1);
      return x;
    }
    if (name_.type == "SQUEEZE") {
      const auto* axes = options<fb::Squeeze>().axes();
      if (length_of(axes) == 0) std::erase(x, 1);
      for (size_t i = 0; i < std::min(length_of(axes), kMaxModelRank); ++i)
        x[axis_in(axes->Get(i), x.size())] = kUnknown;
      std::erase(x, kUnknown);
      return x;
    }
    Shape target = values(1);
    if (const auto open = std::ranges::find(target, kUnknown); open != target.end()) {
      *open = 1;
      *open = element_count(x) / std::max<int64_t>(element_count(target), 1);
    }
    require<Misfit>(element_count(target) == element_count(x), "another count");
    return target;
  }

  Shape reduced() {
    Shape x = input(0);
    const fb::Reduce* o = op_.options_as_Reduce();
    const bool keeps = o != nullptr && o->keep_dimensions();
    for (const int64_t axis : values(1)) x[axis_in(axis, x.size())] = keeps ? 1 : kUnknown;
    std::erase(x, kUnknown);
    if (name_.type == "REDUCE_PROD" && !known_values(0).empty())
      values_ = {element_count(known_values(0))};
    return x;
  }

  Shape per_axis() const {
    const Shape x = input(0);
    const Shape list = values(1);
    const bool pads = name_.kind == "Pad";
    require<Misfit>(list.size() == x.size() * (pads ? 2 : 1), "another rank");
    const Shape sizes = name_.type == "SLICE" ? values(2) : list;
    require<Misfit>(sizes.size() == list.size(), "another rank");
    Shape y(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      if (pads) y[i] = x[i] + list[2 * i] + list[2 * i + 1];
      if (name_.type == "TRANSPOSE") y[i] = x[axis_in(list[i], x.size())];
      if (name_.type == "TILE") y[i] = x[i] * list[i];
      if (name_.type == "SLICE") y[i] = sizes[i] < 0 ? x[i] - list[i] : sizes[i];
    }
    return y;
  }

  Shape image() const {
    const Shape x = input(0);
    require<Misfit>(x.size() == 4, "not an image");
    if (name_.kind == "Resize") {
      require(values(1).size() == 2, "no size");
      return {x[0], values(1)[0], values(1)[1], x[3]};
    }
    const bool grows = name_.type == "DEPTH_TO_SPACE";
    const int64_t block =
        grows ? options<fb::DepthToSpace>().block() : options<fb::SpaceToDepth>().block();
    require(block >= 1 && block <= 1024, "no block");
    if (grows) return {x[0], x[1] * block, x[2] * block, x[3] / (block * block)};
    require<Misfit>(x[1] % block == 0 && x[2] % block == 0, "no whole blocks");
    return {x[0], x[1] / block, x[2] / block, x[3] * block * block};
  }

  Shape sliced() {
    const auto& o = options<fb::StridedSlice>();
    Shape x = input(0);
    const Shape begins = values(1);
    const Shape ends = values(2);
    const Shape steps = values(3);
    require<Unsupported>(o.ellipsis_mask() == 0 && o.new_axis_mask() == 0 && !o.offset() &&
                             begins.size() <= x.size() && ends.size() == begins.size() &&
                             steps.size() == begins.size(),
                         "no rule");
    const Shape list = x.size() == 1 ? known_values(0) : Shape();
    for (size_t i = 0; i < begins.size(); ++i) {
      require<Unsupported>(steps[i] > 0, "no rule");
      const auto has = [&](int32_t mask) { return (mask >> i & 1) != 0; };
      const auto inside = [&](int64_t at) {
        return std::clamp<int64_t>(at < 0 ? at + x[i] : at, 0, x[i]);
      };
      const int64_t begin = has(o.begin_mask()) ? 0 : inside(begins[i]);
      int64_t end = has(o.end_mask()) ? x[i] : inside(ends[i]);
      if (has(o.shrink_mask())) end = begin + 1;
      for (int64_t at = begin; at < std::min(end, std::ssize(list)); at += steps[i])
        values_.push_back(list[at]);
      x[i] = has(o.shrink_mask()) ? kUnknown
                                  : std::max<int64_t>(end - begin + steps[i] - 1, 0) / steps[i];
    }
    std::erase(x, kUnknown);
    return x;
  }

  Shape gathered() {
    const fb::Gather* o = op_.options_as_Gather();
    require<Unsupported>(o == nullptr || o->batch_dimensions() == 0, "no rule");
    Shape x = input(0);
    const Shape indices = input(1);
    const Shape list = x.size() == 1 ? known_values(0) : Shape();
    for (const int64_t at : known_values(1)) {
      if (at >= 0 && at < std::ssize(list)) values_.push_back(list[at]);
    }
    const auto axis = static_cast<ptrdiff_t>(axis_in(o == nullptr ? 0 : o->axis(), x.size()));
    x.insert(x.erase(x.begin() + axis), indices.begin(), indices.end());
    return x;
  }

  const TensorShapes& shapes_;
  const fb::Operator& op_;
  const tflite_facts::OperatorName& name_;
  Shape values_;  // These are the result's values, as far as they are known.
};

}  // namespace

std::vector<TensorShapes::Entry> apply_rule(const TensorShapes& shapes, const fb::Operator& op,
                                            int32_t code) {
  const tflite_facts::OperatorName* name = tflite_facts::find_operator(code);
  if (name == nullptr) throw Unsupported("no rule");
  return ShapeRule(shapes, op, *name).results();
}

}  // namespace quantcheck
