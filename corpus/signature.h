// What a failure looks like from outside, whatever case brought it about.
#pragma once

#include "corpus/case_file.h"

namespace quantcheck {

struct Signature {
  Kind kind;
  std::string site;
  Access access = Access::unknown;

  auto operator<=>(const Signature&) const = default;
};

Signature signature_of(Kind kind, const std::string& site, Access access);
Signature signature_of(const CaseFile& file);

// The buffer that an overrun's site names; empty if it names none.
std::string_view buffer_in(std::string_view site);

}  // namespace quantcheck
