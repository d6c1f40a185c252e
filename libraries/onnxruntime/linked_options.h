// Starts a session on the library that quantcheck was built with.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <map>

namespace quantcheck {

inline const Ort::Env& ort_environment() {
  static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  return environment;
}

// The option --optimization sets the variable that this reads.
inline Ort::SessionOptions ort_options(bool optimizes) {
  static const std::map<std::string, GraphOptimizationLevel> levels{
      {"none", ORT_DISABLE_ALL}, {"basic", ORT_ENABLE_BASIC}, {"extended", ORT_ENABLE_EXTENDED}};
  const char* chosen = optimizes ? std::getenv("QUANTCHECK_ORT_OPTIMIZATION") : "none";
  const auto level = levels.find(chosen != nullptr ? chosen : "");
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(level != levels.end() ? level->second : ORT_ENABLE_ALL);
  return options;
}

inline const Ort::MemoryInfo& ort_memory() {
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return memory;
}

}  // namespace quantcheck
