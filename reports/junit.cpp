// One test suite per kernel, and one test case per property.
#include <fmt/core.h>

#include <algorithm>

#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

struct TestSuite {
  std::string name;
  std::string body;
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;

  void add(std::string_view test, std::string_view content) {
    ++tests;
    body += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n",
                        escape_markup(name), test, content);
  }

  void skip(std::string_view test, const std::string& reason) {
    ++skipped;
    add(test, fmt::format("<skipped message=\"{}\"/>", escape_markup(reason)));
  }

  std::string xml(double seconds) const {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{:.3f}\">\n{}  </testsuite>\n",
        escape_markup(name), tests, failures, errors, skipped, seconds, body);
  }
};

void add_property(const KernelSummary& kernel, Property property, TestSuite& suite) {
  const FindingSummary* first = nullptr;
  std::string text;
  for (const FindingSummary& finding : kernel.findings) {
    if (finding.property != property) continue;
    if (first == nullptr) first = &finding;
    text += finding_text(finding, {});
  }
  if (first != nullptr) {
    ++suite.failures;
    suite.add(name_of(property),
              fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", name_of(first->kind),
                          escape_markup(first->failure), escape_markup(text)));
  } else if (kernel.exercised(property) == 0) {
    suite.skip(name_of(property), kernel.cases == 0 ? kernel.skipped : "no case exercised it");
  } else {
    suite.add(name_of(property), "");
  }
}

}  // namespace

std::string junit_report(const RunSummary& run) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"quantcheck\">\n";
  for (const KernelSummary& kernel : run.kernels) {
    TestSuite suite{kernel.name};
    for (size_t i = 0; i < kPropertyCount; ++i)
      add_property(kernel, static_cast<Property>(i), suite);
    xml += suite.xml(kernel.seconds);
  }
  TestSuite whole{"quantcheck " + run.command};
  for (const std::string& error : run.errors) {
    whole.add(fmt::format("error-{}", ++whole.errors),
              fmt::format("<error message=\"{}\"/>", escape_markup(error)));
  }
  return xml + (whole.tests > 0 ? whole.xml(0) : "") + "</testsuites>\n";
}

}  // namespace quantcheck
