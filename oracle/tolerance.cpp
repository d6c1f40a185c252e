#include "oracle/tolerance.h"

#include <algorithm>
#include <cmath>

#include "oracle/error.h"
#include "oracle/rounding.h"

namespace quantcheck {

double fitted_step(std::span<const double> reference, bool symmetric) {
  Interval range{0, 0};
  for (const double value : reference) range.include(value);
  return (symmetric ? 2 * std::max(-range.low, range.high) : range.high - range.low) / 255;
}

Closeness check_quantized_results_close(std::span<const double> dequantized,
                                        std::span<const double> reference,
                                        const CloseOptions& options) {
  if (dequantized.size() != reference.size()) {
    throw Error("check_quantized_results_close: the result and the reference differ in length");
  }
  Closeness result{.atol = options.atol_scale * fitted_step(reference, options.symmetric)};
  for (size_t i = 0; i < reference.size(); ++i) {
    if (!(std::abs(dequantized[i] - reference[i]) <= result.atol)) result.wrong.push_back(i);
  }
  return result;
}

}  // namespace quantcheck
