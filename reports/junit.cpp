// The JUnit report has one test suite for each kernel, and one test case for each property.
#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "reports/nodes.h"
#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

using Node = pugi::xml_node;

void set_attribute(Node node, const char* name, std::string_view value) {
  node.append_attribute(name) = markup_text(value).c_str();
}

void add_to_count(Node suite, const char* what) {
  suite.attribute(what) = suite.attribute(what).as_int() + 1;
}

Node add_suite(Node root, const std::string& name, double seconds) {
  const Node suite = root.append_child("testsuite");
  set_attribute(suite, "name", name);
  for (const char* counter : {"tests", "failures", "errors", "skipped"})
    set_attribute(suite, counter, "0");
  set_attribute(suite, "time", fmt::format("{:.3f}", seconds));
  return suite;
}

// Call this before adding a test, since JUnit puts a suite's properties first.
void describe_suite(Node suite, const Report& run, const KernelReport& kernel) {
  if (!run.origin.started.empty()) set_attribute(suite, "timestamp", run.origin.started);
  Node properties = suite.append_child("properties");
  for (const auto& [name, value] :
       {std::pair<const char*, std::string>{"seed", run.seed ? std::to_string(*run.seed) : ""},
        {"cases", std::to_string(kernel.cases)},
        {"refused", std::to_string(kernel.refused)},
        {"excluded", std::to_string(kernel.excluded)},
        {"version", kernel.version},
        {"isa", kernel.isa},
        {"command_line", run.origin.command_line}}) {
    if (value.empty()) continue;
    const Node property = properties.append_child("property");
    set_attribute(property, "name", name);
    set_attribute(property, "value", value);
  }
}

Node add_test(Node suite, std::string_view name) {
  add_to_count(suite, "tests");
  const Node test = suite.append_child("testcase");
  set_attribute(test, "classname", suite.attribute("name").value());
  set_attribute(test, "name", name);
  set_attribute(test, "time", "0");
  return test;
}

// Marks a test as not passed. `outcome` is "failure", "error" or "skipped".
Node mark_test(Node test, const std::string& outcome, const std::string& message) {
  add_to_count(test.parent(), (outcome == "skipped" ? outcome : outcome + "s").c_str());
  const Node child = test.append_child(outcome.c_str());
  set_attribute(child, "message", message);
  return child;
}

// Each warning also becomes a skipped test, since all viewers show those and few show a suite's
// output.
void add_warnings(Node suite, const Lines& warnings) {
  for (size_t i = 0; i < warnings.size(); ++i)
    mark_test(add_test(suite, fmt::format("warning-{}", i + 1)), "skipped", warnings[i]);
  if (!warnings.empty())
    suite.append_child("system-err").text() = markup_text(joined(warnings, "\n")).c_str();
}

void add_property(Node suite, const KernelReport& kernel, Property property) {
  Node test = add_test(suite, name_of(property));
  const int64_t cases = kernel.exercised(property);
  const auto first = std::ranges::find(kernel.findings, property, &Finding::property);
  if (first != kernel.findings.end()) {
    std::string text;
    for (const Finding& finding : kernel.findings) {
      if (finding.property == property) text += finding_text(finding, {.verbose = true});
    }
    Node failure = mark_test(test, "failure", first->failure);
    failure.prepend_attribute("type") = std::string(name_of(first->kind)).c_str();
    failure.text() = markup_text(text).c_str();
  } else if (kernel.status() == Status::skipped) {
    mark_test(test, "skipped", kernel.reason);
  } else if (cases == 0) {
    mark_test(test, "skipped", "no case exercised it");
  }
  // One search serves all properties, so its time is divided among them by their numbers of cases.
  double all = 0;
  for (const auto& [name, tried] : kernel.properties) all += static_cast<double>(tried);
  const double seconds = kernel.seconds * static_cast<double>(cases) / std::max(all, 1.0);
  test.attribute("time") = fmt::format("{:.3f}", seconds).c_str();
  test.append_attribute("assertions") = cases;
}

}  // namespace

std::string junit_report(const Report& run) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  root.append_attribute("name") = "quantcheck";
  double seconds = 0;
  for (const KernelReport& kernel : run.kernels) {
    seconds += kernel.seconds;
    const Node suite = add_suite(root, kernel.name, kernel.seconds);
    describe_suite(suite, run, kernel);
    for (size_t i = 0; i < kPropertyCount; ++i)
      add_property(suite, kernel, static_cast<Property>(i));
    if (kernel.is_partial())
      mark_test(add_test(suite, "every-node"), "skipped", nodes_summary(kernel));
    for (const KnownFault& fault : kernel.known) {
      const char* state = fault.is_fixed ? "known, now fixed: " : "known: ";
      mark_test(add_test(suite, state + fault.file), "skipped", fault.title);
    }
    for (const FixedFinding& finding : kernel.fixed) add_test(suite, "fixed: " + finding.file);
    add_warnings(suite, kernel.warnings);
  }
  root.append_attribute("time") = fmt::format("{:.3f}", seconds).c_str();
  const Lines errors = run.errors_and_gaps();
  if (!errors.empty() || !run.warnings.empty()) {
    const Node whole = add_suite(root, "quantcheck " + run.command, 0);
    for (size_t i = 0; i < errors.size(); ++i)
      mark_test(add_test(whole, fmt::format("error-{}", i + 1)), "error", errors[i]);
    add_warnings(whole, run.warnings);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace quantcheck
