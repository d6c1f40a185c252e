// What oneDNN's kernels share.
#pragma once

#include "kernels/adapter.h"
#include "libraries/onednn/request.h"

namespace quantcheck::kernels::onednn {

struct Level {
  const char* name;
  dnnl::cpu_isa isa;
  bool saturates;
};

// `takes` rules out what is not this kernel's, and the library is asked about the rest.
Kernel make_kernel(const Level& level, const std::string& variant, bool as_matmul,
                   const std::function<bool(const qc_problem&)>& takes);

// Version 3 only.
std::vector<Kernel> compressed_kernels();

}  // namespace quantcheck::kernels::onednn
