// The key is the one test of whether two failures are the same bug.
//
// A finding's key is its signature (the kind of failure and its site), how it repeats, its cause,
// and its scope. The scope is a condition inside which new cases were seen to fail in that way;
// with a cause, it is where the cause's model was seen to hold. A finding that has no such
// condition has the shape of its reproducer as its scope, and nothing more. A failure belongs to a
// finding if it matches every part of the key, and two findings are duplicates if each one's
// reproducer belongs to the other. Another kernel has the key if the reproducer fails there in the
// same way and the scope holds there too. Everything else stays apart: a duplicate costs its reader
// a minute, but a wrong merge hides a bug.
//
// A difference from a baseline need not be a bug, and one change of rounding gives differences
// everywhere. So the scope of such a finding is its whole path.
#pragma once

#include "corpus/known.h"
#include "properties/check/trial.h"

namespace quantcheck {

struct Key {
  enum class Repeats : uint8_t { always, flaky, after_its_history, never };

  Signature signature;
  Repeats repeats = Repeats::always;
  std::string cause;
  std::optional<Condition> scope;
  std::string shape;
  std::string path;

  bool has_scope() const { return scope || needs_baseline(signature); }
  // Whether a failure on the finding's own kernel has this signature and lies in this scope.
  bool covers(const Signature& other, const Trial& trial) const;
};

// The scope is the file's `condition`.
Key key_of(const CaseFile& file);

// Returns the file's `condition` as it reads on a kernel that has another name for the path.
std::string condition_on_path(const FindingRecord& record, const std::string& path);

// The site of such a failure does not say how the outputs are wrong, or which register is changed.
inline bool is_told_by_detail(Kind kind) { return kind == Kind::mismatch || kind == Kind::clobber; }
// Returns the message of the file's failure, without the diagnosis that its note may add.
inline const std::string& detail_of(const CaseFile& file) {
  return record_of(file).detail.empty() ? file.note : record_of(file).detail;
}

// This is false if there is no cause, or one such as uninitialized memory, which any two bugs may
// have.
bool tells_bugs_apart(const std::string& cause);

// This runs no kernel, so it is strict about findings of two kernels. They must have one cause, or
// else have the same message under the same condition.
bool are_duplicates(const CaseFile& a, const Key& key_of_a, const CaseFile& b, const Key& key_of_b);

// Returns "onednn" for onednn/v3-avx2-u8. A bug is one finding across the kernels of a library.
std::string library_of(const std::string& kernel);

}  // namespace quantcheck
