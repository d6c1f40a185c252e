#include "reports/nodes.h"

#include <fmt/format.h>

#include <cmath>

#include "oracle/tolerance.h"

namespace quantcheck {
namespace {

constexpr size_t kShownGroups = 8;

// Returns the names of the unchecked nodes for each key. The largest group comes first.
template <class Key>
std::vector<std::pair<std::string, Lines>> group_unchecked(const KernelReport& kernel,
                                                           const Key& key_of) {
  std::map<std::string, Lines> groups;
  for (const NodeResult& node : kernel.nodes) {
    if (node.status == NodeStatus::unchecked) groups[key_of(node)].push_back(node.name);
  }
  std::vector<std::pair<std::string, Lines>> sorted(groups.begin(), groups.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& group) { return group.second.size(); });
  return sorted;
}

std::string node_text(const NodeResult& node) {
  std::string what = node.detail;
  if (node.status == NodeStatus::passed)
    what = std::isnan(node.error_steps)
               ? "right"
               : fmt::format("right, within {:.2f} steps", node.error_steps);
  return fmt::format("{} ({}): {}", node.name, node.op, what);
}

}  // namespace

std::string nodes_summary(const KernelReport& kernel) {
  const size_t wrong = kernel.count_nodes(NodeStatus::failed);
  std::string text =
      fmt::format("checked {} of {} nodes", wrong + kernel.count_nodes(NodeStatus::passed),
                  kernel.nodes.size());
  if (wrong > 0) text += fmt::format(", {} wrong", wrong);
  Lines counts;
  for (const auto& [op, names] : group_unchecked(kernel, std::mem_fn(&NodeResult::op)))
    counts.push_back(fmt::format("{} {}", op, names.size()));
  return counts.empty() ? text : text + "; not checked: " + joined(counts, ", ", kShownGroups);
}

std::vector<ReportRow> node_rows(const KernelReport& kernel, bool is_verbose) {
  ReportRow wrong{"wrong"};
  ReportRow right{"right"};
  for (const NodeResult& node : kernel.nodes) {
    if (node.status == NodeStatus::failed) wrong.lines.push_back(node_text(node));
    if (node.status == NodeStatus::passed && is_verbose) right.lines.push_back(node_text(node));
  }
  ReportRow unchecked{"unchecked"};
  const auto groups = group_unchecked(kernel, std::mem_fn(&NodeResult::detail));
  for (const auto& [reason, names] : groups) {
    if (!is_verbose && unchecked.lines.size() == kShownGroups) {
      unchecked.lines.emplace_back("and others, which -v shows");
      break;
    }
    unchecked.lines.push_back(
        fmt::format("{}: {}", joined(names, ", ", is_verbose ? SIZE_MAX : 2), reason));
  }
  return {wrong, unchecked, right};
}

std::string nodes_figure(const KernelReport& kernel) {
  if (kernel.count_nodes(NodeStatus::unchecked) == kernel.nodes.size()) return "";
  constexpr double kLeft = 30;
  constexpr double kWidth = 860;
  constexpr double kFloor = 130;
  constexpr double kTallest = 115;
  double most = 2;
  for (const NodeResult& node : kernel.nodes) most = std::fmax(most, node.error_steps);
  const auto height_of = [&](double steps) {
    return kTallest * std::log1p(steps) / std::log1p(most);
  };
  const double pitch = std::min(kWidth / static_cast<double>(kernel.nodes.size()), 40.0);
  std::string html = fmt::format(
      "<figure class=wide><svg role=img aria-label=\"Error of each node\" viewBox=\"0 0 {} 146\">",
      kLeft + kWidth);
  for (const double steps : {kAtolScale, most})
    html += fmt::format(
        "<path d=\"M{0} {1:.1f}h{2}\" stroke=\"var(--dim)\" stroke-dasharray=\"3 3\"/><text x=14 "
        "y={3:.1f}>{4:.3g}</text>",
        kLeft, kFloor - height_of(steps), kWidth, kFloor - height_of(steps) + 3, steps);
  for (double left = kLeft; const NodeResult& node : kernel.nodes) {
    constexpr std::string_view kColours[] = {"dim", "good", "bad"};
    const double unmeasured = node.status == NodeStatus::failed ? most : 0;
    const double height =
        std::max(height_of(std::isfinite(node.error_steps) ? node.error_steps : unmeasured), 2.0);
    const bool is_below = node.status == NodeStatus::unchecked;
    html += fmt::format(
        "<rect x={:.2f} y={:.1f} width={:.2f} height={:.1f} "
        "fill=\"var(--{})\"><title>{}</title></rect>",
        left, is_below ? kFloor + 3 : kFloor - height, 0.85 * pitch, is_below ? 8 : height,
        kColours[static_cast<size_t>(node.status)], escape_markup(node_text(node)));
    left += pitch;
  }
  return html +
         "</svg><figcaption>Each node's largest error in steps, in the order of the graph; the "
         "heights are logarithmic. Red is wrong, and a grey mark below the line was not checked. A "
         "float output has no steps. Point at a bar for its name.</figcaption></figure>\n";
}

}  // namespace quantcheck
