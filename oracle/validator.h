// Offers the checks from which an operator builds its validation.
#pragma once

#include <fmt/format.h>

#include "oracle/operator.h"
#include "oracle/validate.h"

namespace quantcheck {

// A Validator keeps the first flaw that it is told of. A check that relies on earlier ones must ask
// ok() first. `field` and `key` together name the place of a flaw, as the case file spells it.
class Validator {
 public:
  bool ok() const { return !flaw; }

  template <class... Args>
  void require(bool holds, std::string_view field, std::string_view key,
               fmt::format_string<Args...> message, Args&&... args) {
    if (holds || flaw) return;
    flaw = {std::string(field).append(key), fmt::format(message, std::forward<Args>(args)...)};
  }
  void in_range(std::string_view field, int64_t value, int64_t low, int64_t high);
  void fits(std::string_view field, std::string_view key, int64_t value, DType type);
  void is_held(std::string_view field, std::string_view key, double value, DType type);
  void size_limit(std::string_view field, std::string_view key, Shape shape);

  // Says which of a tensor's extents may be 0.
  enum class Empty : uint8_t { never, batch, anywhere };
  // With `has_any_scales`, a scale may also be negative or 0.
  void tensor(std::string_view field, const Tensor& t, bool has_allowed_type, Empty empty,
              bool has_any_scales = false);
  // Checks an input that has one scale and one zero point.
  void input(std::string_view field, const Tensor& t, bool has_allowed_type,
             Empty empty = Empty::batch);
  void output(std::string_view field, const Output& out, bool has_allowed_type);
  // Requires every spatial axis to have an output.
  void windows_fit(std::string_view field, const Geometry& geometry);

  std::optional<Flaw> flaw;

 private:
  void scale(std::string_view field, float value);
  void memory_strides(std::string_view field, const Tensor& t);
};

}  // namespace quantcheck
