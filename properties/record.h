// A Report is a run's results as plain data. The harness counts into it, JSON holds all of it, and
// the terminal, JUnit and HTML are views of it. So a stored run can be merged with others and shown
// again.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "properties/check/verdict.h"

namespace quantcheck {

// These are the upper edges of all bins of the error histogram but the last, in output steps.
inline constexpr std::array kErrorEdges{0.0,  0.1,  0.2, 0.3, 0.4, 0.5,
                                        0.53, 0.75, 1.0, 2.0, 8.0, 32.0};
inline constexpr size_t kErrorBins = kErrorEdges.size() + 1;

using Counts = std::map<std::string, int64_t>;
using Lines = std::vector<std::string>;

// Appends, in order, the items that are not there yet.
template <class Item>
void add_new(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
}

// The outputs as rows of pixels and columns of channels. In a large output, a cell covers
// several of them.
struct ErrorMap {
  int64_t rows = 0;
  int64_t channels = 0;
  Lines cells;            // '.' right, '1' off by a step at most, 'X' off by more.
  std::string case_text;  // This is set if the map shows the case before it was shrunk.
};

// What a printed `replay` needs besides the file and the kernel.
struct ReplayLine {
  std::string program = "quantcheck";
  Lines options;

  std::string of(const std::string& file, const std::string& kernel) const;
  std::string command(Lines words, const std::string& kernel) const;
};

// One bug as one kernel shows it. The findings of one bug on several kernels share a file.
struct Finding {
  std::string file;  // This is empty if the case could not be saved.
  Lines kernels;     // All kernels with the bug. It was diagnosed on the first.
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
  Lines wrong_outputs;
  std::string explanation;
  Lines sums;
  std::string advice;
  std::string location;
  Lines passes_if;
  std::string condition;
  std::string condition_test;
  Lines variants;
  std::string replay;
  std::string title;
  bool is_extreme = false;  // The bug needs a huge sum or result.
  Lines stack;
  Lines allocated;  // Where the damaged heap block was allocated, and where it was freed.
  Lines freed;
  std::string found_case;  // These two describe the case before it was shrunk.
  std::string found_failure;
  Lines output;  // What the kernel printed.
  ErrorMap map;
  int64_t failed_at = 0;  // When it last failed in a campaign, in milliseconds since 1970.

  void move_to(const std::string& new_file);  // The replay command keeps its options.
  bool is_shown_under(const std::string& kernel) const {
    return kernels.empty() || kernels.front() == kernel;
  }
};

// A known finding that a run has met.
struct KnownFault {
  std::string file;
  std::string title;
  bool is_fixed = false;

  bool operator==(const KnownFault&) const = default;
};

// A campaign's finding that no longer fails. Its file stays as a regression case.
struct FixedFinding {
  std::string file;
  std::string title;
  int64_t fixed_at = 0;  // This counts milliseconds since 1970.
};

enum class Status : uint8_t { passed, failed, skipped };
Names names_of(Status);

// The closest that a kernel has come to running a model's layer.
enum class LayerRun : uint8_t { not_at_all, as_a_variant, as_it_is };
Names names_of(LayerRun);

// Of two results for one node, the later status in this list wins.
enum class NodeStatus : uint8_t { unchecked, passed, failed };
Names names_of(NodeStatus);

// What has become of one node of a model on one kernel.
struct NodeResult {
  std::string name;
  std::string op;
  NodeStatus status = NodeStatus::unchecked;
  bool is_quantized = true;
  double error_steps = NAN;    // This is the largest error. A float output has none.
  std::string detail;          // This says what is wrong, or why the node was not checked.
  std::string file;            // This is the file of the node's finding, if that is known.
  std::vector<size_t> layers;  // The node is a part of these layers of a suite. JSON omits this.

