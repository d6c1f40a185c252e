// Draws inputs for a whole model.
#pragma once

#include "model_check/node_judge.h"

namespace quantcheck {

struct ModelInputs {
  Arrays arrays;
  std::string origin;  // This tells the user where they came from, as in "the given input".
};

// Returns a few random inputs, and then the worst inputs of the layers that read the model's own.
// Throws Error if the model has an input that cannot be drawn.
std::vector<ModelInputs> draw_model_inputs(const ModelPlan& plan, uint64_t seed);

}  // namespace quantcheck
