// A signature is what a failure looks like from outside, whichever case has caused it.
#pragma once

#include "corpus/case_file.h"

namespace quantcheck {

struct Signature {
  Kind kind;
  std::string site;
  Access access = Access::unknown;

  auto operator<=>(const Signature&) const = default;
};

// Most sites are an overrun's buffer or a crash's place. These are the others.
inline constexpr std::string_view kFreedBlockSite = "freed block";
inline constexpr std::string_view kOtherOperatorsSite = "other operators";
inline constexpr std::string_view kSecondCallSite = "second call";
inline constexpr std::string_view kZeroedHeapSite = "zeroed heap";
inline constexpr std::string_view kBaselineSite = "baseline";
inline constexpr std::string_view kWrongBaselineSite = "wrong baseline";

// Only a run with --against can show such a failure.
inline bool needs_baseline(const Signature& signature) {
  return signature.kind == Kind::mismatch &&
         (signature.site == kBaselineSite || signature.site == kWrongBaselineSite);
}

// Only a thorough check can show such a failure, and a search gives one to few of its cases.
inline bool needs_thorough_check(std::string_view site) {
  return site == kOtherOperatorsSite || site == kSecondCallSite || site == kZeroedHeapSite;
}

Signature signature_of(Kind kind, const std::string& site, Access access);
Signature signature_of(const CaseFile& file);
FailedRun failed_run_of(const CaseFile& file);

// The site of a crash is "WAY" or "WAY in PLACE", such as "signal 11 in gemm". This returns WAY.
inline std::string way_to_die(const std::string& site) { return site.substr(0, site.find(" in ")); }

// Returns the buffer that an overrun's site names, or nothing.
std::string_view buffer_in(std::string_view site);

}  // namespace quantcheck
