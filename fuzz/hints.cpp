#include "fuzz/hints.h"

#include <algorithm>

#include "fuzz/mutator.h"
#include "generators/generator.h"

namespace quantcheck {
namespace {

constexpr int64_t kLargestExtent = 5000;
constexpr size_t kTriesPerDimension = 32;

// The tensors are numbered with the inputs first and the weights last.
template <class Test>
auto& tensor_at(Test& test, size_t index) {
  return index < test.inputs.size() ? test.inputs[index] : test.weights;
}

class Hints {
 public:
  Hints(Random& random, const Case& test, const wire_comparison& comparison, size_t most)
      : random_(random), test_(test), c_(comparison), most_(most) {}

  std::vector<Hint> all() {
    for (size_t index = 0; index < test_.inputs.size() + (test_.has_weights() ? 1 : 0); ++index) {
      values(index);
      if (c_.bytes > 1 && is_8_bit(tensor_at(test_, index).dtype)) packed_values(index);
    }
    // These hints are few, so they are added whatever the limit on hints for values.
    for (const int64_t wanted : {c_.wanted, c_.wanted + (c_.wanted > c_.seen ? 1 : -1)}) {
      if (wanted != static_cast<int32_t>(wanted)) continue;
      parameters(static_cast<int32_t>(wanted));
      variables(wanted);
    }
    if (test_.bias && !is_float(test_.bias->dtype) && c_.bytes >= 4) bias();
    return std::move(hints_);
  }

 private:
  // Only the compared bytes count, because a hook cannot tell whether they are signed.
  bool is_seen(int64_t value) const {
    const uint64_t mask = c_.bytes >= 8 ? ~uint64_t{0} : (uint64_t{1} << 8 * c_.bytes) - 1;
    return ((value ^ c_.seen) & mask) == 0;
  }

  // This is reservoir sampling, except that the first few hints always stay, because kernels often
  // look at the start of a tensor.
  void sample(Hint hint) {
    if (hints_.size() < most_) {
      hints_.push_back(std::move(hint));
    } else if (const size_t place = random_.below(most_ + ++passed_over_);
               place < most_ && place >= most_ / 4) {
      hints_[place] = std::move(hint);
    }
  }

  static int32_t stored(DType type, int64_t value) {
    const int64_t mask = int64_t{highest(type)} - lowest(type);
    return static_cast<int32_t>(((value - lowest(type)) & mask) + lowest(type));
  }

  void values(size_t index) {
    const Tensor& tensor = tensor_at(test_, index);
    if (is_float(tensor.dtype) || c_.wanted != static_cast<int32_t>(c_.wanted)) return;
    const bool is_small = std::abs(c_.wanted) < 256 || c_.bytes <= 2;
    if (size_of(tensor.dtype) == 1 && !is_small) return;
    for (size_t i = 0; i < tensor.data.size(); ++i) {
      const int64_t zero = tensor.zero_point[tensor.parameter_at(i)];
      const bool is_raw = is_seen(tensor.data[i]);
      if (!is_raw && !is_seen(tensor.data[i] - zero)) continue;
      const int32_t value = stored(tensor.dtype, c_.wanted + (is_raw ? 0 : zero));
      sample([=](Case& t) { tensor_at(t, index).data[i] = value; });
    }
  }

  // Finds several values that the kernel loaded as one little-endian word.
  void packed_values(size_t index) {
    const std::vector<int32_t>& data = tensor_at(test_, index).data;
    const wire_comparison c = c_;
    for (size_t i = 0; i + c.bytes <= data.size(); ++i) {
      size_t equal = 0;
      while (equal < c.bytes && ((data[i + equal] ^ (c.seen >> 8 * equal)) & 0xFF) == 0) ++equal;
      if (equal < c.bytes) continue;
      sample([=](Case& t) {
        Tensor& tensor = tensor_at(t, index);
        for (size_t k = 0; k < c.bytes; ++k)
          tensor.data[i + k] = stored(tensor.dtype, (c.wanted >> 8 * k) & 0xFF);
      });
    }
  }

