// Plugins that are built with a sanitizer: which worker loads them, and what their reports say.
//
// A sanitizer's runtime has to be in the process from its start. GCC links a plugin to a shared
// runtime, which is then preloaded. Clang leaves the runtime's symbols undefined, so each of its
// runtimes has a worker of its own.
#pragma once

#include <optional>

#include "worker/connection.h"

namespace quantcheck {

// For a plugin that the plain worker has failed to load. Nothing if it needs no sanitizer, and
// throws Error if this build has no worker for the one that it needs.
std::optional<Launch> sanitized_launch(Launch launch);

struct SanitizerReport {
  std::string sanitizer;
  std::string fault;
  std::string place;
};

// The last report in what a kernel has printed.
std::optional<SanitizerReport> find_sanitizer_report(std::string_view printed);

}  // namespace quantcheck
