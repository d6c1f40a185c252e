#include "properties/verdict.h"

namespace quantcheck {

Names names_of(Kind) {
  static constexpr std::string_view kNames[] = {"mismatch", "out_of_bounds", "crash", "timeout",
                                                "error"};
  return kNames;
}

Names names_of(Property) {
  static constexpr std::string_view kNames[kPropertyCount] = {
      "close-to-oracle",           "exact-rounding",
      "same-when-reused",          "same-in-both-layouts",
      "same-at-any-thread-count",  "same-at-any-address",
      "every-output-written",      "inputs-unchanged",
      "stays-in-bounds",           "completes",
      "right-when-threads-overlap"};
  return kNames;
}

bool is_same_failure(const Failure& a, const Failure& b) {
  if (a.has_wrong_values() && b.has_wrong_values()) return true;
  // An endless loop that allocates meets whichever limit comes first.
  if (a.is_slow() && b.is_slow()) return true;
  return a.kind == b.kind && a.property == b.property && a.site == b.site;
}

bool shrinks_to(const Failure& larger, const Failure& smaller) {
  return is_same_failure(larger, smaller) ||
         (larger.is_wild_access && smaller.property == Property::stays_in_bounds);
}

bool is_same_family(const Failure& a, const Failure& b) {
  const auto family = [](const Failure& f) {
    if (f.is_slow()) return Kind::timeout;
    return f.kind == Kind::out_of_bounds ? Kind::crash : f.kind;
  };
  // An overrun may miss the guard pages and crash, but not at address 0. And the loads and the
  // stores of a kernel seldom go astray for one reason.
  const auto are_apart = [](const Failure& overrun, const Failure& other) {
    if (overrun.kind != Kind::out_of_bounds) return false;
    return other.site == "null" ||
           (overrun.site.ends_with("input") && other.site.ends_with("output"));
  };
  return family(a) == family(b) && !are_apart(a, b) && !are_apart(b, a);
}

}  // namespace quantcheck
