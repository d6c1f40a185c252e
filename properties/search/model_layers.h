// What a search reports about the layers of a model, when those are its suite.
#pragma once

#include "properties/search/source.h"

namespace quantcheck {

// Notes that the suite's case `index` has run, as the layer itself or as a variant of it.
void count_layer(Harness& harness, const Suite& suite, int64_t index, bool is_layer_itself,
                 const Result& result);

// Adds notes that say why the kernel's domain keeps layers from running as they are.
void note_layers_outside_domain(Harness& harness, const Suite& suite, uint64_t seed);

}  // namespace quantcheck
