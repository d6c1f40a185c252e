// Plants a bug in the portable kernel for all number formats.
#pragma once

#include <optional>

#include "kernels/builtin/formats.h"
#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {

using Wide = WideOperands;

struct FormatFault {
  std::string name;
  std::function<bool(const Wide&)> when;
  // A bug sets one of the remaining fields.
  std::function<void(Wide&)> edit;
  std::function<float(const Wide&, const FloatSum&)> finish;
  std::function<int64_t(int64_t)> narrow;
  std::optional<Quantizing> quantizing;
};

void add_format_faults(const std::vector<FormatFault>& faults, const qc_formats& formats,
                       std::vector<Kernel>& all);

}  // namespace quantcheck::kernels::planted
