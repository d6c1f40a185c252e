#include "reports/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reports/nodes.h"

namespace quantcheck {
namespace {

constexpr size_t kShownItems = 10;
constexpr size_t kShownNames = 3;

// The largest count comes first.
std::string counts_text(const Counts& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> items;
  for (const auto& [name, count] : sorted) items.push_back(fmt::format("{} ({})", name, count));
  return joined(items, ", ");
}

std::string combinations_text(const Combinatorics& counts) {
  if (counts.triples == 0) return "";
  return fmt::format(
      "{} pairs and {} triples of feature values; in the last cases, {:.2g}% of the triples were "
      "new",
      counts.pairs, counts.triples, 100 * counts.share_of_new_triples);
}

Lines stack_lines(const Lines& frames, size_t most) {
  Lines lines;
  for (size_t i = 0; i < frames.size() && i < most; ++i)
    lines.push_back(fmt::format("#{} {}", i, frames[i]));
  if (frames.size() > most)
    lines.push_back(fmt::format("and {} more, which -v shows", frames.size() - most));
  return lines;
}

std::string layers_text(const KernelReport& kernel, LayerRun run, size_t most) {
  Lines names;
  for (const auto& [name, how] : kernel.layers) {
    if (how == run) names.push_back(name);
  }
  return names.empty() ? ""
                       : fmt::format("{} of {} layers: {}", names.size(), kernel.layers.size(),
                                     joined(names, ", ", most));
}

}  // namespace

std::string joined(const std::vector<std::string>& items, std::string_view separator, size_t most) {
  if (items.size() <= most) return fmt::format("{}", fmt::join(items, separator));
  return fmt::format("{}{}and {} more", fmt::join(std::span(items).first(most), separator),
                     separator, items.size() - most);
}

std::string statistics_text(const KernelReport& k) {
  if (k.status() == Status::skipped) return k.reason;
  std::string text = fmt::format(
      "{}{} cases in {:.1f} s", k.nodes.empty() ? "" : nodes_summary(k) + "; ", k.cases, k.seconds);
  if (const int64_t compared = k.exercised(Property::same_as_baseline); compared > 0)
    text += fmt::format(", {} compared", compared);
  if (k.excluded > 0) text += fmt::format(", {:.1f}% excluded as known", 100 * k.excluded_share());
  if (k.refused > 0) text += fmt::format(", {} refused", k.refused);
  if (k.skipped > 0) text += fmt::format(", {} more avoided as duplicates", k.skipped);
  if (k.not_triaged > 0) text += fmt::format(", {} failures not triaged", k.not_triaged);
  // Only a kernel that passed gets this remark, since a bug may be what kept the search from those
  // cases.
  if (k.status() == Status::passed && !k.never_got.empty())
    text += "; it declares but never got " + joined(k.never_got, ", ");
  return text;
}

std::vector<ReportRow> finding_rows(const Finding& f, bool is_verbose) {
  constexpr size_t kShownFramesOfBlock = 3;
  const size_t most = is_verbose ? SIZE_MAX : kShownItems;
  const size_t most_of_block = is_verbose ? SIZE_MAX : kShownFramesOfBlock;
  const bool shows_as_found = is_verbose || f.found_failure != f.failure;
  return {{"kind",
           {fmt::format("{} ({}){}{}", name_of(f.kind), name_of(f.property),
                        f.history.empty() ? "" : ": ", f.history)}},
          {"found in", {f.origin}},
          {"case", {f.case_text}, true},
          {"kernels", {f.kernels.size() > 1 ? joined(f.kernels, ", ") : ""}},
          {"path", {f.path}},
          {"failure", {f.failure}},
          {"", f.wrong_outputs, true},
          {"stack", stack_lines(f.stack, most), true},
          {"allocated", stack_lines(f.allocated, most_of_block), true},
          {"freed", stack_lines(f.freed, most_of_block), true},
          {"output", f.output, true},
          {"as found", shows_as_found ? Lines{f.found_case, f.found_failure} : Lines{}},
          {"cause", {f.cause.empty() ? "" : f.cause + ": " + f.explanation}},
          {"sums", f.sums},
          {"advice", {f.advice}},
          {"errors", {f.location}},
          {"fails if", {f.condition == "true" ? "" : f.condition}, true},
          {"", {f.condition_test}},
          {"passes if", {joined(f.passes_if, "; ", most)}},
          {"variants", f.variants},
          {"replay", {f.replay}, true}};
}

std::vector<ReportRow> coverage_rows(const KernelReport& kernel) {
  Lines covered;
  Lines not_run;
  for (const auto& [name, count] : kernel.coverage()) {
    if (count > 0) covered.push_back(fmt::format("{} ({})", name, count));
    if (count == 0) not_run.emplace_back(name);
  }
  return {
      {"domain", {kernel.domain}, true},
      {"paths", {counts_text(kernel.paths)}},
      {"covered", {joined(covered, ", ")}},
      {"not run", {joined(not_run, ", ")}},
      {"combined", {combinations_text(kernel.combinations)}},
      {"clamped",
       {kernel.outputs == 0 ? ""
                            : fmt::format("{:.0f}% of the outputs", 100 * kernel.clamped_share())}},
      {"refused", {counts_text(kernel.refusals)}},
      {"excluded", {counts_text(kernel.exclusions)}}};
}

std::vector<ReportRow> remark_rows(const KernelReport& kernel, bool is_verbose) {
  std::vector<ReportRow> rows;
  if (kernel.status() != Status::skipped) rows = node_rows(kernel, is_verbose);
  for (const auto& [label, run] : {std::pair{"rebuilt", LayerRun::as_it_is},
                                   {"variant", LayerRun::as_a_variant},
                                   {"no form", LayerRun::not_at_all}}) {
    if (kernel.cases > 0 && (is_verbose || run == LayerRun::as_a_variant))
      rows.push_back({label, {layers_text(kernel, run, is_verbose ? SIZE_MAX : kShownNames)}});
  }
  for (const std::string& note : kernel.notes) rows.push_back({"note", {note}});
  for (const std::string& warning : kernel.warnings) rows.push_back({"warning", {warning}});
  return rows;
}

std::string markup_text(std::string_view text) {
  using nlohmann::json;
  auto valid = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
                   .get<std::string>();
  std::ranges::replace_if(valid, [](unsigned char c) { return c < ' ' && c != '\n'; }, ' ');
  for (const std::string_view banned : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = valid.find(banned); at != std::string::npos; at = valid.find(banned, at))
      valid.replace(at, banned.size(), "\uFFFD");
  }
  return valid;
}

std::string escape_markup(std::string_view text) {
  std::string result;
  for (const char c : markup_text(text)) {
    const bool is_special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    result += is_special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return result;
}

}  // namespace quantcheck
