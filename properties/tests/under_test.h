// A kernel as the subject of a rapidcheck property.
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

  // Cases that the kernel takes, within its contract unless they are to overflow.
  rc::Gen<Case> cases(const std::string& where, CaseOptions options = {});

  // Whether every property of check.h holds.
  bool passes(const Case& test);
  // Channels last, from one run that nothing judges. The contract is not looked at.
  Values output(const Case& test);
  // Has the case saved unless `holds`, which it returns.
  bool expect(bool holds, const Case& test, const std::string& otherwise);

 private:
  Settings settings_;
  Harness harness_;
  std::filesystem::path corpus_;
  std::optional<CaseFile> failed_;
};

}  // namespace quantcheck::testing
