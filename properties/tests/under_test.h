// UnderTest makes a kernel the subject of a rapidcheck property.
#pragma once

#include "generators/rapidcheck.h"
#include "properties/harness/harness.h"

namespace quantcheck::testing {

class UnderTest {
 public:
  // Skips the test program if this CPU cannot run the kernel.
  explicit UnderTest(const std::string& kernel,
                     std::filesystem::path corpus = QUANTCHECK_SOURCE_DIR "/corpus/cases");
  // Saves the last case that failed, which is the one that rapidcheck has shrunk to.
  ~UnderTest();

  // Generates cases that the kernel takes, within its contract unless they are to overflow.
  rc::Gen<Case> cases(const std::string& where, CaseOptions options = {});

  // Whether every property of check.h holds.
  bool passes(const Case& test);
  // Returns the outputs of one run, channels last. Nothing judges them or checks the contract.
  Values output(const Case& test);
  // Returns `holds`. If that is false, the case is saved.
  bool expect(bool holds, const Case& test, const std::string& otherwise);

 private:
  Settings settings_;
  Harness harness_;
  std::filesystem::path corpus_;
  std::optional<CaseFile> failed_;
};

}  // namespace quantcheck::testing
