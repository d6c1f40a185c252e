// Programs for a Cortex-M, which hold the worker and the kernels: docs/cortex-m.md.
#pragma once

#include "worker/worker.h"

namespace quantcheck {

bool is_firmware(const std::filesystem::path& file);

// Without a runner, it runs on the machine of qemu that it was built for.
std::vector<KernelInfo> list_firmware_kernels(const std::filesystem::path& file,
                                              const std::string& runner);

}  // namespace quantcheck
