// Checks the verdict that each kernel of behaviours_plugin.c must get on any target.
#pragma once

#include <map>

#include "package/tests/test_project.h"

namespace quantcheck::testing {

inline const std::string kBehavioursSource =
    shell_quote(QUANTCHECK_SOURCE_DIR "/package/tests/behaviours_plugin.c");

// `failures` gives part of the expected message for each failure that is particular to the target.
// An empty message leaves that kernel out.
inline void check_behaviours(Project& project, const std::string& program,
                             std::map<std::string, std::string> failures) {
  failures.insert({{"reads-past-input", "byte 1 past the end of the input"},
                   {"reads-far-past-input", "byte 50000 past the end of the input"},
                   {"reads-before-weights", "byte 1 before the start of the weights"},
                   {"reads-past-scales", "byte 1 past the end of the scales"},
                   {"writes-past-output", "writes byte 1 past the end of the output"},
                   {"reads-null-bias", "follows a null pointer in read_at at behaviours_plugin.c:"},
                   {"reads-past-block", "byte 1 past the end of its own heap block (64 bytes)"},
                   {"writes-before-block", "writes byte 1 before the start of its own heap block"},
                   {"writes-after-free", "writes byte 9 of a heap block that it has freed"},
                   {"adds-uninitialized", "1 of 1 outputs are wrong"},
                   {"flushes-to-zero", "run() leaves flush-to-zero in "},
                   {"rounds-upward", "run() leaves the rounding mode in "},
                   {"hangs", "run() does not return within 500 ms"}});
  write_file(project.folder / "one.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "u8", "shape": [1, 1], "scale": 1, "data": [3]},
    "weights": {"dtype": "s8", "shape": [1, 1], "scale": 1, "data": [5]}, "output": {"dtype": "s32"}})");
  project.expect(0, program + " --kernel 'right/*' one.json --json report.json");
  for (const KernelReport& kernel : project.report().kernels)
    CHECK_MESSAGE(kernel.exercised(Property::keeps_registers) == 1, kernel.name);
  for (const auto& [name, failure] : failures) {
    if (failure.empty()) continue;
    project.expect(1, program + " --kernel wrong/" + name + " one.json --json report.json" +
                          (name == "hangs" ? " --timeout 500ms" : ""));
    const std::string said = project.report().kernels.at(0).findings.at(0).failure;
    CHECK_MESSAGE(contains(said, failure), name, ": ", said);
  }
}

}  // namespace quantcheck::testing
