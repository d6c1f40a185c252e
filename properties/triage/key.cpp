#include "properties/triage/key.h"

#include <fmt/format.h>

#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

// Describes a case without its numbers, their types, and the axes of size 1 in an FC's input.
std::string shape_of(const Case& test) {
  std::string text = fmt::format("{} {} {} {} {} {} {}", name_of(test.op), name_of(test.layout),
                                 test.groups, test.axis, test.threads > 1,
                                 !test.earlier_calls.empty(), to_string(test.weights.shape));
  for (const Tensor& input : test.inputs) {
    Shape shape = input.shape;
    if (test.has_weights() && test.windows.empty()) std::erase(shape, 1);
    text += to_string(shape);
  }
  for (const Window& w : test.windows)
    text += to_string(Shape{w.stride, w.dilation, w.pad_begin, w.pad_end, w.output_padding});
  for (const auto& [key, values] : test.own_attributes) text.append(key).append(to_string(values));
  return text;
}

Key::Repeats repeats_of(const CaseFile& file, const FindingRecord& record) {
  if (!record.reproducible) return Key::Repeats::never;
  if (!file.history.empty()) return Key::Repeats::after_its_history;
  return record.rate < 1 ? Key::Repeats::flaky : Key::Repeats::always;
}

// Another kernel has its own copy of the code, so only the way in which it crashes can match.
Signature without_place(Signature signature) {
  if (signature.kind == Kind::crash) signature.site = way_to_die(signature.site);
  return signature;
}

bool lies_in_scope(const CaseFile& file, const std::string& path, const Key& key) {
  const FindingRecord& record = *file.finding;
  const KernelIdentity kernel{record.kernel, record.version, record.isa};
  return key.covers(key.signature, Trial::on_path(kernel, file.test, path));
}

}  // namespace

bool Key::covers(const Signature& other, const Trial& trial) const {
  if (other != signature) return false;
  if (needs_baseline(signature)) return trial.path() == path;
  return scope ? trial.any_call_meets(*scope)
               : trial.path() == path && shape_of(trial.test()) == shape;
}

Key key_of(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  return {signature_of(file),       repeats_of(file, record), record.cause,
          learnt_condition(record), shape_of(file.test),      record.path};
}

std::string condition_on_path(const FindingRecord& record, const std::string& path) {
  std::string text = record.condition + " ";
  const std::string own = "path == " + quote_word(record.path) + " ";
  if (const size_t start = text.find(own); start != std::string::npos)
    text.replace(start, own.size(), "path == " + quote_word(path) + " ");
  text.pop_back();
  return text == "true" ? "" : text;
}

bool tells_bugs_apart(const std::string& cause) {
  const std::optional<Cause> named = from_name<Cause>(cause);
  return !cause.empty() && named != Cause::uninitialized_memory && named != Cause::use_after_free &&
         named != Cause::shared_state;
}

bool are_duplicates(const CaseFile& a, const Key& key_of_a, const CaseFile& b,
                    const Key& key_of_b) {
  const bool is_one_kernel = a.finding->kernel == b.finding->kernel;
  const bool have_one_signature =
      is_one_kernel ? key_of_a.signature == key_of_b.signature
                    : without_place(key_of_a.signature) == without_place(key_of_b.signature);
  const std::string condition = condition_on_path(*a.finding, b.finding->path);
  const std::string other = condition_on_path(*b.finding, b.finding->path);
  const bool is_in_one_place =
      condition.empty() || other.empty() ? a.test == b.test : condition == other;
  const bool has_one_error =
      !is_told_by_detail(key_of_a.signature.kind) || detail_of(a) == detail_of(b);
  const bool is_comparable =
      is_one_kernel || tells_bugs_apart(key_of_a.cause) || (is_in_one_place && has_one_error);
  return is_comparable && have_one_signature && key_of_a.repeats == key_of_b.repeats &&
         key_of_a.cause == key_of_b.cause &&
         lies_in_scope(a, (is_one_kernel ? key_of_a : key_of_b).path, key_of_b) &&
         lies_in_scope(b, (is_one_kernel ? key_of_b : key_of_a).path, key_of_a);
}

std::string library_of(const std::string& kernel) {
  const size_t slash = kernel.find('/');
  return slash == std::string::npos ? "" : kernel.substr(0, slash);
}

}  // namespace quantcheck
