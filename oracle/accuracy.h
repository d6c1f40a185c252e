// An Accuracy is all that a kernel declares about the errors that it makes by design: its rounding
// model, and the clauses of qc_kernel.accuracy. The clauses read as
//
//   NAME [= NUMBER] [if CONDITION]; ...
//
// Each sets one field of the Precision of the cases that meet its condition.
#pragma once

#include <memory>
#include <span>

#include "oracle/conditions/condition.h"
#include "oracle/precision.h"
#include "oracle/rounding.h"
#include "oracle/tolerance.h"

namespace quantcheck {

// A Declaration is one name that a clause may have.
struct Declaration {
  std::string_view name;
  double Precision::* field;
  enum class Takes : uint8_t { nothing, bits, steps } takes;
  // `probe` proposes nothing looser than this, because that would explain real bugs too.
  double loosest_plausible = 1;
};
std::span<const Declaration> all_declarations();

inline constexpr int kFewestDeclaredBits = 6;
inline constexpr int kMostDeclaredBits = 32;

class Accuracy {
 public:
  Accuracy(Rounding model = Rounding::unspecified) : rounding(model) {}  // NOLINT: this converts.
  // Throws an Error that names the wrong clause.
  Accuracy(Rounding model, std::string_view clauses);

  Precision precision_of(const Case& test, const Reference& reference) const;
  std::string text() const { return clauses_ ? clauses_->text : ""; }

  Rounding rounding;
  // This is the error in steps that any output may have. Only a measurement makes it smaller.
  double tolerance = kAtolScale;

 private:
  struct Clause {
    double Precision::* field;
    double value;
    std::optional<Condition> where;
  };
  struct Clauses {
    std::string text;
    std::vector<Clause> list;
  };
  static Clause parse_clause(std::string_view text);

  std::shared_ptr<const Clauses> clauses_;
};

}  // namespace quantcheck
