// Runs a model's own file on its own runtime, and judges every node.
#pragma once

#include "model_check/drawn_inputs.h"
#include "properties/harness/harness.h"

namespace quantcheck {

struct OriginalRun {
  NodeJudge judge;
  // The model did not load, or did not run on the input after those that were judged.
  std::optional<Failure> failure;
  bool has_loaded = false;
  Lines printed;
  Lines warnings;
};

// Throws Error if the runtime does not start.
OriginalRun run_original(const ModelPlan& plan, const std::filesystem::path& file,
                         std::span<const ModelInputs> inputs, const KernelInfo& runtime,
                         const Allowances& allowances, const Settings& settings);

// A new folder that is removed with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace quantcheck
