#include "fuzz/fuzzer.h"

#include <fmt/core.h>

#include "corpus/store.h"
#include "fuzz/mutator.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Drawn as_drawn(Case test) { return {std::make_shared<Solved>(std::move(test))}; }

}  // namespace

std::filesystem::path chooser_program() {
  const std::filesystem::path program = runtime_directory() / "quantcheck-chooser";
  if (std::filesystem::exists(program)) return program;
  throw Error(
      "the fuzzer is not built: it needs clang-19 and libclang-rt-19-dev, and ./run fuzz installs "
      "them");
}

Fuzzer::Fuzzer(const KernelInfo& kernel, const std::filesystem::path& inputs,
               const std::vector<Case>& seeds, uint64_t seed)
    : kernel_(kernel),
      store_(inputs),
      mutations_(kernel.contract, seeds),
      chooser_({chooser_program(), fmt::format("-seed={}", seed % INT32_MAX + 1)}),
      random_(seed) {}

std::vector<Source> Fuzzer::sources() {
  const auto stored_share = [this] { return store_.has_unread() ? tuning::kStoredShare : 0; };
  // By the time that there are this many, the other sources have shown the kernel's paths.
  const auto mutation_share = [this] {
    return std::ssize(bases_) < tuning::kLargestRound ? 0 : tuning::kMutationShare;
  };
  return {
      {.share = stored_share, .next = [this](size_t) { return next_stored(); }, .is_repeat = true},
      {.share = mutation_share, .next = [this](size_t) { return next_mutation(); }}};
}

Draw Fuzzer::next_stored() {
  std::optional<Case> test;
  if (std::optional<RawCase> raw = decode_input(store_.next())) test = std::move(raw->test);
  return [test](Random&, const Ask&, int64_t) {
    return test ? std::optional(as_drawn(*test)) : std::nullopt;
  };
}

Draw Fuzzer::next_mutation() {
  return [this, waiting = mutations_.take_waiting(random_), base = random_.element(bases_),
          donor = random_.element(bases_)](Random& random, const Ask& ask,
                                           int64_t) -> std::optional<Drawn> {
    if (std::optional<Case> test = waiting; test && mutations_.accept(*test, ask))
      return as_drawn(std::move(*test));
    std::optional<Case> mutant = mutations_.mutant(random, ask, *base, *donor);
    return mutant ? std::optional(as_drawn(std::move(*mutant))) : std::nullopt;
  };
}

void Fuzzer::learn(const Result& result, const Trace& trace, bool is_repeat) {
  Case test = result.trial.test();
  test.tolerance = Tolerance::steps;  // The others hold only for the data that they were fitted to.
  if (!is_fit_to_fuzz(test)) return;
  const Feedback::News news =
      feedback_.record(result.trial, result.verdict, trace, fingerprint(kernel_.name));
  mutations_.learn(result.trial, trace, news.edge);
  const std::string input = format_raw_case(kernel_.name, test);
  if (news.any && !is_repeat) store_.add(input);
  if (!news.any && is_repeat) store_.give_up(input);

  MessageWriter request;
  request.word(std::ssize(input));
  input.copy(request.space(input.size()), input.size());
  request.word(std::ssize(news.counted));
  for (const uint32_t index : news.counted) {
    request.word(index);
    request.word(counters_[index]);
  }
  if (std::optional<RawCase> base = decode_input(chooser_.exchange(request).bytes()))
    bases_.push_back(std::make_shared<Case>(std::move(base->test)));
  if (std::ssize(bases_) > tuning::kLargestRound) bases_.pop_front();
}

}  // namespace quantcheck
