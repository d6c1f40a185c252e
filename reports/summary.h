// A run's results as plain data. Every format is made from these, and JSON reads back into them, so
// a stored run can be merged with others and shown again.
#pragma once

#include <string>
#include <vector>

#include "properties/outcome.h"

namespace quantcheck {

struct Style {
  bool colour = false;
  bool verbose = false;
  std::string program = "quantcheck";
  std::vector<std::string> replay_options;  // What a replay needs besides the file.
};

// The outputs as rows of pixels and columns of channels. A large output has several to a cell.
struct ErrorMap {
  int64_t rows = 0;
  int64_t channels = 0;
  std::vector<std::string> cells;  // '.' right, '1' off by a step at most, 'X' off by more.
};

struct FindingSummary {
  std::string file;
  Kind kind = Kind::mismatch;
  Property property = Property::close_to_oracle;
  std::string cause;
  int64_t cases_until_found = 0;
  bool reproducible = true;
  std::string path;
  std::string origin;
  std::string history;
  std::string case_text;
  std::string failure;
  std::string site;
  std::vector<std::string> wrong_outputs;
  std::string explanation;
  std::string location;
  std::vector<std::string> passes_if;
  std::string condition;
  std::string replay;
  ErrorMap map;

  void move_to(const std::string& new_file);  // The replay command keeps its options.
};

struct KernelSummary : Tally {
  std::string name;
  std::string version;
  std::string isa;
  std::string skipped;
  Counts covered;
  Counts properties;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<FindingSummary> findings;

  Status status() const;

  int64_t exercised(Property property) const;
  // In the order of Coverage::counts(), with a zero for what is missing.
  std::vector<std::pair<std::string_view, int64_t>> coverage() const;
  // Adds the counts, and each note, warning and finding's file that is new.
  void add(const KernelSummary& other);
};

// A run that is still at hand, with its cases.
struct RunReport {
  std::string command;
  std::optional<uint64_t> seed;
  std::vector<KernelOutcome> kernels;
  std::vector<std::string> errors;
};

struct RunSummary {
  std::string command;
  std::optional<uint64_t> seed;
  std::vector<KernelSummary> kernels;
  std::vector<std::string> errors;

  KernelSummary& kernel(const std::string& name);  // Adds it if it is missing.
  void add(const RunSummary& other);
};

std::string replay_command(const std::string& file, const std::string& kernel, const Style& style);

FindingSummary summarize(const Finding& finding, const KernelInfo& kernel, const Style& style);
KernelSummary summarize(const KernelOutcome& outcome, const Style& style);
RunSummary summarize(const RunReport& report, const Style& style);

}  // namespace quantcheck
