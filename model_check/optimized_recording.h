// Finds the tensors of an ONNX model among those of the graph that ONNX Runtime has made of it.
#pragma once

#include <filesystem>

#include "model_check/recording.h"

namespace quantcheck {

// Returns the tensors of the optimized graph that are worth reading.
Lines tensors_to_read(const Dataflow& optimized);

// `files` has an .npy file for each tensor of `optimized` that was read. The recording borrows both
// dataflows.
std::unique_ptr<Recording> optimized_recording(const Dataflow& original, const Dataflow& optimized,
                                               std::map<std::string, std::filesystem::path> files);

}  // namespace quantcheck
