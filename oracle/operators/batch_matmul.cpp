// batch_matmul multiplies the matrices in the last two axes of two activations. The axes before
// those broadcast as in NumPy. `transpose_a` and `transpose_b` swap an input's last two axes first.
//
// For vpmaddubsw, the second input plays the part of an FC's weights.
#include "oracle/operators/batch_matmul.h"

#include <map>
#include <utility>

#include "oracle/contract.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/operators/layer/sums.h"
#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kTransposeA;
using attributes::kTransposeB;

Shape batches_of(const Tensor& input) { return {input.shape.begin(), input.shape.end() - 2}; }

// Returns the extent of the last axis, or with `is_last` false of the one before it.
int64_t matrix_extent(const Tensor& input, bool is_last) {
  return input.shape[input.shape.size() - (is_last ? 1 : 2)];
}

// Writes a matrix as `lines` runs of `depth` centered codes. `is_across` says that the input holds
// those runs as its columns.
template <class T>
void gather_lines(const Tensor& input, int64_t first, int64_t lines, int64_t depth, bool is_across,
                  T* target) {
  const int32_t* codes = &input.data[first];
  const int32_t zero = input.zero_point[0];
  if (!is_across) {
    for (int64_t i = 0; i < lines * depth; ++i) target[i] = static_cast<T>(codes[i] - zero);
    return;
  }
  constexpr int64_t kTile = 16;  // The transpose goes in tiles, to stay in the cache.
  for (int64_t start = 0; start < depth; start += kTile) {
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t k = start; k < std::min(start + kTile, depth); ++k)
        target[line * depth + k] = static_cast<T>(codes[k * lines + line] - zero);
    }
  }
}

template <class T, class Multiply>
void multiply_all(const Case& test, const Multiply& multiply, std::vector<double>& sums) {
  const MatrixProducts m(test);
  std::vector<T> left(m.rows * m.depth);
  std::vector<T> right(m.columns * m.depth);
  std::vector<T> result(m.rows * m.columns);
  sums.reserve(m.count() * result.size());
  for (int64_t i = 0, left_at = -1, right_at = -1; i < m.count(); ++i) {
    if (std::exchange(left_at, m.left(i, 0, 0)) != m.left(i, 0, 0))
      gather_lines(test.inputs[0], left_at, m.rows, m.depth, m.transposes_left, left.data());
    if (std::exchange(right_at, m.right(i, 0, 0)) != m.right(i, 0, 0))
      gather_lines(test.inputs[1], right_at, m.columns, m.depth, !m.transposes_right, right.data());
    multiply(left.data(), right.data(), result.data(), m.rows, m.depth, m.columns);
    sums.insert(sums.end(), result.begin(), result.end());
  }
}

double farthest_from_zero_point(const Tensor& input) {
  return std::max(highest(input.dtype) - input.zero_point[0],
                  input.zero_point[0] - lowest(input.dtype));
}

