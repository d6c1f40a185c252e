// What a kernel declares about itself. It decides which inputs the kernel gets and which outputs
// are accepted.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "oracle/case.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

struct qc_kernel;

namespace quantcheck {

enum class Saturation : uint8_t { none, adjacent, any };
Names names_of(Saturation);

struct Contract {
  Rounding rounding = Rounding::unspecified;
  Saturation saturation = Saturation::none;
  bool reuse_across_shapes = false;
  bool reuse_across_parameters = false;
  bool even_weights = false;
  bool narrow_weights = false;
  int32_t overread_bytes = 0;
  int32_t alignment = 0;
  Format runs_models = Format::none;
};

Contract contract_of(const qc_kernel& kernel);

// A model's own runtime gets the model's weights whatever it declares, as it does in use.
bool takes_any_weights(const Contract& contract, const Case& test);

// Why a kernel with this contract must not be given the case; nothing if it may.
std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references);

// Whether every accumulator fits int32, with and without its bias.
bool accumulators_fit(const Reference& reference);

}  // namespace quantcheck
