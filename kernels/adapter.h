// The C++ side of kernel.h, for the plugins in this project.
#pragma once

#include <quantcheck/kernel.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace quantcheck::kernels {

// A kernel throws this to return QC_UNSUPPORTED. Any other exception becomes QC_ERROR.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A Run is a prepared operator. Whatever it captures lives until release().
using Run = std::function<void(const qc_problem&)>;

struct Kernel {
  std::string name;
  qc_rounding rounding = QC_ROUND_UNSPECIFIED;
  qc_saturation saturation = QC_SATURATES_NEVER;
  uint32_t flags = 0;
  int32_t overread_bytes = 0;
  int32_t alignment = 0;
  std::string version;
  std::string isa;
  std::string unavailable;
  std::string domain;
  qc_slack overread{};
  // select() returns an empty path for a problem that the kernel does not take.
  std::function<std::string(const qc_problem&)> select;
  std::function<Run(const qc_problem&)> prepare;
  qc_formats formats{};
  std::string accuracy;
};

// Returns a Kernel::prepare that looks at no problem, and gives each operator a copy of `run`.
inline auto unprepared(Run run) {
  return [run = std::move(run)](const qc_problem&) { return run; };
}

// Returns the domain "op == a or op == b ...", in parentheses, for names that spaces separate.
std::string any_operator_of(std::string_view names);

// Returns what to append to a domain so that only the named operators have to meet the condition.
std::string limit_of(std::string_view operators, const std::string& condition);

// Builds a mask for a field of qc_formats.
constexpr uint32_t bits(auto... values) { return (QC_BIT(values) | ...); }

// Each plugin defines this.
std::vector<Kernel> list_kernels();

// Returns the text for Kernel::unavailable, which is empty if this CPU has the instruction set.
std::string missing_isa(std::string_view isa);

}  // namespace quantcheck::kernels
