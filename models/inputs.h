// Inputs for a layer whose weights and parameters are given.
#pragma once

#include "generators/random.h"
#include "generators/suites/suites.h"
#include "models/model.h"

namespace quantcheck {

// As wide as they can be while the outputs stay off the clamps.
void draw_layer_inputs(Random& random, Case& test);

// Of a layer with a float input. They lie on the quantizer's grid, where one wrong code shows, and
// reach a pair of products that can saturate.
void draw_float_inputs(Random& random, Case& test);

// Each layer as the model has it; without its form, and with weights that fit the kernel; in the
// types and the layout that other libraries take; and then with one thing changed. `name` is the
// model's, for the origin of a case.
Suite model_suite(const QuantizedModel& model, const std::string& name, bool only_layers = false);

}  // namespace quantcheck
