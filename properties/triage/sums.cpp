// Probes a kernel to find which products a wrong output really adds up.
//
// With every scale 1 and no bias, an output is the sum of (input - zero point) x (weight - zero
// point) over its window. So the output is 0 while all inputs or all weights are at their zero
// points. If one weight then moves by a step, the output shows which inputs that weight meets.
#include <fmt/format.h>

#include <algorithm>

#include "generators/edits/setters.h"
#include "oracle/layout.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

constexpr size_t kNoWeight = SIZE_MAX;

struct Span {
  size_t first = 0;
  size_t end = 0;
};

// An output adds the product of this input and this weight `times` times, and should add it `due`
// times.
struct Product {
  size_t input;
  size_t weight;
  double times;
  double due;
};

class SumProbe {
 public:
  SumProbe(Experiments& experiments, const Case& failing)
      : experiments_(experiments), blank_(failing) {
    blank_.tolerance = Tolerance::steps;
    for (Tensor* tensor : {&blank_.input(), &blank_.weights}) {
      std::ranges::fill(tensor->scale, 1);
      for (size_t i = 0; i < tensor->data.size(); ++i) tensor->data[i] = zero_at(*tensor, i);
    }
    std::ranges::fill(blank_.weights.super_scale, 1);
    std::ranges::fill(blank_.weights.offset, 0);
    if (blank_.bias) std::ranges::fill(blank_.bias->data, 0);
    const Output& was = failing.output;
    blank_.output = {was.dtype, was.scale ? std::optional(1.0F) : std::nullopt,
                     was.scale ? middle(was.dtype) : 0};
  }

  Lines statements() {
    const Span inputs{0, blank_.input().data.size()};
    if (const auto o = first_wrong(run({}, kNoWeight)))
      return {fmt::format("with every input and weight at its zero point, {} is {:g} and not 0",
                          output(*o), last_->got[*o])};
    Lines lines;
    for (size_t k = 0; k < blank_.weights.data.size() && lines.size() < tuning::kMostLinesOfSums;
         ++k) {
      if (const auto o = first_wrong(run({}, k)))
        lines.push_back(alone(*o, weight(k), last_->got[*o] / step_of(blank_.weights, k), "input",
                              blank_.input().zero_point[0]));
    }
    if (!lines.empty()) return lines;
    if (const auto o = first_wrong(run(inputs, kNoWeight))) {
      bisect(inputs, kNoWeight, *o);
      const int32_t zero =
          blank_.weights.zero_point[blank_.parameter_index(*o % blank_.output_channels())];
      for (const Product& p : products_)
        lines.push_back(alone(*o, input(p.input), p.times, "weight", zero));
      lines.resize(std::min(lines.size(), tuning::kMostLinesOfSums));
      return lines;
    }
    std::optional<size_t> o;
    for (size_t k = 0;
         k < blank_.weights.data.size() && products_.size() < 4 * tuning::kMostLinesOfSums; ++k) {
      const std::optional<size_t> wrong = first_wrong(run(inputs, k));
      if (!o) o = wrong;
      if (wrong && last_->got[*o] != last_->due[*o]) bisect(inputs, k, *o);
    }
    return o ? describe_products(*o) : lines;
  }

 private:
  struct Response {
    Values got;  // The output's zero point has been subtracted.
    Values due;
  };

  static int32_t zero_at(const Tensor& t, size_t i) { return t.zero_point[t.parameter_at(i)]; }

  // Returns how far the probe moves a value from its zero point. Integer inputs move by different
  // amounts, so that it shows if the kernel reads one for another. Float inputs all move by 1,
  // because only equal floats lie on every quantizer's grid and have sums that a 16-bit float
  // holds.
  int32_t step_of(const Tensor& t, size_t i) const {
    if (is_float(t.dtype)) return 1;
    const bool is_weight = &t == &blank_.weights;
    const int32_t step = is_weight ? (experiments_.contract().even_weights ? 2 : 1)
                                   : 1 + static_cast<int32_t>(Random(i).below(11));
    return zero_at(t, i) + step <= highest(t.dtype) ? step : -step;
  }

