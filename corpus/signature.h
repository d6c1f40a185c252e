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

// Sites of failures that an overrun's buffer or a crash's place does not name.
inline constexpr std::string_view kFreedBlockSite = "freed block";
inline constexpr std::string_view kOtherOperatorsSite = "other operators";
inline constexpr std::string_view kZeroedHeapSite = "zeroed heap";
inline constexpr std::string_view kBaselineSite = "baseline";
inline constexpr std::string_view kWrongBaselineSite = "wrong baseline";

// Only a run with --against can show such a failure.
inline bool needs_baseline(const Signature& signature) {
  return signature.kind == Kind::mismatch &&
         (signature.site == kBaselineSite || signature.site == kWrongBaselineSite);
}

// A search gives such a check to only some of its cases.
inline bool needs_thorough_check(std::string_view site) {
  return site == kOtherOperatorsSite || site == kZeroedHeapSite;
}

Signature signature_of(Kind kind, const std::string& site, Access access);
Signature signature_of(const CaseFile& file);

// The buffer that an overrun's site names; empty if it names none.
std::string_view buffer_in(std::string_view site);

}  // namespace quantcheck
