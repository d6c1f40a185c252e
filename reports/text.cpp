#include "reports/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace quantcheck {

std::string joined(const std::vector<std::string>& items, std::string_view separator, size_t most) {
  std::string text;
  for (size_t i = 0; i < items.size() && i < most; ++i)
    text.append(i == 0 ? "" : separator).append(items[i]);
  return items.size() > most ? fmt::format("{}{}and {} more", text, separator, items.size() - most)
                             : text;
}

std::string counts_text(const Counts& counts, size_t most) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [name, count] : sorted) items.push_back(fmt::format("{} ({})", name, count));
  return joined(items, ", ", most);
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return result;
}

std::string statistics_text(const KernelReport& k) {
  if (k.status() == Status::skipped) return k.reason;
  std::string text = fmt::format("{} cases in {:.1f} s", k.cases, k.seconds);
  if (const int64_t compared = k.exercised(Property::same_as_baseline); compared > 0)
    text += fmt::format(", {} compared", compared);
  if (k.excluded > 0) text += fmt::format(", {:.1f}% excluded as known", 100 * k.excluded_share());
  if (k.refused > 0) text += fmt::format(", {} refused", k.refused);
  if (k.skipped > 0) text += fmt::format(", {} stepped around", k.skipped);
  if (k.not_triaged > 0) text += fmt::format(", {} failures not looked into", k.not_triaged);
  // A bug may be what has kept the search from those.
  if (k.status() == Status::passed && !k.never_got.empty())
    text += "; it declares but never got " + joined(k.never_got, ", ");
  return text;
}

Lines not_covered(const KernelReport& kernel) {
  Lines names;
  for (const auto& [name, count] : kernel.coverage()) {
    if (count == 0) names.emplace_back(name);
  }
  return names;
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
