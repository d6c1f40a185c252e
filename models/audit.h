// Checks a model's parameters against the integer arithmetic, and against the conventions of
// FuriosaAI's quantizer.
#pragma once

#include <functional>

#include "models/model.h"
#include "models/worst_case.h"

namespace quantcheck {

// A note is a departure from a convention. A warning is wrong on some processors or for some
// kernels. An error is wrong arithmetic.
enum class Severity : uint8_t { note, warning, error };
Names names_of(Severity);

struct Remark {
  Severity severity;
  std::string rule;
  std::string problem;
  std::string remedy;
};

struct OperatorAudit {
  const ModelNode* op;
  std::string_view category;
  std::vector<Remark> remarks;
  std::optional<double> headroom_bits;
  std::optional<SaturationProof> saturation;
};

// Says whether the kernel that will run a layer multiplies it with vpmaddubsw.
using MaySaturate = std::function<bool(const Case& layer)>;

// Answers that for the runtime of the layer's own format, on x86 without VNNI.
bool saturates_on_own_runtime(const Case& layer);

// Returns one entry for each operator, which points into the model. This allocates no activation,
// so a model cannot exhaust memory by claiming a large size.
std::vector<OperatorAudit> audit(const QuantizedModel& model,
                                 const MaySaturate& may_saturate = saturates_on_own_runtime);

}  // namespace quantcheck
