// The parsed command line. docs/command-line.md describes each option.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "properties/record.h"
#include "worker/worker.h"

namespace quantcheck {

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
  std::string provider;
  std::string optimization;
  std::string against;
  std::optional<int64_t> cases;
  std::optional<Duration> time;
  std::optional<Duration> timeout;
  uint64_t seed = 1;
  int jobs = 1;
  // This holds the shard's index, counted from 0, and the number of shards.
  std::pair<int64_t, int64_t> shard{0, 1};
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
  bool strict = false;
  bool python = false;
  std::optional<std::string> reason;
  std::vector<std::string> excuses;
  std::optional<Rounding> rounding;
  std::optional<std::string> accuracy;
  std::optional<std::string> saturation;
  std::optional<std::string> runtime;
  std::string target;
  std::filesystem::path model;
  std::vector<std::string> inputs;
  std::filesystem::path tensors;  // This is the folder of `check --recorded`.
  std::vector<std::string> shapes;
  std::filesystem::path out;
  std::filesystem::path json;
  std::filesystem::path junit;
  std::filesystem::path html;
  std::filesystem::path workdir;
};

}  // namespace quantcheck
