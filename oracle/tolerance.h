// Checks whether a quantized result is close enough to a reference.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace quantcheck {

inline constexpr double kAtolScale = 0.53;

struct CloseOptions {
  bool symmetric = false;
  double atol_scale = kAtolScale;
};

struct Closeness {
  std::vector<size_t> wrong;
  double atol = 0;

  explicit operator bool() const { return wrong.empty(); }
};

// Returns the step of an 8-bit range that holds the reference and zero.
double fitted_step(std::span<const double> reference, bool symmetric);

// Passes when every |dequantized - reference| <= atol_scale * step. There is no relative term, an
// empty tensor passes and a NaN fails. Throws Error if the lengths differ.
Closeness check_quantized_results_close(std::span<const double> dequantized,
                                        std::span<const double> reference,
                                        const CloseOptions& options = {});

}  // namespace quantcheck
