// Turns what went wrong in a whole model into findings.
#pragma once

#include "model_check/model_check.h"
#include "model_check/original_run.h"

namespace quantcheck {

class NodeFindings {
 public:
  // The report has one kernel, whose nodes have been judged.
  NodeFindings(const ModelCheck& check, Report& report)
      : check_(check), report_(report), kernel_(report.kernels.front()) {}

  void add_wrong_steps(const NodeJudge& judge, const ModelRuntime& runtime);
  void add_failed_run(const OriginalRun& run, const ModelRuntime& runtime);
  // This is for a device that quantcheck cannot drive.
  void add_recorded(const WrongStep& wrong, const Accuracy& accuracy);

 private:
  using WrongSteps = std::vector<const WrongStep*>;
  // A wrong step whose case a kernel takes.
  struct Suspect {
    const WrongStep* wrong;
    Trial trial;
    KnownFindings::List library_bugs;
  };

  std::string origin_of(const WrongStep& wrong) const;
  void shrink_on(const KernelInfo& kernel, WrongSteps& left);
  SearchOptions search_of(std::span<const Suspect> suspects);
  bool link(const Suspect& suspect, const NodeResult& alone, std::span<const Finding> findings);
  KnownFindings::List library_bugs_of(const Trial& trial);
  Finding diagnose_as_recorded(const WrongStep& wrong, const Accuracy& accuracy) const;
  bool save_cut(const WrongStep& wrong, const ModelRuntime& runtime, const Allowances& allowances,
                Finding& finding);
  void save_inputs(const Arrays& inputs, const ModelRuntime& runtime, Finding& finding);
  std::filesystem::path path_for(std::string_view contents, std::string_view extension) const;
  void add(Finding finding, const std::vector<size_t>& nodes);

  const ModelCheck& check_;
  Report& report_;
  KernelReport& kernel_;
  std::vector<KnownFinding> library_bugs_;
};

}  // namespace quantcheck