  // Takes in the status, the error, the detail and the file of another run.
  void add(const NodeResult& other);
};

// What a search has covered of the combinations of facts. See generators/explore/facts.h.
struct Combinatorics {
  int64_t pairs = 0;
  int64_t triples = 0;
  double share_of_new_triples = 0;  // This is a share of the triples in the last cases.
};

struct KernelReport {
  std::string name;
  std::string version;
  std::string isa;
  std::string domain;
  std::string reason;  // Why the kernel has not passed, if it has no finding.
  int64_t cases = 0;   // Only the cases that really ran count.
  int64_t refused = 0;
  int64_t excluded = 0;     // Known findings have excluded this many cases.
  int64_t steered = 0;      // This many of `cases` were drawn so as to avoid known findings.
  int64_t skipped = 0;      // This many draws were skipped as inside a finding of this run.
  int64_t not_triaged = 0;  // This many failures match no finding, and were only counted.
  int64_t outputs = 0;
  int64_t clamped = 0;
  double seconds = 0;
  Counts paths;
  Counts covered;
  Combinatorics combinations;  // Of several searches, this is the one that has covered the most.
  Counts properties;
  Counts refusals;
  Counts exclusions;                                  // The keys are the known findings' files.
  std::array<int64_t, kErrorBins> error_histogram{};  // It counts 8-bit cases by largest error.
  std::map<std::string, LayerRun> layers;
  std::vector<NodeResult> nodes;  // A model's nodes, in the order of its graph.
  bool ran_whole_model = false;   // The nodes were judged inside the model, and not one by one.
  Lines never_got;  // The kernel has declared these conditions, and no case has met them.
  Lines notes;
  Lines warnings;
  std::vector<Finding> findings;
  std::vector<KnownFault> known;
  std::vector<FixedFinding> fixed;
  bool was_interrupted = false;  // The user stopped the run before any case ran. JSON omits this.

  // select() may give each shape a name of its own, so only the first few hundred are counted
  // apart.
  void count_path(const std::string& path, int64_t count = 1);
  int64_t cases_on(const std::string& path) const;
  bool has_fixed(const std::string& file) const;
  Status status() const;
  size_t count_nodes(NodeStatus status) const;
  // True if the kernel has passed, but on only a part of a model.
  bool is_partial() const;
  std::string_view status_word() const { return is_partial() ? "partial" : name_of(status()); }
  // This is a share of the cases that would have run without known findings.
  double excluded_share() const;
  double clamped_share() const;
  int64_t exercised(Property property) const;
  // Lists every name of covered_names() in order, with its count.
  std::vector<std::pair<std::string_view, int64_t>> coverage() const;
  // Adds the counts, and each note, warning and finding's file that is new.
  void add(const KernelReport& other);
};

// A run that is unfinished is still under way, or was killed.
enum class Ending : uint8_t { finished, interrupted, unfinished };
Names names_of(Ending);

// How a run came about.
struct Origin {
  std::string started;  // The time is UTC, in ISO 8601.
  std::string command_line;
  std::string version;  // This is quantcheck's own version.
};

struct Report {
  std::string command;
  std::optional<uint64_t> seed;
  std::vector<KernelReport> kernels;
  Lines errors;
  Lines warnings;
  Ending ending = Ending::finished;
  int64_t shard_count = 1;
  std::set<int64_t> shards;  // The shards that the report holds, counted from 0, if any.
  bool is_merged = false;    // A merged report should hold every shard.
  Origin origin;
  // A write has failed, so a campaign must not go on. JSON omits this.
  bool has_lost_data = false;

  KernelReport& kernel(const std::string& name);  // This adds the kernel if it is missing.
  void add(const Report& other);
  // Gives each finding the list of the kernels that have its file. A file that still fails is
  // taken off the list of fixed ones.
  void link_findings();
  size_t count_faults() const;
  // A gap is work that was asked for but is missing from the report, such as a shard.
  Lines errors_and_gaps() const;
};

}  // namespace quantcheck
