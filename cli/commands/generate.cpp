#include "cli/commands/commands.h"
#include "generators/cases.h"
#include "generators/explore/explorer.h"
#include "generators/suites/suites.h"
#include "generators/values/fill.h"

namespace quantcheck {
namespace {

constexpr int64_t kDefaultCount = 100;
constexpr int64_t kPatience = 20'000;

class Generator {
 public:
  explicit Generator(const Arguments& arguments) : arguments_(arguments) {
    if (arguments.suite) suite_ = find_suite(*arguments.suite);
    if (arguments.where) where_ = Condition::parse(*arguments.where);
    options_.contract = {.saturation = suite_ ? Saturation::adjacent : Saturation::none,
                         .reuse_across_shapes = true,
                         .reuse_across_parameters = true};
    if (where_) options_.contract.add_operators_named_by(*where_);
    if (!arguments.kernels.empty() || !arguments.plugins.empty())
      options_.contract =
          worker_.emplace(only_kernel(arguments), arguments.timeout).kernel().contract;
    if (where_) options_.contract.keep_operators_for(*where_);
    options_.provoke_overflow = arguments.saturation == "provoke";
    if (options_.provoke_overflow && suite_)
      throw Error("--saturation provoke cannot change the data of a --suite");
    if (arguments.saturation) {
      options_.contract.saturation =
          from_name<Saturation>(*arguments.saturation).value_or(Saturation::none);
    }
  }

  int64_t write_all() {
    const Ask ask = [this](const Case& unfilled) { return answer(unfilled, nullptr); };
    Explorer explorer(options_.contract);
    Random start(arguments_.seed);
    const bool explores = !suite_ && (where_ || worker_);
    if (explores && !explorer.discover(start, ask)) return 0;

    const int64_t wanted = arguments_.cases.value_or(suite_ ? suite_->size : kDefaultCount);
    const int64_t end = suite_ && !arguments_.cases ? suite_->size : INT64_MAX;
    int64_t written = 0;
    for (int64_t index = 0, idle = 0; written < wanted && index < end && idle < kPatience;
         ++index, ++idle) {
      Random random(arguments_.seed, index);
      Case test;
      if (suite_) {
        test = suite_->unfilled(index, random);
        if (!ask(test).path) continue;
        suite_->fill(random, options_.contract, test);
      } else if (!explores) {
        test = draw_case(random, options_);
      } else if (std::optional<Plan> plan = explorer.plan(random, ask)) {
        explorer.remember(plan->shape, plan->path);
        test = std::move(plan->unfilled);
        if (!options_.provoke_overflow) fill(random, options_.contract, test);
        if (options_.provoke_overflow && !fill_to_overflow(random, test)) continue;
      } else {
        continue;
      }
      const Reference reference = where_ ? reference_of(test) : Reference{};
      if (!answer(test, &reference).path) continue;
      if (options_.contract.domain &&
          find_domain_breach(options_.contract, test, references_of(test)))
        continue;
      write_case(arguments_,
                 arguments_.out / fmt::format("{:06}-{}.json", written++, name_of(test.op)),
                 {test});
      idle = 0;
    }
    return written;
  }

 private:
  Answer answer(const Case& test, const Reference* reference) {
    if (const int unmet = unmet_domain_terms(options_.contract, test)) return {std::nullopt, unmet};
    std::optional<std::string> path = worker_ ? worker_->select(test) : "";
    if (!path || !where_) return {path};
    const KernelIdentity identity = worker_ ? KernelIdentity(worker_->kernel()) : KernelIdentity();
    const int unmet = where_->unmet_terms({identity, test, path, reference});
    return {unmet == 0 ? path : std::nullopt, unmet};
  }

  const Arguments& arguments_;
  std::optional<Suite> suite_;
  std::optional<Condition> where_;
  std::optional<Worker> worker_;
  CaseOptions options_;
};

}  // namespace

int generate_command(const Arguments& arguments) {
  const int64_t written = Generator(arguments).write_all();
  if (written == 0) throw Error("no generated case meets the conditions given");
  print(fmt::format("Wrote {} cases to {}\n", written, arguments.out.string()));
  return kPassed;
}

}  // namespace quantcheck