class BatchMatmul final : public Weightless {
 public:
  explicit BatchMatmul(Op op)
      : Weightless(op, {.has_input_list = true, .has_clamp = false}, {&kTransposeA, &kTransposeB}) {
  }

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v, 2);
    for (size_t i = 0; i < 2 && v.ok(); ++i) {
      const Shape& shape = test.inputs[i].shape;
      v.require(shape.size() > 2 || (shape.size() == 2 && shape[0] > 0),
                i == 0 ? "inputs[0]" : "inputs[1]", ".shape", "does not end in a matrix");
    }
    if (!v.ok()) return;
    const auto& [a, b] = std::tie(test.inputs[0], test.inputs[1]);
    const int64_t left = matrix_extent(a, kTransposeA.get(test) == 0);
    const int64_t right = matrix_extent(b, kTransposeB.get(test) != 0);
    v.require(left == right, "inputs[1]", ".shape", "has a depth of {}, and the first input has {}",
              right, left);
    if (!broadcast_shape(batches_of(a), batches_of(b)))
      v.require(false, "inputs[1]", ".shape", "its batches {} do not broadcast with {}",
                to_string(batches_of(b)), to_string(batches_of(a)));
    if (!v.ok()) return;
    const Shape shape = output_shape(test, a);
    v.size_limit("output", "", shape);
    v.require(std::find(shape.begin() + 1, shape.end(), 0) == shape.end(), "inputs", "",
              "only the output's first axis may be empty");
    // Beyond this, a double might not hold a sum exactly.
    v.require(
        static_cast<double>(left) * farthest_from_zero_point(a) * farthest_from_zero_point(b) <
            0x1p53,
        "inputs[1]", ".shape", "has a depth of {}, which is too great for its types", left);
  }

  Shape output_shape(const Case& test, const Tensor& a) const override {
    const Tensor& b = test.inputs[1];
    Shape shape = broadcast_shape(batches_of(a), batches_of(b)).value_or(batches_of(a));
    shape.push_back(matrix_extent(a, kTransposeA.get(test) != 0));
    shape.push_back(matrix_extent(b, kTransposeB.get(test) == 0));
    return shape;
  }

  // The rows of all products count as the batch, as they would in an FC.
  Geometry geometry(const Case& test, const Tensor& a) const override {
    const Shape shape = output_shape(test, a);
    return {.op = op_,
            .batch = extent_between(shape, 0, shape.size() - 1),
            .group_inputs = matrix_extent(a, kTransposeA.get(test) == 0),
            .group_outputs = shape.back()};
  }

  double multiply_adds(const Case& test) const override {
    return geometry(test, test.input()).multiply_adds();
  }

  Reference reference(const Case& test, const Tensor& a) const override {
    const Tensor& b = test.inputs[1];
    const double unit = double{a.scale[0]} * b.scale[0];
    Reference result{.shape = output_shape(test, a),
                     .scalings = {{.unit = unit, .power_of_two = is_power_of_two(unit)}}};
    const InnerLoops& loops = *usable_inner_loops().front();
    // Floats are twice as fast, and are exact while no partial sum can pass 2^24.
    const double largest = static_cast<double>(MatrixProducts(test).depth) *
                           farthest_from_zero_point(a) * farthest_from_zero_point(b);
    largest <= 0x1p24 ? multiply_all<float>(test, loops.multiply_floats, result.sums)
                      : multiply_all<double>(test, loops.multiply, result.sums);
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const MatrixProducts m(test);
    const auto& [a, b] = std::tie(test.inputs[0], test.inputs[1]);
    const Shape place = coordinates_of(static_cast<int64_t>(index), {m.count(), m.rows, m.columns});
    const int32_t* x = &a.data[m.left(place[0], place[1], 0)];
    const int32_t* y = &b.data[m.right(place[0], 0, place[2])];
    Magnitudes magnitudes;
    for (int64_t k = 0; k < m.depth; ++k) {
      const double term =
          static_cast<double>(x[m.transposes_left ? k * m.rows : k] - a.zero_point[0]) *
          (y[m.transposes_right ? k : k * m.columns] - b.zero_point[0]);
      magnitudes.add(term, term);
    }
    return either_way(scaling_error(test, reference, index, precision) +
                      magnitudes.sum_error() * multiplier_of(test, reference, index));
  }

  std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                         std::span<const Reference> references) const override {
    const bool is_wide = !is_8_bit(test.inputs[0].dtype) || !is_8_bit(test.inputs[1].dtype);
    if (!accumulators_fit(references.back(), is_wide ? 48 : 32))
      return fmt::format("an accumulator leaves int{}", is_wide ? 48 : 32);
    if (is_wide || contract.saturation == Saturation::none) return std::nullopt;
    std::optional<SaturatingPair> pair;
    for_each_as_fc(test, [&](const Case& fc, int64_t) {
      return !(pair = find_saturating_pair(fc, contract.saturation));
    });
    if (!pair) return std::nullopt;
    return "the kernel declares int16 pair saturation, and " + describe(*pair);
  }

  Interval scale_ratios(const Case& test) const override { return ratio_of_product(test); }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add(
        "second_type", text, [](const Case& t) { return t.inputs[1].dtype; }, names_of(DType{}));
    list.add("second_rank", number, [](const Case& t) { return t.inputs[1].shape.size(); });
    list.add("matrices", extent, [](const Case& t) { return MatrixProducts(t).count(); });
    list.add("matrix_rows", extent, [](const Case& t) { return MatrixProducts(t).rows; });
    list.add(
        "broadcast", text,
        [](const Case& t) {
          return broadcast_of(batches_of(t.inputs[0]), batches_of(t.inputs[1]));
        },
        names_of(Broadcast{}));
    list.add("second_zero_point", number, [](const Case& t) { return t.inputs[1].zero_point[0]; });
    Weightless::add_features(list);
  }

  bool has_better_name_for(std::string_view feature) const override {
    return feature == "batch" || feature == "input_channels" || feature == "group_inputs" ||
           feature == "group_outputs";
  }

  std::string noun(const Case&) const override { return "batched matmul"; }
};

}  // namespace

