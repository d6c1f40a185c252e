// Matches the arrays that a user has saved with the tensors of a model. Each function throws an
// Error that names the file and the cause.
#pragma once

#include "model_check/node_judge.h"

namespace quantcheck {

// Reads the values of --input, each of which is FILE or NAME=FILE. The arrays get the types of the
// model's inputs, and keep the sizes that they have.
Arrays read_inputs(const Dataflow& flow, const Lines& options);
// Throws unless each of the model's inputs has an array.
void require_all_inputs(const Dataflow& flow, const Arrays& inputs);

struct RecordedTensors {
  ArrayReaders tensors;
  Lines strangers;  // These arrays are named after no tensor that the model computes.
};
// `path` is a folder of .npy files, or an .npz file.
RecordedTensors find_recorded_tensors(const Dataflow& flow, const std::filesystem::path& path);

}  // namespace quantcheck
