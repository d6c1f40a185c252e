#include "fuzz/fuzzer.h"

#include <fmt/format.h>

#include "corpus/store.h"
#include "fuzz/mutator.h"
#include "worker/catalog.h"

namespace quantcheck {

std::filesystem::path chooser_program() {
  const std::filesystem::path program = runtime_directory() / "quantcheck-chooser";
  if (std::filesystem::exists(program)) return program;
  throw Error(
      "the fuzzer is not built: it needs clang 16 or newer with libFuzzer, such as clang-19 and "
      "libclang-rt-19-dev, and ./run fuzz installs them");
}

Fuzzer::Fuzzer(Harness& harness, const std::filesystem::path& inputs,
               const std::vector<Case>& seeds, uint64_t seed)
    : harness_(harness),
      store_(inputs),
      mutations_(harness.contract(), seeds),
      chooser_({chooser_program(), fmt::format("-seed={}", seed % INT32_MAX + 1)}),
      random_(seed) {}

std::vector<Source> Fuzzer::sources() {
  const auto stored_share = [this] { return store_.has_unread() ? tuning::kStoredShare : 0; };
  // Mutation waits until it has its bases. By then the other sources have found the paths.
  const auto mutation_share = [this] {
    return std::ssize(bases_) < tuning::kBasesOfMutations ? 0 : tuning::kMutationShare;
  };
  return {
      {.share = stored_share, .next = [this](size_t) { return next_stored(); }, .is_repeat = true},
      {.share = mutation_share, .next = [this](size_t) { return next_mutation(); }}};
}

Draw Fuzzer::next_stored() {
  std::optional<Case> test;
  // A round may have planned more turns than there are inputs left.
  if (std::optional<RawCase> raw = store_.has_unread() ? decode_input(store_.next()) : std::nullopt)
    test = std::move(raw->test);
  return [test](Random&, const Ask&, int64_t) {
    return test ? std::optional(Drawn{std::make_shared<Solved>(*test)}) : std::nullopt;
  };
}

Draw Fuzzer::next_mutation() {
  const std::shared_ptr<const Case> donor = random_.element(bases_);
  if (!frontier_.empty() && random_.chance(tuning::kFrontierShare))
    return mutations_.next_from(frontier_.pick(random_), donor);
  return mutations_.next(random_, random_.element(bases_), donor);
}

void Fuzzer::learn(const Result& result, const Trace& trace, const std::string& paths,
                   bool is_repeat) {
  const std::string& kernel = harness_.kernel().name;
  Case test = result.trial.test();
  // The other tolerances hold only for the data that the output was fitted to.
  test.tolerance = Tolerance::steps;
  if (!is_fit_to_fuzz(test)) return;
  frontier_.add(test, trace);
  const std::string input = format_raw_case(kernel, test);
  if (input.size() > LARGEST_FUZZ_INPUT) return;
  const Feedback::News news =
      feedback_.record(result.trial, result.verdict, trace, paths, fingerprint(kernel));
  mutations_.learn(result.trial, trace, news.edge);
  if (news.any && !is_repeat) store_.add(input);
  if (!news.any && is_repeat) store_.give_up(input);
  if (!has_lost_chooser_) offer(input, news.counted);
}

// The connection starts a new chooser once. If that one is lost too, the search goes on, and
// mutates the last inputs that were chosen.
void Fuzzer::offer(const std::string& input, const std::vector<uint32_t>& counted) try {
  MessageWriter request;
  request.word(std::ssize(input));
  input.copy(request.space(input.size()), input.size());
  request.word(std::ssize(counted));
  for (const uint32_t index : counted) {
    request.word(index);
    request.word(counters_[index]);
  }
  if (std::optional<RawCase> base = decode_input(chooser_.exchange(request).bytes()))
    bases_.push_back(std::make_shared<Case>(std::move(base->test)));
  if (std::ssize(bases_) > tuning::kBasesOfMutations) bases_.pop_front();
} catch (const Error&) {
  has_lost_chooser_ = true;
  harness_.report().warnings.emplace_back(
      "quantcheck-chooser stopped answering, so for a while coverage did not guide the search; "
      "resume the campaign, which starts it again");
}

}  // namespace quantcheck
