// Firmware is a program for a Cortex-M that holds both the worker and the kernels: see
// docs/cortex-m.md.
#pragma once

#include "worker/worker.h"

namespace quantcheck {

bool is_firmware(const std::filesystem::path& file);

// Without a runner, the firmware runs on the qemu machine that has the processor it was built for.
std::vector<KernelInfo> list_firmware_kernels(const std::filesystem::path& file,
                                              const std::string& runner);

}  // namespace quantcheck