  const std::optional<Response>& run(Span inputs, size_t k) {
    last_.reset();
    if (experiments_.is_stopped()) return last_;
    Case test = blank_;
    for (size_t i = inputs.first; i < inputs.end; ++i)
      test.input().set_value(i, test.input().value(i) + step_of(blank_.input(), i));
    if (k != kNoWeight) test.weights.data[k] += step_of(blank_.weights, k);
    const std::optional<Result> result =
        experiments_.run(std::move(test), Claim::by_model, Depth::once);
    const std::optional<Observation> seen =
        result ? observe(*result, Rounding::unspecified) : std::nullopt;
    if (!seen) return last_;
    last_ = {seen->got, seen->reference.sums};
    for (double& value : last_->got) value -= blank_.output.zero_point;
    if (!blank_.has_float_sums()) return last_;
    // A float sum is wrong only if the judge says so. A wrong sum that is very near an integer is
    // reported as that integer.
    for (size_t o = 0; o < last_->got.size(); ++o) {
      double& got = last_->got[o];
      if (std::abs(got - std::nearbyint(got)) < 0x1p-6 && std::nearbyint(got) != last_->due[o])
        got = std::nearbyint(got);
      if (!std::ranges::binary_search(seen->wrong, o)) got = last_->due[o];
    }
    return last_;
  }

  // An output at a clamp may stand for any larger sum, so it says nothing exact.
  std::optional<size_t> first_wrong(const std::optional<Response>& response) const {
    for (size_t o = 0; response && o < response->got.size(); ++o) {
      const double stored = response->got[o] + blank_.output.zero_point;
      if (response->got[o] != response->due[o] && stored > blank_.output.lower_clamp() &&
          stored < blank_.output.upper_clamp())
        return o;
    }
    return std::nullopt;
  }

  void bisect(Span inputs, size_t k, size_t o) {
    if (products_.size() >= 4 * tuning::kMostLinesOfSums || !run(inputs, k) ||
        last_->got[o] == last_->due[o])
      return;
    const size_t middle = (inputs.first + inputs.end) / 2;
    if (middle > inputs.first) {
      bisect({inputs.first, middle}, k, o);
      return bisect({middle, inputs.end}, k, o);
    }
    const double unit =
        step_of(blank_.input(), middle) * (k == kNoWeight ? 1 : step_of(blank_.weights, k));
    products_.push_back({middle, k, last_->got[o] / unit, last_->due[o] / unit});
  }

  std::string place(std::string_view name, size_t index, const Shape& shape) const {
    return fmt::format(
        "{} {}", name,
        to_string(to_layout(blank_, coordinates_of(static_cast<int64_t>(index), shape))));
  }
  std::string input(size_t i) const { return place("input", i, blank_.input().shape); }
  std::string weight(size_t k) const { return place("weight", k, blank_.weights.shape); }
  std::string output(size_t o) const { return place("output", o, output_shape(blank_)); }

  std::string alone(size_t o, const std::string& operand, double gain, std::string_view other,
                    int32_t zero) const {
    if (gain == zero)
      return fmt::format("in {}, the {} zero point's term lacks {}", output(o), other, operand);
    return fmt::format("{} takes {:g} x {} while every {} is at its zero point", output(o), gain,
                       operand, other);
  }

  Lines describe_products(size_t o) {
    Lines lines;
    const auto is_extra = [](const Product& p) { return p.due == 0 && p.times == 1; };
    std::ranges::stable_partition(products_, std::not_fn(is_extra));
    for (size_t i = 0; i < products_.size() && lines.size() < tuning::kMostLinesOfSums; ++i) {
      const Product p = products_[i];
      const auto instead = std::find_if(
          products_.begin() + static_cast<ptrdiff_t>(i), products_.end(), [&](const Product& q) {
            return p.times == 0 && is_extra(q) && (q.input == p.input || q.weight == p.weight);
          });
      if (instead == products_.end()) {
        const std::string product = input(p.input) + " x " + weight(p.weight);
        lines.push_back(p.times == 0
                            ? fmt::format("{} lacks {}", output(o), product)
                            : fmt::format("{} takes {:g} x {}, where it should take {:g} x",
                                          output(o), p.times, product, p.due));
        continue;
      }
      const bool is_weight = instead->input == p.input;
      lines.push_back(fmt::format("for {}, {} takes {} where it should take {}",
                                  is_weight ? input(p.input) : weight(p.weight), output(o),
                                  is_weight ? weight(instead->weight) : input(instead->input),
                                  is_weight ? weight(p.weight) : input(p.input)));
      products_.erase(instead);
    }
    return lines;
  }

  Experiments& experiments_;
  Case blank_;
  std::optional<Response> last_;
  std::vector<Product> products_;
};

}  // namespace

Lines probe_sums(Experiments& experiments, const Case& failing) {
  // A table has no code that lies one step from zero.
  if (!failing.has_weights() || !failing.earlier_calls.empty() ||
      has_table(failing.weights.dtype) || has_table(failing.input().dtype))
    return {};
  return SumProbe(experiments, failing).statements();
}

}  // namespace quantcheck
