// The command line, parsed. docs/command-line.md is its reference.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "properties/record.h"
#include "worker/worker.h"

namespace quantcheck {

enum ExitStatus : uint8_t {
  kPassed = 0,
  kFailed = 1,
  kBadInput = 2,
  kSkipped = 77,
  kInterrupted = 130
};

inline constexpr std::string_view kDefaultCorpus = "corpus/cases";

struct Arguments {
  std::string program;
  std::string command;
  Origin origin;
  std::vector<std::filesystem::path> files;
  std::vector<std::string> kernels;
  std::vector<std::filesystem::path> plugins;
  std::string runner;
  std::string worker;
  std::string against;
  std::optional<int64_t> cases;
  std::optional<Duration> time;
  std::optional<Duration> timeout;
  uint64_t seed = 1;
  int jobs = 1;
  int64_t shard = 0;
  int64_t shards = 1;
  std::filesystem::path corpus = kDefaultCorpus;
  std::optional<std::string> suite;
  std::optional<std::string> where;
  bool no_known = false;
  bool verbose = false;
  bool force = false;
  bool recorded = false;
  bool debug = false;
  bool prune = false;
  bool fail_fast = false;
  bool cold = false;
  std::optional<std::string> reason;
  std::vector<std::string> excuses;
  std::optional<std::string> rounding;
  std::optional<std::string> saturation;
  std::optional<std::string> runtime;
  std::string target;
  std::filesystem::path model;
  std::vector<std::string> shapes;
  std::filesystem::path out;
  std::filesystem::path json;
  std::filesystem::path junit;
  std::filesystem::path html;
  std::filesystem::path workdir;
};

// Each throws Error, naming the option.
Duration parse_duration(std::string_view option, std::string_view text);
int64_t parse_count(std::string_view option, std::string_view text, int64_t most);
uint64_t parse_seed(std::string_view text);
void parse_shard(std::string_view text, Arguments& arguments);
// An FC as 1x4096x4096, or a conv as 1x56x56x64:64x3x3x64, with :2 after it for a stride.
Geometry parse_layer(std::string_view text);

}  // namespace quantcheck