  void parameters(int32_t wanted) {
    if (is_seen(test_.input().zero_point[0])) {
      hints_.emplace_back(
          [=](Case& t) { for_each_input(t, [&](Tensor& input) { input.zero_point = {wanted}; }); });
    }
    if (is_seen(test_.weights.zero_point[0]) && test_.has_weights())
      hints_.emplace_back([=](Case& t) { t.weights.zero_point[0] = wanted; });
    if (is_seen(test_.output.zero_point))
      hints_.emplace_back(
          [=](Case& t) { for_each_output(t, [&](Output& o) { o.zero_point = wanted; }); });
    if (is_seen(test_.output.lower_clamp()))
      hints_.emplace_back([=](Case& t) { for_each_output(t, [&](Output& o) { o.min = wanted; }); });
    if (is_seen(test_.output.upper_clamp()))
      hints_.emplace_back([=](Case& t) { for_each_output(t, [&](Output& o) { o.max = wanted; }); });
  }

  void variables(int64_t wanted) {
    for (const Variable& variable : variables_) {
      if (variable.value == c_.seen && wanted >= variable.least && wanted <= kLargestExtent)
        hints_.emplace_back([=](Case& t) { set_if_small(variable, wanted, Keep::start, t); });
    }
  }

  // The compared number may be a bias, or an accumulator that the bias can move.
  void bias() {
    const double change = static_cast<double>(c_.wanted) - static_cast<double>(c_.seen);
    hints_.emplace_back([=](Case& t) {
      for (double& value : t.bias->data) value += change;
    });
  }

  Random& random_;
  const Case& test_;
  const std::vector<Variable> variables_ = variables_of(test_);
  const wire_comparison& c_;
  size_t most_;
  size_t passed_over_ = 0;
  std::vector<Hint> hints_;
};

// Lists the features that are sizes, and whose value or remainder the kernel may have compared.
std::vector<const Feature*> sizes_seen_as(int64_t seen, const Subject& subject) {
  std::vector<const Feature*> sizes;
  for (const Feature& feature : all_features()) {
    const bool is_extent = feature.type == Feature::Type::extent;
    if (!is_extent && feature.type != Feature::Type::number) continue;
    const int64_t size = std::llround(feature.number(subject));
    const auto leaves_it = [&](int64_t modulus) { return size % modulus == seen; };
    if (size == seen ||
        (is_extent && std::ranges::any_of(std::array{2, 3, 4, 8, 16, 32}, leaves_it)))
      sizes.push_back(&feature);
  }
  return sizes;
}

}  // namespace

void resize_toward(Random& random, const wire_comparison& comparison, Case& test) {
  const auto is_size = [](int64_t value) { return value >= 0 && value <= kLargestExtent; };
  if (!is_size(comparison.seen) || !is_size(comparison.wanted)) return;
  const OperatorGenerator& generator = generator_of(test.op);
  const CaseShape start = case_shape_of(test);
  const Subject subject(test, start.geometry);
  int64_t change = comparison.wanted - comparison.seen;
  // A comparison such as `>` is met only one step further.
  if (random.chance(0.25)) change += change > 0 ? 1 : -1;
  const std::vector<const Feature*> sizes = sizes_seen_as(comparison.seen, subject);
  if (sizes.empty()) return;
  const Feature& size = *random.element(sizes);
  const double goal = size.number(subject) + static_cast<double>(change);
  for (size_t left = kTriesPerDimension * generator.dimensions(test).size(); left > 0; --left) {
    CaseShape shape = start;
    generator.change_one_size(random, shape);
    if (size.number({shape.sample ? *shape.sample : test, shape.geometry}) == goal)
      return resize_if_small(shape, Keep::start, test);
  }
}

std::vector<Hint> hints_for(Random& random, const Case& test, const wire_comparison& comparison,
                            size_t most) {
  wire_comparison bounded = comparison;
  // No case holds a number near the ends of int64, and arithmetic on one could overflow.
  if (comparison.wanted == INT64_MIN || comparison.wanted == INT64_MAX) return {};
  bounded.bytes = std::min<uint16_t>(comparison.bytes, 8);
  return Hints(random, test, bounded, most).all();
}

}  // namespace quantcheck