MatrixProducts::MatrixProducts(const Case& test)
    : transposes_left(kTransposeA.get(test) != 0),
      transposes_right(kTransposeB.get(test) != 0),
      batches(output_shape(test)) {
  depth = matrix_extent(test.input(), !transposes_left);
  columns = batches.back();
  rows = batches[batches.size() - 2];
  batches.resize(batches.size() - 2);
  left_strides = broadcast_strides(batches_of(test.inputs[0]), batches.size());
  right_strides = broadcast_strides(batches_of(test.inputs[1]), batches.size());
}

int64_t MatrixProducts::left(int64_t product, int64_t row, int64_t k) const {
  return offset_at(product, batches, left_strides) * rows * depth +
         (transposes_left ? k * rows + row : row * depth + k);
}

int64_t MatrixProducts::right(int64_t product, int64_t k, int64_t column) const {
  return offset_at(product, batches, right_strides) * depth * columns +
         (transposes_right ? column * depth + k : k * columns + column);
}

void for_each_as_fc(const Case& test, const std::function<bool(Case&, int64_t)>& visit) {
  const MatrixProducts m(test);
  std::map<int64_t, std::vector<int64_t>> users;  // These are the products that use each matrix.
  for (int64_t i = 0; i < m.count(); ++i) users[m.right(i, 0, 0)].push_back(i);
  const auto append = [&](const Tensor& from, int64_t first, int64_t lines, bool is_across,
                          Tensor& to) {
    const size_t start = to.data.size();
    to.data.resize(start + lines * m.depth);
    gather_lines(from, first, lines, m.depth, is_across, &to.data[start]);
    for (size_t i = start; i < to.data.size(); ++i) to.data[i] += from.zero_point[0];
  };
  const auto like = [&](const Tensor& input, int64_t lines) {
    return Tensor{input.dtype, {lines, m.depth}, input.scale, input.zero_point};
  };
  for (const auto& [first, products] : users) {
    Case fc{.op = Op::fully_connected,
            .inputs = {like(test.inputs[0], std::ssize(products) * m.rows)},
            .weights = like(test.inputs[1], m.columns),
            .output = test.output};
    append(test.inputs[1], first, m.columns, !m.transposes_right, fc.weights);
    for (const int64_t i : products)
      append(test.inputs[0], m.left(i, 0, 0), m.rows, m.transposes_left, fc.input());
    if (!visit(fc, products.front())) return;
  }
}

const Operator& batch_matmul_operator() { return module_for<BatchMatmul, Op::batch_matmul>(); }

}  // namespace quantcheck
