// Chooses the worker for a plugin that is built with a sanitizer, and parses the sanitizer's
// reports.
//
// A sanitizer's runtime has to be in the process from its start. GCC links a plugin to a shared
// runtime, which is then preloaded. Clang leaves the runtime's symbols undefined, so each of its
// runtimes has a worker of its own.
#pragma once

#include <optional>

#include "worker/connection.h"

namespace quantcheck {

// Returns another way to launch a plugin that the plain worker has failed to load, or nothing if
// the plugin needs no sanitizer. Throws Error if this build has no worker for that sanitizer.
std::optional<Launch> sanitized_launch(Launch launch);

struct SanitizerReport {
  std::string sanitizer;
  std::string fault;
  std::string place;
};

// Finds the last report in what a kernel has printed.
std::optional<SanitizerReport> find_sanitizer_report(std::string_view printed);

}  // namespace quantcheck
