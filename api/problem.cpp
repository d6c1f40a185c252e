#include "api/problem.h"

#include <fmt/format.h>

#include "corpus/store.h"
#include "oracle/describe.h"
#include "oracle/layout.h"
#include "oracle/operator.h"
#include "oracle/tolerance.h"

namespace quantcheck {

Problem::Problem(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Problem::~Problem() = default;

Problem::Problem(const Problem& other) : impl_(std::make_unique<Impl>(other.impl_->test)) {
  impl_->copy_output_of(*other.impl_);
  impl_->kind_of_failure = other.impl_->kind_of_failure.load();
}

Problem& Problem::operator=(const Problem& other) {
  if (this != &other) impl_ = std::move(Problem(other).impl_);
  return *this;
}

Problem Problem::load(const std::string& case_file) {
  Case test = read_case(case_file).test;
  test.earlier_calls.clear();
  return Problem(std::make_unique<Impl>(std::move(test)));
}

void Problem::save(const std::string& case_file) const {
  write_file(case_file, format_case({impl_->test}));
}

std::string Problem::save_finding(const std::string& corpus, const qc_kernel& kernel,
                                  const Check& failure) const {
  return save_case(
      corpus,
      {.test = impl_->test,
       .finding = FindingRecord{kernel.name, std::string(name_of(impl_->kind_of_failure.load()))},
       .note = failure.message});
}

std::optional<Check> Problem::run(const qc_kernel& kernel) const {
  const Contract contract = contract_of(kernel);
  const std::vector<Reference> references =
      contract.domain ? references_of(impl_->test) : std::vector<Reference>{};
  if (find_domain_breach(contract, impl_->test, references)) return std::nullopt;
  ProblemView own(impl_->test, contract);
  if (kernel.select != nullptr && kernel.select(&kernel, &own.view) == nullptr) return std::nullopt;
  void* state = nullptr;
  int32_t status = kernel.prepare != nullptr ? kernel.prepare(&kernel, &own.view, &state) : QC_OK;
  if (status == QC_OK) {
    status = kernel.run(&kernel, &own.view, state);
    if (kernel.release != nullptr) kernel.release(&kernel, state);
  }
  if (status == QC_UNSUPPORTED) return std::nullopt;
  if (status != QC_OK) {
    impl_->kind_of_failure = Kind::error;
    return Check{fmt::format("{}: the kernel returns status {}", describe(), status)};
  }
  impl_->copy_output_of(own);
  return judge(static_cast<qc_rounding>(kernel.rounding), contract.accuracy.text());
}

const qc_problem& Problem::operator*() const { return impl_->view; }

std::string Problem::describe() const { return quantcheck::describe(impl_->test); }

std::vector<double> Problem::reference() const {
  const Reference reference = reference_of(impl_->test);
  Values real(reference.size());
  for (size_t i = 0; i < real.size(); ++i) real[i] = reference.real(i);
  return data_to_layout(impl_->test, reference.shape, std::move(real));
}

std::vector<double> Problem::dequantized() const {
  const Output& output = impl_->test.output;
  const Reference reference = reference_of(impl_->test);
  Values real = impl_->written();
  for (size_t i = 0; i < real.size(); ++i)
    real[i] = (real[i] - output.zero_point) * reference.step(i, output);
  return data_to_layout(impl_->test, reference.shape, std::move(real));
}

Check Problem::judge(qc_rounding rounding) const { return judge(rounding, ""); }

Check Problem::judge(qc_rounding rounding, const std::string& accuracy) const {
  const Case& test = impl_->test;
  const Reference reference = reference_of(test);
  impl_->kind_of_failure = impl_->has_written_gap() ? Kind::out_of_bounds : Kind::mismatch;
  if (impl_->kind_of_failure == Kind::out_of_bounds)
    return {describe() + ": the kernel writes between two rows of the output"};
  const Values got = impl_->written();
  const std::vector<size_t> wrong =
      quantcheck::judge(test, reference, got, {static_cast<Rounding>(rounding), accuracy}).wrong();
  if (wrong.empty()) return {};
  const size_t i = wrong.front();
  return {fmt::format(
      "{}: {} of {} outputs are wrong; {}: got {}, exact {:.10g}", describe(), wrong.size(),
      got.size(),
      to_string(to_layout(test, coordinates_of(static_cast<int64_t>(i), reference.shape))), got[i],
      reference.in_steps(i, test.output) + test.output.zero_point)};
}

Check check_quantized_results_close(std::span<const double> dequantized,
                                    std::span<const double> reference, bool symmetric,
                                    double atol_scale) {
  const Closeness result =
      check_quantized_results_close(dequantized, reference, CloseOptions{symmetric, atol_scale});
  if (result) return {};
  const size_t i = result.wrong.front();
  return {fmt::format(
      "{} of {} values are off by more than {:.6g}; [{}]: got {:.10g}, expected {:.10g}",
      result.wrong.size(), reference.size(), result.atol, i, dequantized[i], reference[i])};
}

}  // namespace quantcheck
