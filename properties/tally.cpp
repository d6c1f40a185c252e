#include "properties/tally.h"

namespace quantcheck {
namespace {

double share(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

double Tally::excluded_share() const { return share(excluded, excluded + cases); }
double Tally::clamped_share() const { return share(clamped, outputs); }

void add_counts(Counts& total, const Counts& more) {
  for (const auto& [key, count] : more) total[key] += count;
}

void add_tally(Tally& total, const Tally& more) {
  for (const auto count : {&Tally::cases, &Tally::refused, &Tally::excluded, &Tally::stepped_around,
                           &Tally::outputs, &Tally::clamped}) {
    total.*count += more.*count;
  }
  total.seconds += more.seconds;
  for (const auto counts : {&Tally::paths, &Tally::refusals, &Tally::exclusions})
    add_counts(total.*counts, more.*counts);
  for (size_t i = 0; i < kErrorBins; ++i) total.error_histogram[i] += more.error_histogram[i];
}

std::vector<std::string> doubts_about(const Tally& pass, bool is_fixed_set) {
  std::vector<std::string> doubts;
  const auto doubt = [&](bool holds, const char* why) {
    if (holds) doubts.push_back(std::string("this pass says little: ") + why);
  };
  doubt(pass.outputs == 0, "no case had an output");
  doubt(pass.clamped_share() > 0.6, "most outputs were clamped");
  doubt(pass.excluded_share() > 0.5, "known findings exclude most cases");
  doubt(pass.refused > 2 * pass.cases, "the kernel refused most cases");
  doubt(pass.cases < 100 && !is_fixed_set, "fewer than 100 cases ran");
  return doubts;
}

std::string why_nothing_ran(const Tally& tally, bool has_condition) {
  if (tally.excluded > 0) return "known findings exclude every case";
  if (!tally.refusals.empty())
    return "it refused every case with an output: " + tally.refusals.begin()->first;
  return has_condition ? "no generated case that it takes meets the condition"
                       : "it takes none of the cases";
}

}  // namespace quantcheck
