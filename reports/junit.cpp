// The JUnit report has one test suite for each kernel, and one test case for each property.
#include <fmt/format.h>

#include <pugixml.hpp>
#include <sstream>

#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

class TestSuite {
 public:
  TestSuite(pugi::xml_node root, const std::string& name, double seconds)
      : node_(root.append_child("testsuite")) {
    set(node_, "name", name);
    for (const char* count : {"tests", "failures", "errors", "skipped"})
      node_.append_attribute(count) = 0;
    set(node_, "time", fmt::format("{:.3f}", seconds));
  }

  // Call this before adding a test, since JUnit puts a suite's properties first.
  void describe(const Report& run, const KernelReport& kernel) {
    if (!run.origin.started.empty()) set(node_, "timestamp", run.origin.started);
    pugi::xml_node properties = node_.append_child("properties");
    for (const auto& [name, value] :
         {std::pair<const char*, std::string>{"seed", run.seed ? std::to_string(*run.seed) : ""},
          {"cases", std::to_string(kernel.cases)},
          {"refused", std::to_string(kernel.refused)},
          {"excluded", std::to_string(kernel.excluded)},
          {"version", kernel.version},
          {"isa", kernel.isa},
          {"command_line", run.origin.command_line}}) {
      if (value.empty()) continue;
      const pugi::xml_node property = properties.append_child("property");
      set(property, "name", name);
      set(property, "value", value);
    }
  }

  // Sets the case count and the time of the test that was added last.
  void count_cases(int64_t cases, double seconds) {
    node_.last_child().append_attribute("assertions") = cases;
    node_.last_child().attribute("time") = fmt::format("{:.3f}", seconds).c_str();
  }

  pugi::xml_node add(std::string_view name) {
    count("tests");
    pugi::xml_node test = node_.append_child("testcase");
    set(test, "classname", node_.attribute("name").value());
    set(test, "name", name);
    set(test, "time", "0");
    return test;
  }

  void skip(std::string_view name, const std::string& reason) {
    add_with(name, "skipped", "skipped", reason);
  }
  void error(std::string_view name, const std::string& text) {
    add_with(name, "error", "errors", text);
  }
  void fail(std::string_view name, const Finding& first, const std::string& text) {
    pugi::xml_node failure = add_with(name, "failure", "failures", first.failure);
    failure.prepend_attribute("type") = std::string(name_of(first.kind)).c_str();
    failure.text() = markup_text(text).c_str();
  }

  // Each warning also becomes a skipped test, since all viewers show those and few show a suite's
  // output.
  void warn(const Lines& warnings) {
    for (size_t i = 0; i < warnings.size(); ++i)
      skip(fmt::format("warning-{}", i + 1), warnings[i]);
    if (!warnings.empty())
      node_.append_child("system-err").text() = markup_text(joined(warnings, "\n")).c_str();
  }

 private:
  static void set(pugi::xml_node node, const char* name, std::string_view value) {
    node.append_attribute(name) = markup_text(value).c_str();
  }
  void count(const char* what) { node_.attribute(what) = node_.attribute(what).as_int() + 1; }

  pugi::xml_node add_with(std::string_view name, const char* element, const char* counter,
                          const std::string& message) {
    count(counter);
    const pugi::xml_node child = add(name).append_child(element);
    set(child, "message", message);
    return child;
  }

  pugi::xml_node node_;
};

void add_property(const KernelReport& kernel, Property property, TestSuite& suite) {
  const Finding* first = nullptr;
  std::string text;
  for (const Finding& finding : kernel.findings) {
    if (finding.property != property) continue;
    if (first == nullptr) first = &finding;
    text += finding_text(finding, {.verbose = true});
  }
  if (first != nullptr) {
    suite.fail(name_of(property), *first, text);
  } else if (kernel.status() == Status::skipped) {
    suite.skip(name_of(property), kernel.reason);
  } else if (kernel.exercised(property) == 0) {
    suite.skip(name_of(property), "no case exercised it");
  } else {
    suite.add(name_of(property));
  }
  // One search serves all properties, so its time is divided among them by their numbers of cases.
  double all = 0;
  for (const auto& [name, cases] : kernel.properties) all += static_cast<double>(cases);
  const int64_t cases = kernel.exercised(property);
  suite.count_cases(cases, kernel.seconds * static_cast<double>(cases) / std::max(all, 1.0));
}

}  // namespace

std::string junit_report(const Report& run) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  root.append_attribute("name") = "quantcheck";
  double seconds = 0;
  for (const KernelReport& kernel : run.kernels) {
    seconds += kernel.seconds;
    TestSuite suite(root, kernel.name, kernel.seconds);
    suite.describe(run, kernel);
    for (size_t i = 0; i < kPropertyCount; ++i)
      add_property(kernel, static_cast<Property>(i), suite);
    for (const KnownFault& fault : kernel.known)
      suite.skip((fault.is_fixed ? "known, now fixed: " : "known: ") + fault.file, fault.title);
    for (const FixedFinding& finding : kernel.fixed) suite.add("fixed: " + finding.file);
    suite.warn(kernel.warnings);
  }
  root.append_attribute("time") = fmt::format("{:.3f}", seconds).c_str();
  const Lines errors = run.errors_and_gaps();
  if (!errors.empty() || !run.warnings.empty()) {
    TestSuite whole(root, "quantcheck " + run.command, 0);
    for (size_t i = 0; i < errors.size(); ++i)
      whole.error(fmt::format("error-{}", i + 1), errors[i]);
    whole.warn(run.warnings);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace quantcheck
