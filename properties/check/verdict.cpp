#include "properties/check/verdict.h"

#include <algorithm>

namespace quantcheck {

Names names_of(Property) {
  static constexpr std::string_view kNames[kPropertyCount] = {"close-to-oracle",
                                                              "exact-rounding",
                                                              "same-when-reused",
                                                              "same-in-both-layouts",
                                                              "same-at-any-thread-count",
                                                              "same-at-any-address",
                                                              "every-output-written",
                                                              "inputs-unchanged",
                                                              "stays-in-bounds",
                                                              "completes",
                                                              "right-when-threads-overlap",
                                                              "keeps-registers",
                                                              "right-beside-other-operators",
                                                              "same-as-baseline"};
  return kNames;
}

void Verdict::mark(std::initializer_list<Property> properties) {
  for (const Property property : properties) exercised.set(static_cast<size_t>(property));
}

Failure& Verdict::fail(Failure why) {
  state = State::failed;
  return failure.emplace(std::move(why));
}

bool Verdict::bring_forward(const std::function<bool(const Failure&)>& is_wanted) {
  if (!failure || is_wanted(*failure)) return failure.has_value();
  const auto found = std::ranges::find_if(behind, is_wanted);
  if (found != behind.end()) std::swap(*failure, *found);
  return found != behind.end();
}

}  // namespace quantcheck
