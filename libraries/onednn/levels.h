// Caps oneDNN at an instruction set, which is called a level here.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/adapter.h"

namespace quantcheck::kernels::onednn {

struct Level {
  const char* name;
  dnnl::cpu_isa isa;
  bool saturates;
};

inline constexpr Level kLevels[] = {{"sse41", dnnl::cpu_isa::sse41, true},
                                    {"avx2", dnnl::cpu_isa::avx2, true},
                                    {"avx2-vnni", dnnl::cpu_isa::avx2_vnni, false},
                                    {"avx512", dnnl::cpu_isa::avx512_core, true},
                                    {"avx512-vnni", dnnl::cpu_isa::avx512_core_vnni, false}};

// The cap holds for the whole process and must come first. That is safe, because a worker serves
// one kernel.
inline const dnnl::engine& engine_at(dnnl::cpu_isa isa) {
  static const dnnl::engine engine = [&] {
    if (dnnl::set_max_cpu_isa(isa) != dnnl::status::success)
      throw std::runtime_error("cannot cap the ISA");
    // For an image of one pixel, the cache answers for one layout with the code of the other. It
    // also loses the names of some implementations. A case would then depend on the cases before
    // it.
    dnnl::set_primitive_cache_capacity(0);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

// Returns a kernel with what all kernels of a level have in common. Its name ends in `variant`.
inline Kernel kernel_at(const Level& level, const std::string& variant) {
  const dnnl_version_t& version = *dnnl_version();
  const std::string major = std::to_string(version.major);
  return {
      .name = "onednn/v" + major + "-" + variant,
      .saturation = level.saturates ? QC_SATURATES_ADJACENT_PAIRS : QC_SATURATES_NEVER,
      .flags = QC_SLOW_CALLS,
      .version = major + "." + std::to_string(version.minor) + "." + std::to_string(version.patch),
      .isa = level.name,
      .unavailable = missing_isa(level.name)};
}

}  // namespace quantcheck::kernels::onednn
