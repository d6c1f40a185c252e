// The declared quantizer says how coarse a kernel's steps may be. The kernel may use any finer
// ones: more codes, shorter runs, or a zero point. Its grid is then unknown, so a value may move by
// half the declared step even if it lies on the declared grid. Only two values lie on every grid
// that is fitted to a range: 0, and the extreme of a run whose values all have one sign.
//
// A quantizer that clips has a grid that may end short of the range, so even the extreme may move.
//
// A kernel may also round its multiplier or its step to 16 bits, which adds to the loss.
#include "oracle/formats/real_input.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

// An input's code and its zero point are each at most 255 steps.
constexpr double kStepsOfZeroTerm = 2 * 255;

double rounding_error(DType type, double value) { return std::abs(round_to(type, value) - value); }

void add_losses(const QuantizerInfo& info, DType type, const QuantizerRun& run, RealInput& real) {
  const double extreme = !info.clips && (run.low == 0 || run.high == 0) ? run.low + run.high : 0;
  const double last_code = run.step * info.steps * info.steps / (info.steps + 1);
  // A kernel may hold 1 / step in the input's 16-bit type, and round its products to that type.
  const double roundoff = is_half(type) ? std::ldexp(1, -info_of(type).precision) : 0;
  const bool holds_multiplier = is_value_of(type, 1 / run.step);
  const bool rounds_step = is_half(info.step_type);
  const double own_step_error = rounds_step ? rounding_error(info.step_type, run.step) : 0;
  const double any_step_error = rounds_step ? half_spacing(info.step_type, run.step) : 0;
  for (size_t i = run.begin; i < run.end; ++i) {
    const double size = std::abs(real.values[i]);
    if (size == 0) continue;
    const bool is_exact = real.values[i] == extreme;
    // If a code moves at all, it moves by a whole step. The kernel may also undo the rounded
    // multiplier, and not the true one.
    const double drift = is_exact && holds_multiplier ? 0 : size * roundoff * (2 + roundoff);
    const double clipping = info.clips ? size - last_code : 0;
    const double rounding = is_exact && drift < run.step / 2 ? 0 : std::max(run.step / 2, clipping);
    const double step_loss = (size / run.step + 0.5) * (is_exact ? own_step_error : any_step_error);
    real.losses[i] = std::min(size * (1 + 4 * roundoff), rounding) + drift + step_loss;
    if (rounds_step) real.step_losses[i] = step_loss;
  }
}

// Codes without a zero point need no such term, except that an 8-bit kernel with one scale may
// shift them to the other signedness.
std::vector<double> zero_terms_of_codes(const Tensor& input) {
  const bool has_none = std::ranges::count(input.zero_point, 0) == std::ssize(input.zero_point);
  if (!is_8_bit(input.dtype) || (input.block > 0 && input.dtype == DType::s8 && has_none))
    return {};
  const size_t each = input.blocks_per_row();
  std::vector<double> terms(input.scale.size() / each);
  for (size_t i = 0; i < input.scale.size(); ++i)
    terms[i / each] = std::max(terms[i / each], kStepsOfZeroTerm * std::abs(input.scale[i]));
  return terms;
}

}  // namespace

double half_spacing(DType type, double magnitude) {
  const TypeInfo& info = info_of(type);
  return std::ldexp(std::max(magnitude, std::ldexp(1, 1 - info.max_exponent)), -info.precision);
}

RealInput real_input(const Case& test, const Tensor& input) {
  RealInput real{.values = std::vector<double>(input.data.size()),
                 .zero_terms = zero_terms_of_codes(input)};
  input.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) real.values[i] = input.real(i, index);
  });
  if (test.quantizer == Quantizer::none) return real;
  const QuantizerInfo& info = info_of(test.quantizer);
  real.losses.resize(real.values.size());
  if (is_half(info.step_type)) real.step_losses.resize(real.values.size());
  for (const QuantizerRun& run : quantizer_runs(test, input)) {
    // Libraries give a run of zeros the step 1.
    if (!info.is_symmetric)
      real.zero_terms.push_back(kStepsOfZeroTerm * (run.step > 0 ? run.step : 1));
    if (run.step > 0) add_losses(info, input.dtype, run, real);
  }
  for (std::vector<double>* list : {&real.losses, &real.step_losses}) {
    if (std::ranges::count(*list, 0) == std::ssize(*list)) list->clear();
  }
  return real;
}

}  // namespace quantcheck
