// A campaign adds two sources to a kernel's search: the stored inputs, and mutations of the inputs
// that libFuzzer or the frontier chooses.
#pragma once

#include "fuzz/feedback.h"
#include "fuzz/frontier.h"
#include "fuzz/input_store.h"
#include "fuzz/mutations.h"
#include "properties/search/source.h"

namespace quantcheck {

// Returns the program in which libFuzzer chooses inputs. Throws Error if that is not built.
std::filesystem::path chooser_program();

class Fuzzer final : public Guide {
 public:
  Fuzzer(Harness& harness, const std::filesystem::path& inputs, const std::vector<Case>& seeds,
         uint64_t seed);

  std::vector<Source> sources() override;
  void learn(const Result& result, const Trace& trace, const std::string& paths,
             bool is_repeat) override;

 private:
  Draw next_stored();
  Draw next_mutation();
  void offer(const std::string& input, const std::vector<uint32_t>& counted);

  Harness& harness_;
  InputStore store_;
  Mutations mutations_;
  std::vector<uint8_t> counters_ = std::vector<uint8_t>(FEEDBACK_COUNTERS);
  Feedback feedback_{counters_};
  Frontier frontier_;
  Connection chooser_;
  bool has_lost_chooser_ = false;
  std::deque<std::shared_ptr<const Case>> bases_;  // These are the chooser's latest choices.
  Random random_;
};

}  // namespace quantcheck
