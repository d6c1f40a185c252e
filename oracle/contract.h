// What a kernel declares about itself. It decides which inputs the kernel gets and which outputs
// are accepted.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "oracle/case.h"
#include "oracle/conditions/condition.h"
#include "oracle/formats/formats.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

struct qc_kernel;

namespace quantcheck {

enum class Saturation : uint8_t { none, adjacent, any };
Names names_of(Saturation);

// What a kernel can overrun, in the order of qc_slack and wire_buffer.
enum BufferRole : uint8_t { kInput, kWeights, kBias, kScales, kZeroPoints, kOutput, kHeapBlock };
inline constexpr std::string_view kBufferNames[] = {"input",       "weights", "bias",      "scales",
                                                    "zero points", "output",  "heap block"};
using Slack = std::array<int32_t, std::size(kBufferNames)>;

// What a case may take of a small target, as wire_room says. No limit if `bytes` is 0.
struct Room {
  int64_t bytes = 0;
  int64_t tensors = 0;
  int64_t bytes_per_buffer = 0;
};

struct Contract {
  Rounding rounding = Rounding::unspecified;
  Saturation saturation = Saturation::none;
  bool reuse_across_shapes = false;
  bool reuse_across_parameters = false;
  bool even_weights = false;
  bool narrow_weights = false;
  Slack overread{};
  Slack underread{};
  int32_t alignment = 0;
  Format runs_models = Format::none;
  bool takes_row_strides = false;
  bool sets_float_modes = false;
  bool has_one_operator_at_a_time = false;
  std::optional<Condition> domain;
  Room room;
  Formats formats;
};

// Throws Error for a domain that is no condition on cases, and for formats that cannot be.
Contract contract_of(const qc_kernel& kernel);

// A model's own runtime gets the model's weights whatever it declares, as it does in use.
bool takes_any_weights(const Contract& contract, const Case& test);

// Of the case's formats, its row gaps, its size and the domain. Without references, it needs no
// data.
std::optional<std::string> find_domain_breach(const Contract& contract, const Case& test,
                                              std::span<const Reference> references = {});
// How far an outline is from the domain, for a search to climb by.
int unmet_domain_terms(const Contract& contract, const Case& unfilled);
// Why a kernel with this contract must not be given the case; nothing if it may.
std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references);

// Whether every accumulator fits that many bits, with and without its bias.
bool accumulators_fit(const Reference& reference, int bits = 32);
// Of a case without float sums. A 64-bit sum keeps 16 bits free for its multiplier.
inline int accumulator_bits(const Case& test) { return test.has_64_bit_sums() ? 48 : 32; }

}  // namespace quantcheck
