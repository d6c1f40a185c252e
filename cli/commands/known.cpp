// `known` lists the accepted findings, and prunes those that are fixed. accept.cpp accepts one.
#include "cli/commands/commands.h"
#include "corpus/finding_files.h"
#include "properties/replay/replay.h"
#include "properties/replay/retest.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

// Returns nothing if the finding is fixed on each kernel that has shown it, and fails on no other
// kernel that it concerns. The other known findings stay in force, so that their failures are not
// mistaken for this one.
std::optional<std::string> reason_to_keep(const Settings& settings, Catalog& catalog,
                                          const KnownFinding& known) {
  Lines globs = kernels_named_in(known.record());
  add_new(globs, known.record().known->kernels);
  bool is_fixed_somewhere = false;
  for (const std::string& glob : globs) {
    const std::vector<KernelInfo> kernels = catalog.matching(glob);
    if (kernels.empty()) return fmt::format("no kernel is named {}; give its --plugin", glob);
    for (const KernelInfo& kernel : kernels) {
      if (!kernel.unavailable.empty()) return kernel.name + " cannot run here";
      Harness harness(kernel, settings);
      std::vector<Result> failures;
      const Standing standing = retest(harness, reproducer_for(known.file, kernel.name),
                                       harness.known().add(known), {}, failures);
      const bool is_named = names_kernel(known.file, kernel.name);
      if (standing.state != Standing::State::fixed && (is_named || !failures.empty()))
        return standing.doubt;
      is_fixed_somewhere |= standing.state == Standing::State::fixed;
    }
  }
  return is_fixed_somewhere ? std::nullopt : std::optional("its kernel does not run it");
}

std::vector<KnownFinding> known_findings(const Arguments& arguments, Report& problems) {
  Arguments given = arguments;
  if (given.files.empty()) given.files = {arguments.corpus};
  std::vector<KnownFinding> all;
  if (arguments.files.empty() && arguments.corpus == kDefaultCorpus &&
      !std::filesystem::exists(arguments.corpus))
    return all;
  for_each_case(given, problems, [&](const SavedCase& saved) {
    if (auto known = known_finding_in(saved)) all.push_back(std::move(*known));
  });
  if (arguments.kernels.empty()) return all;
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  std::erase_if(all, [&](const KnownFinding& known) {
    return std::ranges::none_of(kernels, [&](const auto& one) { return known.concerns(one.name); });
  });
  return all;
}

int list_known(const Arguments& arguments) {
  Report problems;
  const std::vector<KnownFinding> all = known_findings(arguments, problems);
  for (const KnownFinding& known : all) {
    print(fmt::format("{} on {}\n    reason    {}\n    where     {}\n",
                      one_line(known.path.string()), one_line(known.record().kernel),
                      one_line(known.reason()), one_line(known.record().known->where)));
  }
  print(fmt::format("Known findings: {}.\n", all.size()));
  if (all.empty() && !arguments.files.empty() && problems.errors.empty())
    throw Error("no finding there is known; to accept one, give --reason");
  return problems.errors.empty() ? kPassed : kBadInput;
}

int prune_known(const Arguments& arguments) {
  Report problems;
  Catalog catalog = catalog_of(arguments);
  const Settings settings{.timeout = arguments.timeout,
                          .known = read_corpus(arguments.corpus).known};
  for (KnownFinding& known : known_findings(arguments, problems)) try {
      const std::string path = one_line(known.path.string());
      if (const auto reason = reason_to_keep(settings, catalog, known)) {
        print(fmt::format("KNOWN {}: {}\n", path, one_line(*reason)));
        continue;
      }
      const CaseFile before = known.file;
      known.file.finding->known.reset();
      rewrite_finding(arguments, known, before);
      print(fmt::format("FIXED {}: no longer known; it now guards against a regression\n", path));
    } catch (const Error& error) {
      complain(problems, error.what());
    }
  return problems.errors.empty() ? kPassed : kBadInput;
}

}  // namespace

void rewrite_finding(const Arguments& arguments, const SavedCase& saved, const CaseFile& before,
                     const std::vector<CaseFile>& split_off) {
  const std::filesystem::path folder = std::filesystem::absolute(saved.path).parent_path();
  const FolderLock lock(lies_in(saved.path, arguments.corpus) ? arguments.corpus : folder);
  if (format_case(read_case(saved.path)) != format_case(before))
    throw Error(saved.path.string() + ": another run has just changed it; try again");
  if (!arguments.force && has_remarks(read_file(saved.path)))
    throw Error(fmt::format(
        "{}: has comments or keys of its own, which would be lost; edit it, or give --force",
        saved.path.string()));
  for (const CaseFile& file : split_off) {
    print(fmt::format("A failure that this leaves out is now a finding of its own: {}\n",
                      one_line(save_case(saved.path.parent_path(), file).string())));
  }
  write_file(saved.path, format_case(saved.file));
}

int known_command(const Arguments& arguments) {
  if (arguments.prune) return prune_known(arguments);
  if (!arguments.reason) return list_known(arguments);
  if (arguments.files.size() != 1) throw Error("--reason accepts one finding; name its file");
  const std::filesystem::path& path = arguments.files.front();
  SavedCase saved{path, read_case(path)};
  if (!saved.file.finding || saved.file.finding->kind.empty())
    throw Error(path.string() + ": is not a finding; `quantcheck shrink` makes one of it");
  require_achievable(saved);
  return accept_finding(arguments, std::move(saved));
}

}  // namespace quantcheck
