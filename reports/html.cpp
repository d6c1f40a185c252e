// The HTML report is one page with no script and nothing to fetch, so that it opens from a CI
// artifact or an e-mail.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "corpus/store.h"
#include "oracle/tolerance.h"
#include "reports/index.h"
#include "reports/nodes.h"
#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>quantcheck report</title>
<style>
:root { color-scheme: light dark; --good: #1a7f37; --bad: #cf222e; --near: #d98a00; --dim: #6e7781; --line: #8884 }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --bad: #ff6b62; --dim: #9198a1 } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 1.5rem auto; padding: 0 1rem }
h2 { margin-top: 2rem } h3 { margin: 0 0 .5rem; font-size: 1.05rem } a { color: inherit }
.scroll { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: .25rem .5rem; border-bottom: 1px solid var(--line); text-align: right }
thead th { font-size: .8rem; vertical-align: bottom } tr > :first-child { text-align: left; white-space: normal }
td { white-space: nowrap } td[colspan] { text-align: left; white-space: normal } .passed { color: var(--good) } .failed { color: var(--bad); font-weight: 600 }
.skipped { color: var(--dim) } .card { border: 1px solid var(--line); border-radius: 6px; padding: .8rem 1rem; margin: .8rem 0 }
.beside { display: flex; flex-wrap: wrap; gap: 1rem 2rem } .beside > dl { flex: 1 1 28rem; min-width: 0 }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .15rem .8rem; margin: 0; align-content: start }
dt { color: var(--dim) } dd { margin: 0; overflow-wrap: anywhere; white-space: pre-wrap }
code { font-size: .88em } figure { margin: 0; width: 27rem; max-width: 100% } figcaption { color: var(--dim); font-size: .85rem }
svg { max-width: 100%; height: auto } svg text { font-size: 10px; fill: currentColor; text-anchor: middle }
.index td, .index th { text-align: left; white-space: normal; vertical-align: baseline } .index td { overflow-wrap: anywhere }
.index tr > :first-child { width: 4rem; overflow-wrap: normal } .index tr > :last-child { color: var(--dim); width: 27% }
.index a { text-decoration-color: var(--line) } .new { color: var(--bad); font-weight: 600 } .fixed { color: var(--good) } .known { color: var(--dim) }
:target { border-color: var(--bad) } .up { float: right; color: var(--dim); font-size: .85rem; margin-left: 1rem }
figure.wide { width: 100%; margin-bottom: .8rem } .partial { color: var(--near) }
summary { cursor: pointer } details[open] > summary { margin-bottom: .6rem }
</style></head><body>
)";

std::string entries(const std::vector<ReportRow>& rows) {
  std::string html;
  for (ReportRow row : rows) {
    std::erase(row.lines, "");
    if (row.lines.empty()) continue;
    html += fmt::format("<dt>{}</dt><dd>{}{}{}</dd>\n", row.label, row.is_code ? "<code>" : "",
                        escape_markup(joined(row.lines, "\n")), row.is_code ? "</code>" : "");
  }
  return html;
}

std::string anchor_of(const Finding& finding) {
  return fmt::format("finding-{:08x}",
                     fingerprint(finding.file.empty() ? finding.case_text : finding.file));
}

std::string property_table(const Report& run) {
  std::string html =
      "<h2>Cases that tried each property</h2>\n<div class=scroll><table><thead><tr><th>kernel";
  for (const std::string_view name : names_of(Property{})) html += fmt::format("<th>{}", name);
  html += "</thead><tbody>\n";
  for (size_t k = 0; k < run.kernels.size(); ++k) {
    const KernelReport& kernel = run.kernels[k];
    if (kernel.status() == Status::skipped) continue;
    html += fmt::format("<tr><td class={}><a href=#kernel-{}>{}</a>", kernel.status_word(), k,
                        escape_markup(kernel.name));
    for (size_t i = 0; i < kPropertyCount; ++i) {
      const auto property = static_cast<Property>(i);
      const auto failed = std::ranges::find(kernel.findings, property, &Finding::property);
      if (failed != kernel.findings.end()) {
        html += fmt::format("<td class=failed><a href=#{}>FAIL</a>", anchor_of(*failed));
      } else if (const int64_t cases = kernel.exercised(property); cases > 0) {
        html += fmt::format("<td class=passed>{}", cases);
      } else {
        html += "<td class=skipped>not tried";
      }
    }
    html += "\n";
  }
  for (const auto& [reason, kernels] : skips_of(run))
    html += fmt::format("<tr class=skipped><td>skipped<td colspan={}>{}: {}\n", kPropertyCount,
                        escape_markup(joined(kernels, ", ")), escape_markup(reason));
  return html + "</tbody></table></div>\n";
}

