// A Contract is what a kernel declares about itself. It decides which inputs the kernel gets and
// which outputs are accepted.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "oracle/accuracy.h"
#include "oracle/case.h"
#include "oracle/conditions/condition.h"
#include "oracle/formats/formats.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

struct qc_kernel;

namespace quantcheck {

enum class Saturation : uint8_t { none, adjacent, any };
Names names_of(Saturation);

// These are the buffers that a kernel can overrun, in the order of qc_slack and wire_buffer.
enum BufferRole : uint8_t { kInput, kWeights, kBias, kScales, kZeroPoints, kOutput, kHeapBlock };
inline constexpr std::string_view kBufferNames[] = {"input",       "weights", "bias",      "scales",
                                                    "zero points", "output",  "heap block"};
using Slack = std::array<int32_t, std::size(kBufferNames)>;

// Room is the memory that a case may take on a small target, as wire_room reports it. There is no
// limit if `bytes` is 0.
struct Room {
  int64_t bytes = 0;
  int64_t tensors = 0;
  int64_t bytes_per_buffer = 0;
};

struct Contract {
  Accuracy accuracy;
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
  bool has_slow_calls = false;
  std::optional<Condition> domain;
  Room room;
  Formats formats;
  std::vector<Op> operators = default_operators();  // A search draws cases of these.
  std::vector<const Attribute*> requested;          // See Attribute::is_on_request.

  // Every kernel may get the operators that qc_op lists. It gets a further one only if its domain
  // names it, so that a new operator never reaches a kernel that was written before it.
  static std::vector<Op> default_operators();
  // Adds the further operators and the attributes that the condition names.
  void add_operators_named_by(const Condition& condition);
  // Leaves out the operators that the condition rules out, unless it rules out all.
  void keep_operators_for(const Condition& condition);
};

// Returns a contract that excludes the case only if no kernel could be held to it.
Contract widest_contract(const Case& test);

// True if qc_op has no value for the operator.
bool is_further_operator(Op op);

// Throws Error if the kernel's domain is not a condition on cases, or if its formats are invalid.
Contract contract_of(const qc_kernel& kernel);

// True if the case is a model's layer and the kernel is a runtime for such models. A runtime gets
// the model's own weights whatever it declares, as it does in real use.
bool takes_any_weights(const Contract& contract, const Case& test);

// Says why the case's operator, formats, row gaps, features or size are outside the contract, if
// they are. Without `references`, the check needs no data.
std::optional<std::string> find_domain_breach(const Contract& contract, const Case& test,
                                              std::span<const Reference> references = {});
// Counts the terms of the domain that an unfilled case fails. A search lowers this count to find
// its way into the domain.
int unmet_domain_terms(const Contract& contract, const Case& unfilled);
// Says why a kernel with this contract must not get the case. Returns nullopt if the kernel may get
// it.
std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references);

// True if every accumulator fits in `bits` bits, both with and without its bias.
bool accumulators_fit(const Reference& reference, int bits = 32);
// Returns the width of an accumulator, for a case with integer sums. A 64-bit sum keeps 16 bits
// free for its multiplier.
inline int accumulator_bits(const Case& test) { return test.has_64_bit_sums() ? 48 : 32; }

}  // namespace quantcheck
