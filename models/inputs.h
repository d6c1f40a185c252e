// Draws inputs for a layer whose weights and parameters come from a model.
#pragma once

#include "generators/random.h"
#include "generators/suites/suites.h"
#include "models/model.h"

namespace quantcheck {

// The inputs spread as widely as they can while the outputs stay off the clamps.
void draw_layer_inputs(Random& random, Case& test);

// No quantizer loses anything on most of these rows, so one wrong code shows. They also reach a
// pair of products that can saturate, if the layer has one.
void draw_float_inputs(Random& random, Case& test);

// Draws the codes and the scales of an input that has a scale for each row or block.
void draw_quantized_rows(Random& random, Case& test);

using LayerInputs = std::map<const Layer*, std::vector<Tensor>>;

// The suite goes over the layers in rounds. The first round has each layer as the model has it,
// with its input from `real` if that has one. The second drops its form, and fits its weights to
// the kernel. The next four use the types and the layout that other libraries take. Every later
// round changes one thing, except that a layer which can saturate first gets the input that proves
// it. `name` is the model's name, which each case gives as its origin.
Suite model_suite(const QuantizedModel& model, const std::string& name, bool only_layers = false,
                  LayerInputs real = {});

}  // namespace quantcheck
