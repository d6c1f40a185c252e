// Decides how a script or a program runs a case on ONNX Runtime.
#pragma once

#include "models/export/answer.h"

namespace quantcheck {

struct OnnxRuntimeRun {
  Case test;  // The case is in the model's layout.
  Export model;
  bool optimizes;
  RightAnswer answer;
};
OnnxRuntimeRun plan_onnxruntime_run(Case test, std::string_view kernel);

}  // namespace quantcheck