std::string index_table(const std::vector<IndexLine>& index) {
  if (index.empty()) return "";
  std::string html =
      "<h2 id=faults>Bugs</h2>\n<table class=index><thead><tr><th>state<th>what, and where<th>"
      "kernels</thead><tbody>\n";
  for (const IndexLine& line : index) {
    const std::string title =
        line.finding != nullptr
            ? fmt::format("<a href=#{}>{}</a>", anchor_of(*line.finding), escape_markup(line.title))
            : fmt::format("{} <code class=known>{}</code>", escape_markup(line.title),
                          escape_markup(line.file));
    html += fmt::format("<tr><td class={0}>{0}<td>{1}<td title=\"{2}\">{3}\n", name_of(line.state),
                        title, escape_markup(joined(line.kernels, ", ")),
                        escape_markup(joined(line.kernels, ", ", 2)));
  }
  return html + "</tbody></table>\n";
}

std::string origin_list(const Report& run) {
  std::set<std::string> versions;
  for (const KernelReport& kernel : run.kernels) {
    if (!kernel.version.empty() && kernel.cases > 0)
      versions.insert(kernel.name.substr(0, kernel.name.find('/')) + " " + kernel.version);
  }
  Lines all(versions.begin(), versions.end());
  if (!run.origin.version.empty()) all.insert(all.begin(), "quantcheck " + run.origin.version);
  return fmt::format("<dl>{}</dl>\n", entries({{"started", {run.origin.started}},
                                               {"command", {run.origin.command_line}, true},
                                               {"versions", {joined(all, ", ")}}}));
}

std::string map_figure(const ErrorMap& map) {
  if (map.cells.empty() || map.cells.front().empty()) return "";
  const size_t columns = map.cells.front().size();
  const size_t size = std::clamp<size_t>(std::min(420 / columns, 240 / map.cells.size()), 4, 28);
  std::string html = fmt::format(
      "<figure><svg role=img aria-label=\"Map of the wrong outputs\" width={0} viewBox=\"0 0 {0} "
      "{1}\">",
      columns * size, map.cells.size() * size);
  constexpr std::pair<char, std::string_view> kColours[] = {
      {'.', "line"}, {'1', "near"}, {'X', "bad"}};
  for (const auto& [mark, colour] : kColours) {
    html += fmt::format("<path fill=\"var(--{})\" d=\"", colour);
    for (size_t y = 0; y < map.cells.size(); ++y) {
      for (size_t x = 0; x < map.cells[y].size(); ++x) {
        if (map.cells[y][x] == mark)
          html += fmt::format("M{0} {1}h{2}v{2}h-{2}z", x * size, y * size, size - 1);
      }
    }
    html += "\"/>";
  }
  return html +
         fmt::format(
             "</svg><figcaption>The outputs: rows or pixels down ({}), channels across ({}). "
             "Grey is right, amber is off by one, red by more.{}</figcaption></figure>\n",
             map.rows, map.channels,
             map.case_text.empty() ? ""
                                   : " This is the case as it was found: <code>" +
                                         escape_markup(map.case_text) + "</code>");
}

std::string finding_card(const IndexLine& line) {
  const Finding& f = *line.finding;
  return fmt::format(
      "<div class=card id={}><a class=up href=#faults>all bugs</a><h3>{}</h3>\n"
      "<div class=beside><dl>\n{}{}</dl>\n{}</div></div>\n",
      anchor_of(f), escape_markup(line.title), entries({{"kernel", {line.kernels.front()}}}),
      entries(finding_rows(f, true)), map_figure(f.map));
}

