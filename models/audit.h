// A model's parameters against the arithmetic, and against the conventions of FuriosaAI's
// quantizer.
#pragma once

#include "models/model.h"
#include "models/worst_case.h"

namespace quantcheck {

// A departure from a convention; wrong on some processors; wrong arithmetic.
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

// One entry per operator, which it points to. Allocates no activation, whatever size the model
// claims.
std::vector<OperatorAudit> audit(const QuantizedModel& model);

}  // namespace quantcheck
