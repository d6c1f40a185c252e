// The case file: docs/case-file.md is its reference.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"
#include "oracle/contract.h"
#include "oracle/judge.h"

namespace quantcheck {

inline constexpr int kCaseFormat = 1;
inline constexpr double kLeastRate = 1e-5;
inline constexpr int64_t kMaxTimes = 10'000'000;

enum class Kind : uint8_t { mismatch, out_of_bounds, crash, timeout, error, clobber };
Names names_of(Kind);

// What an overrun does. Not every CPU says which it was.
enum class Access : uint8_t { unknown, read, write };
Names names_of(Access);

struct Known {
  std::string reason;
  std::string where;
  std::vector<std::string> kernels;  // Globs for other kernels that share the fault.
  std::vector<std::string> excuses;  // Kinds of failure, and buffers, besides the finding's own.
};

// Empty text stands for a key that is absent.
struct FindingRecord {
  std::string kernel;
  std::string kind;
  std::string cause;
  std::string version;
  std::string isa;
  std::string path;
  std::string condition;  // Where it was seen to fail: a proposal for `known.where`.
  std::optional<Known> known;
  bool reproducible = true;
  std::string site;                  // The buffer of an overrun, or the place of a crash.
  std::vector<std::string> kernels;  // The others on which it was seen.
  double rate = 1;                   // The share of tries that fail.
  Access access = Access::unknown;
  std::string build;  // Of the plugin, in the record of a failure that has not been triaged.
  std::string cpu;    // On which it failed.
};

// What ran earlier in the kernel's process: each run is one prepare() and its calls.
struct Step {
  std::shared_ptr<const Case> test;
  int64_t times = 1;
};
using History = std::vector<Step>;

struct CaseFile {
  Case test;
  std::vector<std::optional<Values>> recorded;  // Empty, or one entry per call; channels last.
  std::optional<FindingRecord> finding;
  std::string note;
  History history;
  std::vector<CaseFile> variants;  // The same finding's reproducers on other kernels.
};

// Both take a raw input of the fuzzer too, and throw Error, with the file, the field and the value.
CaseFile parse_case(std::string_view bytes, std::string_view file_name);
CaseFile read_case(const std::filesystem::path& path);

std::string format_case(const CaseFile& file);

// Whether a case file has what format_case() would not write again: a comment, or a key of its own.
bool has_remarks(std::string_view bytes);

}  // namespace quantcheck