std::string histogram_figure(const KernelReport& kernel) {
  const int64_t most = std::ranges::max(kernel.error_histogram);
  if (most <= 0) return "";
  constexpr size_t kWidth = 33;
  constexpr double kFloor = 110;
  const size_t tolerated = std::ranges::find(kErrorEdges, kAtolScale) - kErrorEdges.begin() + 1;
  std::string html = fmt::format(
      "<figure><svg role=img aria-label=\"Histogram of errors\" viewBox=\"0 0 {} 128\">",
      kErrorBins * kWidth);
  for (size_t i = 0; i < kErrorBins; ++i) {
    const size_t left = i * kWidth;
    if (i < kErrorEdges.size())
      html += fmt::format("<text x={} y=124>{}</text>", left + kWidth, kErrorEdges[i]);
    const int64_t count = kernel.error_histogram[i];
    if (count <= 0) continue;
    const double height = 80 * std::log1p(count) / std::log1p(most);
    const bool is_wrong = i >= tolerated && kernel.status() == Status::failed;
    html += fmt::format(
        "<rect x={} y={:.0f} width={} height={:.0f} fill=\"var(--{})\"/><text x={} "
        "y={:.0f}>{}</text>",
        left + 1, kFloor - height, kWidth - 2, height,
        i < tolerated ? "good" : (is_wrong ? "bad" : "near"), left + kWidth / 2,
        kFloor - height - 3,
        count < 100'000 ? std::to_string(count) : fmt::format("{}k", count / 1000));
  }
  return html + fmt::format(
                    "<path d=\"M{0} 13V{1}\" stroke=\"var(--bad)\" stroke-dasharray=\"3 2\"/>"
                    "<text x={0} y=9>tolerance</text></svg><figcaption>Cases with 8-bit outputs, "
                    "by their largest error "
                    "in steps; the heights are logarithmic. A double rounding or a float bias may "
                    "pass beyond the line."
                    "</figcaption></figure>\n",
                    tolerated * kWidth, kFloor);
}

std::string kernel_card(const KernelReport& kernel, size_t k, bool is_open) {
  std::string html = fmt::format(
      "<details class=card{}><summary><b class={}>{}</b> {}</summary>\n{}<div class=beside "
      "id=kernel-{}><dl>\n",
      is_open || !kernel.warnings.empty() ? " open" : "", kernel.status_word(),
      escape_markup(kernel.name), escape_markup(statistics_text(kernel)), nodes_figure(kernel), k);
  html += entries(remark_rows(kernel, true)) +
          entries({{"version", {kernel.version}}, {"ISA", {kernel.isa}}}) +
          entries(coverage_rows(kernel));
  return html + "</dl>\n" + histogram_figure(kernel) + "</div></details>\n";
}

}  // namespace

std::string html_report(const Report& run) {
  std::string html = fmt::format("{}<h1>quantcheck {}</h1>\n<p>{}</p>\n", kHead,
                                 escape_markup(run.command), escape_markup(totals_text(run)));
  for (const std::string& error : run.errors_and_gaps())
    html += fmt::format("<p class=failed>Error: {}</p>\n", escape_markup(error));
  for (const std::string& warning : run.warnings)
    html += fmt::format("<p>Warning: {}</p>\n", escape_markup(warning));
  const std::vector<IndexLine> index = index_of(run);
  html += origin_list(run) + index_table(index);
  std::string findings;
  for (const IndexLine& line : index) {
    if (line.finding != nullptr) findings += finding_card(line);
  }
  std::string kernels;
  for (size_t k = 0; k < run.kernels.size(); ++k) {
    const KernelReport& kernel = run.kernels[k];
    if (kernel.status() == Status::skipped) continue;
    kernels += kernel_card(kernel, k, run.kernels.size() <= 8 || kernel.status() == Status::failed);
  }
  if (!findings.empty()) html += "<h2>Findings</h2>\n" + findings;
  html += property_table(run);
  if (!kernels.empty()) html += "<h2>What was covered</h2>\n" + kernels;
  return html + "</body></html>\n";
}

}  // namespace quantcheck
