// Softmax takes exp(beta * x) of each real value, and divides it by the sum of these along `axis`.
//
// An output's sum is its exponential relative to the row's greatest, so it lies in (0, 1]. Each row
// has a scaling, whose unit is 1 over the sum of the row's exponentials.
#include <algorithm>

#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kBeta;

int64_t row_length(const Case& test) { return test.input().shape[test.axis]; }

class Softmax final : public Weightless {
 public:
  explicit Softmax(Op op) : Weightless(op, {.has_clamp = false}, {&attributes::kAxis, &kBeta}) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v);
    v.require(kBeta.real(test) > 0, "beta", "", "{} is not positive", kBeta.real(test));
    if (v.ok()) v.require(row_length(test) > 0, "axis", "", "names an axis with no elements");
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    const int64_t length = row_length(test);
    const int64_t inner = extent_between(input.shape, test.axis + 1);
    const int64_t size = std::ssize(input.data);
    const double rate = double{input.scale[0]} * kBeta.real(test);
    // Each distance from a row's greatest code has its exponential computed only once.
    const int64_t codes = int64_t{1} << bits_of(input.dtype);
    std::vector<double> table(size >= codes ? codes : 0);
    for (size_t i = 0; i < table.size(); ++i) table[i] = std::exp(-rate * static_cast<double>(i));

    Reference result{.shape = input.shape, .sums = std::vector<double>(size)};
    result.scalings.resize(std::max<int64_t>(size / length, 1));
    result.scaling_indices.resize(size);
    for (int64_t row = 0; row < size / length; ++row) {
      const int64_t first = row / inner * length * inner + row % inner;
      const int64_t end = first + length * inner;
      int32_t greatest = INT32_MIN;
      for (int64_t i = first; i < end; i += inner) greatest = std::max(greatest, input.data[i]);
      double total = 0;
      for (int64_t i = first; i < end; i += inner) {
        const int32_t distance = greatest - input.data[i];
        total += result.sums[i] = table.empty() ? std::exp(-rate * distance) : table[distance];
        result.scaling_indices[i] = static_cast<uint32_t>(row);
      }
      result.scalings[row].unit = 1 / total;
    }
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const Tensor& input = test.input();
    const auto length = static_cast<double>(row_length(test));
    const double result = reference.in_steps(index, test.output);
    // An error in an exponent is a relative error of the result.
    const double exponent = (std::abs(input.data[index]) + std::abs(input.zero_point[0])) *
                                double{input.scale[0]} * kBeta.real(test) -
                            std::log(std::max(reference.sums[index], 0x1p-1000));
    double error = float_error_of(test, result * (1 + exponent + length / 8));
    // The exponentials are integers, and may have to leave room for their sum.
    const double last = std::max(last_place(precision.exponential_bits),
                                 last_place(precision.intermediate_bits) * length);
    const double least_total = std::max(1 / reference.scaling(index).unit - length * last / 2, 1.0);
    error += last / 2 * (length * result + 1 / reference.step(index, test.output)) / least_total;
    return either_way(error + (input.dtype == DType::s16 ? precision.table_error : 0));
  }

  // The codes span 0 to 1, except that a softmax from s16 to s16 leaves out the negative ones.
  std::optional<Parameters> fixed_parameters(DType input, DType output) const override {
    if (input == DType::s16 && output == DType::s16) return Parameters{0x1p-15F, 0};
    return Parameters{std::ldexp(1.0F, -bits_of(output)), lowest(output)};
  }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add("reduced_size", extent, row_length);
    list.add("last_axis", flag,
             [](const Case& t) { return t.axis + 1 == std::ssize(t.input().shape); });
    list.add("outer_size", extent,
             [](const Case& t) { return extent_between(t.input().shape, 0, t.axis); });
    list.add("inner_size", extent,
             [](const Case& t) { return extent_between(t.input().shape, t.axis + 1); });
    add_element_count(list);
    Weightless::add_features(list);
    list.add("exponential_sum", data, [](const Subject& s) -> double {
      if (s.reference == nullptr) return NAN;
      return 1 / std::ranges::min(s.reference->scalings, {}, &Scaling::unit).unit;
    });
  }
};

}  // namespace

const Operator& softmax_operator() { return module_for<Softmax, Op::softmax>(); }

}  // namespace quantcheck
