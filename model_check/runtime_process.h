// A RuntimeProcess loads and runs whole models, in another process, so that a crash or a hang is an
// answer like any other.
//
// A request is four words, and a reply is one. Each word ends in a zero byte. The requests are
//
//   load  MODEL  as-saved or nothing  where to save the optimized model, or nothing
//   run   INPUTS OUTPUTS              nothing
//
// INPUTS and OUTPUTS are folders with the files 0.npy, 1.npy and so on, in the order of the model.
// An output that NumPy cannot hold has no file. A reply is empty if all went well, starts with "!"
// if the process itself is in trouble, and is otherwise the runtime's error. The process also
// replies once as it starts.
#pragma once

#include "properties/harness/harness.h"

namespace quantcheck {

// True if the kernel comes with quantcheck, and its library runs whole models of this format.
bool runs_whole_models(const KernelInfo& kernel, Format format);

class RuntimeProcess {
 public:
  // What the runtime prints goes to the file `log`.
  RuntimeProcess(const KernelInfo& kernel, const Settings& settings, std::filesystem::path log)
      : kernel_(kernel), settings_(settings), log_(std::move(log)) {}
  RuntimeProcess(const RuntimeProcess&) = delete;
  RuntimeProcess& operator=(const RuntimeProcess&) = delete;
  ~RuntimeProcess() { stop(); }

  // Each of these returns the runtime's failure, and throws Error for any other trouble. A new
  // model replaces the last.
  std::optional<Failure> load(const std::filesystem::path& model,
                              const std::filesystem::path& save_optimized = {});
  std::optional<Failure> load_without_optimizing(const std::filesystem::path& model);
  std::optional<Failure> run(const std::filesystem::path& inputs,
                             const std::filesystem::path& outputs);

  // Ends the process, and returns its status.
  int stop();
  // Returns the last lines that the runtime has printed.
  Lines printed() const;

 private:
  void start();
  std::optional<Failure> ask(std::initializer_list<std::string> words);
  std::optional<Failure> receive(Duration timeout);

  const KernelInfo& kernel_;
  const Settings& settings_;
  std::filesystem::path log_;
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace quantcheck
