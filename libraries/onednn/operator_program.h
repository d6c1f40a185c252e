// Writes the calls of oneDNN's primitives without weights.
#pragma once

#include "models/export/program.h"

namespace quantcheck {

// Sets the program's `prepare` and `call`. They may use the names that program.cpp puts in `head`.
void add_onednn_operator(Program& program, bool is_v3);

}  // namespace quantcheck
