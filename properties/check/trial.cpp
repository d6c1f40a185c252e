#include "properties/check/trial.h"

#include "oracle/formats/adopt.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

// The first question settles whether the kernel takes every call, so the earlier calls are then
// asked about one by one, only for their paths.
std::optional<std::vector<std::string>> select_paths(Worker& worker, const Case& test) {
  const std::optional<std::string> last = worker.select(test);
  if (!last) return std::nullopt;
  std::vector<std::string> paths(test.earlier_calls.size() + 1, *last);
  if (test.earlier_calls.empty() || !worker.kernel().has_select) return paths;
  Case alone = without_data(test);
  for (size_t call = 0; Call & earlier : std::exchange(alone.earlier_calls, {})) {
    alone.input() = std::move(earlier.input);
    alone.output = earlier.output;
    std::optional<std::string> path = worker.select_in_any_domain(alone);
    if (!path) return std::nullopt;
    paths[call++] = std::move(*path);
  }
  return paths;
}

}  // namespace

double modelled_seconds(const Case& test, int64_t runs) {
  using namespace tuning;
  const auto values =
      static_cast<double>(element_count(test.input().shape) + element_count(test.weights.shape) +
                          element_count(output_shape(test)));
  const double run = kSecondsPerMultiplyAdd * work_of(test) + kSecondsPerValue * values +
                     kSecondsPerThreadWakeup * most_thread_wakeups(test);
  const double call = kSecondsPerCall + run * static_cast<double>(runs);
  return kSecondsPerCheck + call * static_cast<double>(1 + test.earlier_calls.size());
}

std::optional<Trial> Trial::of(Worker& worker, Case test) {
  const auto paths = select_paths(worker, test);
  if (!paths) return std::nullopt;
  return Trial(worker.kernel(), std::make_shared<Solved>(std::move(test)), *paths);
}

std::optional<Trial> Trial::of(Worker& worker, std::shared_ptr<const Solved> solved) {
  const auto paths = select_paths(worker, solved->test);
  if (!paths) return std::nullopt;
  return Trial(worker.kernel(), std::move(solved), *paths);
}

std::optional<Trial> Trial::as_it_quantizes(Worker& worker,
                                            const std::shared_ptr<const Solved>& solved) {
  std::optional<Trial> trial = of(worker, solved);
  if (trial || !solved->test.has_float_sums()) return trial;
  Case test = solved->test;
  adopt_arithmetic(
      worker.contract().formats,
      [&](const Case& other) { return (trial = of(worker, other)).has_value(); }, test);
  return trial;
}

Trial Trial::on_path(const KernelIdentity& kernel, Case test, const std::string& path) {
  const std::vector paths(test.earlier_calls.size() + 1, path);
  return {kernel, std::make_shared<Solved>(std::move(test)), paths};
}

Trial Trial::up_to(size_t earlier_call) const {
  Trial cut = *this;
  const std::span<const Reference> kept = references().first(earlier_call + 1);
  cut.solved_ = std::make_shared<Solved>(up_to_earlier_call(test(), earlier_call),
                                         std::vector(kept.begin(), kept.end()));
  cut.paths_.resize(kept.size());
  return cut;
}

std::optional<Trial> Trial::equivalent(Worker& worker, const Case& other) const {
  const std::span<const Reference> kept = references().last(other.earlier_calls.size() + 1);
  return of(worker, std::make_shared<const Solved>(other, std::vector(kept.begin(), kept.end())));
}

Subject Trial::subject() const { return {*kernel_, test(), paths_.back(), &references().back()}; }

bool Trial::any_call(const std::function<bool(const Subject&)>& holds) const {
  return quantcheck::any_call(test(), [&](const Case& up_to_it, size_t call) {
    return holds({*kernel_, up_to_it, paths_[call], &references()[call]});
  });
}

bool Trial::any_call_meets(const Condition& condition) const {
  return any_call([&](const Subject& call) { return condition.holds(call); });
}

}  // namespace quantcheck
