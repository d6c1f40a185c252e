#include "properties/tests/under_test.h"

#include <iostream>

#include "cmake/tests/testing.h"
#include "corpus/store.h"
#include "properties/triage/reproducer.h"
#include "worker/catalog.h"

namespace quantcheck::testing {

UnderTest::UnderTest(const std::string& kernel, std::filesystem::path corpus)
    : harness_(Catalog().select({kernel}).front(), settings_), corpus_(std::move(corpus)) {
  if (!harness_.kernel().unavailable.empty()) skip(kernel + ": " + harness_.kernel().unavailable);
}

UnderTest::~UnderTest() try {
  if (failed_) std::cout << "saved as " << save_case(corpus_, *failed_).string() << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return;
}

rc::Gen<Case> UnderTest::cases(const std::string& where, CaseOptions options) {
  options.contract = harness_.contract();
  options.takes = [this, condition = Condition::parse(where)](const Case& unfilled) {
    return condition.holds({harness_.kernel(), unfilled, std::nullopt, nullptr}) &&
           harness_.ask(unfilled).path;
  };
  return gen::cases(options);
}

bool UnderTest::passes(const Case& test) {
  const Result result = harness_.run(Trial::of(harness_.worker(), test).value());
  if (result.verdict.failure) failed_ = file_of(Reproducer{result}, harness_.kernel());
  return result.verdict.passed();
}

Values UnderTest::output(const Case& test) {
  const RunOutput ran = harness_.worker().run(test, {});
  if (ran.stop) {
    passes(test);
    RC_FAIL("the kernel did not finish");
  }
  return decode_output(test, output_shape(test), ran.outputs.back());
}

bool UnderTest::expect(bool holds, const Case& test, const std::string& otherwise) {
  if (!holds)
    failed_ = {.test = test,
               .finding = FindingRecord{harness_.kernel().name, "mismatch"},
               .note = otherwise};
  return holds;
}

}  // namespace quantcheck::testing
