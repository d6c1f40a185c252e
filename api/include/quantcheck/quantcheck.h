// This header offers quantcheck's generators, oracle and tolerance to a test that calls its kernel
// directly. Link quantcheck::oracle. Bad arguments throw std::runtime_error.
#pragma once

#include <quantcheck/kernel.h>

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

namespace quantcheck {

// A Check converts to true if nothing is wrong. Test frameworks print its message.
struct Check {
  std::string message;  // The message is empty for a pass.

  explicit operator bool() const { return message.empty(); }
  friend std::ostream& operator<<(std::ostream& out, const Check& check) {
    return out << (check ? "passed" : check.message);
  }
};

// Passes when every |dequantized - reference| <= atol_scale * step, where the step is that of an
// 8-bit range fitted to the reference and zero.
Check check_quantized_results_close(std::span<const double> dequantized,
                                    std::span<const double> reference, bool symmetric = false,
                                    double atol_scale = 0.53);

// A Problem is one call of a kernel, with its data and a buffer for its output. A copy has a buffer
// of its own.
class Problem {
 public:
  struct Impl;
  explicit Problem(std::unique_ptr<Impl> impl);
  Problem(const Problem& other);
  Problem& operator=(const Problem& other);
  ~Problem();

  static Problem load(const std::string& case_file);  // Loads only the file's last call.
  void save(const std::string& case_file) const;
  // Saves the problem in the folder `corpus` under a name of its own, and returns its path.
  std::string save_finding(const std::string& corpus, const qc_kernel& kernel,
                           const Check& failure) const;

  // These give the problem as a plugin would get it. The kernel writes to output->data.
  const qc_problem& operator*() const;
  const qc_problem* operator->() const { return &**this; }

  // Both return real values, in the order of the output. reference() gives the oracle's values
  // before any clamp, and dequantized() gives the values in the output buffer.
  std::vector<double> reference() const;
  std::vector<double> dequantized() const;

  // Judges the output buffer as `quantcheck check` would, with the clamps and the derived widenings
  // of the tolerance.
  Check judge(qc_rounding rounding = QC_ROUND_UNSPECIFIED) const;
  // This also takes the clauses of qc_kernel.accuracy.
  Check judge(qc_rounding rounding, const std::string& accuracy) const;

  // Calls prepare(), run() and release(), and judges the result under the kernel's rounding model.
  // Returns nullopt if the kernel declines or refuses the problem.
  std::optional<Check> run(const qc_kernel& kernel) const;

  std::string describe() const;
  friend std::ostream& operator<<(std::ostream& out, const Problem& problem) {
    return out << problem.describe();
  }

 private:
  friend class Generator;
  std::unique_ptr<Impl> impl_;
};

class Generator {
 public:
  // `where` is a condition such as "op == fully_connected and input_type == u8". `flags` are
  // QC_NEEDS_EVEN_WEIGHTS and QC_NEEDS_NARROW_WEIGHTS.
  explicit Generator(const std::string& where = "true",
                     qc_saturation saturation = QC_SATURATES_NEVER, uint32_t flags = 0);
  // Generates problems in the given formats. The constructor above gives only static 8-bit
  // problems.
  explicit Generator(const qc_formats& formats, const std::string& where = "true",
                     qc_saturation saturation = QC_SATURATES_NEVER);
  // Generates problems that the kernel takes, within its domain and contract. The kernel must
  // outlive the generator.
  explicit Generator(const qc_kernel& kernel, const std::string& where = "true");

  // The same seed gives the same problem within one release.
  Problem draw(uint64_t seed) const;

  // Both functions return only problems that meet the condition and the contract.
  Problem shrink(const Problem& failing, const std::function<bool(const Problem&)>& fails) const;
  std::vector<Problem> smaller(const Problem& problem) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

#ifdef RC_ASSERT  // Include <rapidcheck.h> first.
inline rc::Gen<Problem> problems(const Generator& generator) {
  const auto seeds =
      rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()));
  return rc::gen::shrink(
      rc::gen::map(seeds, [=](uint64_t seed) { return generator.draw(seed); }),
      [=](const Problem& problem) { return rc::seq::fromContainer(generator.smaller(problem)); });
}

struct PropertyOptions {
  std::string where = "true";
  std::string corpus = "corpus/cases";
};

// Checks, as a rapidcheck property, that the kernel agrees with the oracle. A failure is shrunk,
// and saved to the corpus for `quantcheck replay`.
inline Check check_kernel(const qc_kernel& kernel, const PropertyOptions& options = {}) {
  const rc::Gen<Problem> taken = problems(Generator(kernel, options.where));
  std::optional<Problem> smallest;
  Check failure;
  const bool holds = rc::check(kernel.name, [&] {
    const Problem problem = *taken;
    const std::optional<Check> check = problem.run(kernel);
    if (!check) RC_DISCARD("refused");
    if (*check) return;
    smallest = problem;
    failure = *check;
    RC_FAIL(failure.message);
  });
  if (holds) return {};
  if (!smallest) return {"the kernel refuses too many problems, or throws"};
  return {failure.message + "; saved as " +
          smallest->save_finding(options.corpus, kernel, failure)};
}
#endif

}  // namespace quantcheck
