// Layers that are given by their sizes alone, in the number formats that the kernels take.
#pragma once

#include "generators/suites/suites.h"
#include "properties/harness/harness.h"

namespace quantcheck {

struct NamedLayer {
  std::string name;
  Geometry geometry;
};

// Reads the value of --shape: an FC as 1x4096x4096, or a conv as 1x56x56x64:64x3x3x64, which :2 may
// follow as a stride. Throws Error for any other text.
Geometry parse_layer(std::string_view text);

inline constexpr std::string_view kLanguageModelSuite = "llm";

// Returns the projections of two language models, for one token and for a prompt of 32.
std::vector<NamedLayer> language_model_layers();

// Each layer comes once for each pair of an input type and a weight type that some kernel takes.
// Its other choices are the plainest that the kernel takes and that meet --where. Kernels that
// agree on them share one case. Throws Error for a layer that is too large to judge.
Suite suite_of_layers(std::span<const NamedLayer> layers, std::span<const KernelInfo> kernels,
                      const Settings& settings);

}  // namespace quantcheck
