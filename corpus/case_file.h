// The case file: docs/case-file.md is its reference.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"
#include "oracle/judge.h"

namespace quantcheck {

inline constexpr int kCaseFormat = 1;

struct Known {
  std::string reason;
  std::string where;
  std::vector<std::string> kernels;  // Globs for other kernels that share the fault.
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
};

struct CaseFile {
  Case test;
  std::vector<std::optional<Values>> recorded;  // Empty, or one entry per call; channels last.
  std::optional<FindingRecord> finding;
  std::string note;
};

// Both take a raw input of the fuzzer too, and throw Error, with the file, the field and the value.
CaseFile parse_case(std::string_view bytes, std::string_view file_name);
CaseFile read_case(const std::filesystem::path& path);

std::string format_case(const CaseFile& file);

}  // namespace quantcheck
