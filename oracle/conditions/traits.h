// Traits are the yes-or-no facts about a case that a report counts and the fuzzer pairs. Each is a
// condition over the features. An operator can add its own, and there is no limit to their number.
#pragma once

#include "oracle/conditions/features.h"

namespace quantcheck {

// Gives the places, in covered_names(), of the traits that the subject has.
std::vector<size_t> traits_of(const Subject& subject);

Names covered_names();

// Names the traits that a report on a kernel with these operators lists.
std::vector<std::string_view> trait_names_for(std::span<const Op> operators);

}  // namespace quantcheck
