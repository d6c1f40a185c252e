#include "properties/outcome.h"

#include <algorithm>

namespace quantcheck {
namespace {

constexpr std::pair<std::string_view, std::string_view> kAspects[] = {
    {"fc", "op == fully_connected"},
    {"conv", "op == conv"},
    {"transposed", "op == conv_transpose"},
    {"concat", "op == concat"},
    {"1d", "op != fully_connected and op != concat and rank == 1"},
    {"2d", "op != fully_connected and op != concat and rank == 2"},
    {"3d", "op != fully_connected and op != concat and rank == 3"},
    {"nchw", "layout == NCHW"},
    {"grouped", "groups > 1 and group_inputs > 1"},
    {"depthwise", "depthwise"},
    {"depth-multiplier", "depthwise and group_outputs > 1"},
    {"strides", "max_stride > 1"},
    {"dilations", "max_dilation > 1"},
    {"padding", "max_pad > 0"},
    {"uneven-padding", "uneven_pads"},
    {"empty-batch", "batch == 0"},
    {"depth-over-1024", "op != concat and depth > 1024"},
    {"u8-input", "input_type == u8"},
    {"s8-input", "input_type == s8"},
    {"s32-output", "output_type == s32"},
    {"f32-output", "output_type == f32"},
    {"input-zero-point", "input_zero_point != 0"},
    {"weight-zero-point", "weight_zero_point != 0"},
    {"per-group", "granularity == group"},
    {"per-channel", "granularity == channel"},
    {"s32-bias", "bias == s32"},
    {"f32-bias", "bias == f32"},
    {"clamp", "clamp != none"},
    {"threads", "threads > 1"},
    {"earlier-calls", "earlier_calls > 0"},
};

}  // namespace

Coverage::Marks Coverage::marks_of(const Subject& subject) {
  static const std::vector<Condition> conditions = [] {
    std::vector<Condition> all;
    for (const auto& aspect : kAspects) all.push_back(Condition::parse(aspect.second));
    return all;
  }();
  Marks marks;
  for (size_t i = 0; i < conditions.size(); ++i) marks[i] = conditions[i].holds(subject);
  return marks;
}

void Coverage::add(const Marks& marks) {
  for (size_t i = 0; i < marks.size(); ++i) counts_[i] += marks[i] ? 1 : 0;
}

std::vector<std::pair<std::string_view, int64_t>> Coverage::counts() const {
  std::vector<std::pair<std::string_view, int64_t>> named;
  for (const auto& aspect : kAspects) named.emplace_back(aspect.first, counts_[named.size()]);
  return named;
}

Names names_of(Status) {
  static constexpr std::string_view kNames[] = {"passed", "failed", "skipped"};
  return kNames;
}

void KernelOutcome::count(const Verdict& verdict, const std::string& path,
                          const Coverage::Marks& marks) {
  ++cases;
  ++paths[path];
  coverage.add(marks);
  outputs += verdict.outputs;
  clamped += verdict.clamped;
  if (!verdict.failure) largest_error = std::max(largest_error, verdict.largest_error);
  if (verdict.has_8_bit_outputs)
    ++error_histogram[std::ranges::lower_bound(kErrorEdges, verdict.largest_error) -
                      kErrorEdges.begin()];
  for (size_t i = 0; i < kPropertyCount; ++i) exercised[i] += verdict.exercised[i] ? 1 : 0;
}

void KernelOutcome::count_refusal(const std::string& reason) {
  ++refused;
  if (refusals.size() < 16 || refusals.contains(reason)) ++refusals[reason];
}

Status KernelOutcome::status() const {
  if (!findings.empty()) return Status::failed;
  return cases > 0 ? Status::passed : Status::skipped;
}

}  // namespace quantcheck
