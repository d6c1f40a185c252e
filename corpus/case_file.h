// A case file in memory. docs/case-file.md describes the format.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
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

// Whether an overrun reads or writes. Not every CPU reports that.
enum class Access : uint8_t { unknown, read, write };
Names names_of(Access);

// Which of a check's runs has shown a failure.
enum class FailedRun : uint8_t {
  ordinary,
  overlapped,  // The run in which the threads are made to overlap.
  equivalent,  // The run of an equivalent case, such as the same case on one thread.
  comparison   // No run is wrong by itself, but two runs differ.
};
Names names_of(FailedRun);

struct Known {
  std::string reason;
  std::string where;
  std::vector<std::string> kernels;  // Globs for other kernels that share the bug.
  std::vector<std::string> excuses;  // Further kinds of failure, and buffers, to excuse.
};

// Empty text stands for a key that is absent.
struct FindingRecord {
  std::string kernel;
  std::string kind;
  std::string cause;
  std::string version;
  std::string isa;
  std::string path;
  std::string condition;  // Where the kernel was seen to fail. It is proposed as `known.where`.
  std::optional<Known> known;
  bool reproducible = true;
  std::string site;                  // The buffer of an overrun, or the place of a crash.
  std::vector<std::string> kernels;  // The other kernels that have shown the bug.
  double rate = 1;                   // The share of tries that fail.
  Access access = Access::unknown;
  std::string build;    // The plugin's fingerprint. Only an untriaged failure has one.
  std::string cpu;      // The CPU on which the case failed.
  std::string symptom;  // What goes wrong, without the case's numbers. It starts the title.
  std::string detail;   // The failure's own message, if the note says more than that.
  FailedRun run = FailedRun::ordinary;  // Use failed_run_of(), which knows older files too.
};

// A case that ran earlier in the kernel's process. Each time is one prepare() and its calls.
struct Step {
  std::shared_ptr<const Case> test;
  int64_t times = 1;
};
using History = std::vector<Step>;

struct CaseFile {
  Case test;
  std::vector<std::optional<Values>> recorded;  // The outputs of each call, if any, channels last.
  std::optional<FindingRecord> finding;
  std::string note;
  History history;
  std::vector<CaseFile> variants;  // The same finding's reproducers on other kernels.
};

// Returns the file's finding, or an empty record if the file has none.
inline const FindingRecord& record_of(const CaseFile& file) {
  static const FindingRecord none;
  return file.finding ? *file.finding : none;
}

// Both functions also accept a raw input of the fuzzer. They throw an Error that names the file,
// the field and the value.
CaseFile parse_case(std::string_view bytes, std::string_view file_name);
CaseFile read_case(const std::filesystem::path& path);
// Reads what a case file would parse to. The Error names the field and the value.
CaseFile read_case_document(const nlohmann::json& document);

std::string format_case(const CaseFile& file);

// Whether a case file has what format_case() would not write again: a comment, or a key of its own.
bool has_remarks(std::string_view bytes);

}  // namespace quantcheck
