// Replays the one file of corpus/cases that QUANTCHECK_CASE names. The replay must not fail. A
// known finding must also still show on the CPUs that corpus/must_reproduce.txt lists for it, or we
// have lost the ability to detect its bug.
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cli/tests/test_shell.h"
#include "corpus/known.h"
#include "oracle/conditions/condition.h"
#include "properties/replay/retest.h"
#include "worker/catalog.h"

namespace quantcheck::testing {
namespace {

// Returns the glob of CPUs in the first row that matches the case.
std::optional<std::string> cpus_for(const std::string& name) {
  std::ifstream table(QUANTCHECK_SOURCE_DIR "/corpus/must_reproduce.txt");
  for (std::string line; std::getline(table, line);) {
    std::string cases;
    std::string cpus;
    std::istringstream(line) >> cases >> cpus;
    if (!cases.starts_with('#') && matches_glob(cases + ".json", name)) return cpus;
  }
  return std::nullopt;
}

TEST_CASE_FIXTURE(Shell, "a saved case passes, or shows its known bug") {
  const char* name = std::getenv("QUANTCHECK_CASE");
  REQUIRE(name != nullptr);
  const std::string corpus = QUANTCHECK_SOURCE_DIR "/corpus/cases";
  const std::string path = corpus + "/" + name;
  const int status =
      run("replay --json report.json --corpus " + shell_quote(corpus) + " " + shell_quote(path));
  REQUIRE_MESSAGE((status == 0 || status == 77), out, err);
  const FindingRecord record = read_case(path).finding.value_or(FindingRecord{});
  // Another version of the library, or another architecture, may have no such kernel.
  if (status == 77 && (!record.known || Catalog().matching(record.kernel).empty())) skip(out);
  if (!record.known || contains("\n" + out, "\nKNOWN " + path)) return;

  const std::optional<std::string> cpus = cpus_for(name);
  REQUIRE_MESSAGE(cpus, "corpus/must_reproduce.txt has no row for it");
  const KernelReport kernel = report().kernel(record.kernel);
  expect(0, kProgram + " list --json list.json --kernel " + shell_quote(record.kernel));
  const bool is_available = contains(text("list.json"), R"("unavailable": null)");
  if (!is_available || kernel.version != record.version ||
      !matches_glob(cpus.value_or(""), cpu_name()))
    skip("its bug need not show with this CPU and version");
  FAIL("its bug must show on ", cpu_name(), " with version ", record.version, ", and does not");
}

}  // namespace
}  // namespace quantcheck::testing
