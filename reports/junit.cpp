// One test suite per kernel, and one test case per property.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reports/report.h"

namespace quantcheck {
namespace {

// XML 1.0 has no way to write control characters or broken UTF-8, which a kernel's text may hold.
std::string escaped(const std::string& text) {
  using nlohmann::json;
  const auto valid = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
                         .get<std::string>();
  std::string result;
  for (const char c : valid) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      result += fmt::format("&#{};", int{c});
    } else {
      result += static_cast<unsigned char>(c) < ' ' && c != '\n' ? ' ' : c;
    }
  }
  return result;
}

struct TestSuite {
  std::string name;
  std::string body;
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;

  void add(std::string_view test, std::string_view content) {
    ++tests;
    body += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", escaped(name),
                        test, content);
  }

  void skip(std::string_view test, const std::string& reason) {
    ++skipped;
    add(test, fmt::format("<skipped message=\"{}\"/>", escaped(reason)));
  }

  std::string xml(double seconds) const {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{:.3f}\">\n{}  </testsuite>\n",
        escaped(name), tests, failures, errors, skipped, seconds, body);
  }
};

void add_property(const KernelOutcome& outcome, Property property, const Style& style,
                  TestSuite& suite) {
  const Finding* first = nullptr;
  std::string text;
  for (const Finding& finding : outcome.findings) {
    if (finding.failure.property != property) continue;
    if (first == nullptr) first = &finding;
    text += finding_text(finding, outcome.kernel, style);
  }
  if (first != nullptr) {
    ++suite.failures;
    suite.add(name_of(property), fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>",
                                             name_of(first->failure.kind),
                                             escaped(first->failure.detail), escaped(text)));
  } else if (outcome.exercised[static_cast<size_t>(property)] == 0) {
    suite.skip(name_of(property), outcome.cases == 0 ? outcome.skipped : "no case exercised it");
  } else {
    suite.add(name_of(property), "");
  }
}

}  // namespace

std::string junit_report(const RunReport& report, const Style& style) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"quantcheck\">\n";
  for (const KernelOutcome& outcome : report.kernels) {
    TestSuite suite{outcome.kernel.name};
    for (size_t i = 0; i < kPropertyCount; ++i)
      add_property(outcome, static_cast<Property>(i), style, suite);
    xml += suite.xml(outcome.seconds);
  }
  TestSuite run{"quantcheck " + report.command};
  for (const std::string& error : report.errors) {
    run.add(fmt::format("error-{}", ++run.errors),
            fmt::format("<error message=\"{}\"/>", escaped(error)));
  }
  return xml + (run.tests > 0 ? run.xml(0) : "") + "</testsuites>\n";
}

}  // namespace quantcheck
