// How a script or a program runs a case on ONNX Runtime.
#pragma once

#include "models/export/common.h"

namespace quantcheck {

struct OnnxRuntimeRun {
  Case test;  // In the model's layout.
  Export model;
  bool optimizes;
  RightAnswer answer;
};
OnnxRuntimeRun plan_onnxruntime_run(Case test);

}  // namespace quantcheck
