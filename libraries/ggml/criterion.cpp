// Measures how often ggml's own test of mul_mat would notice each planted bug in its formats.
//
// That test quantizes a uniform 16 x 256 matrix with ggml's quantizer, and multiplies it by 1 to 9
// uniform rows. It fails if the normalized mean squared error against the CPU back end is over
// 0.0005. Here builtin/encodings stands for that back end. Each product runs twice, with the input
// as floats and as ggml quantizes it, because a planted bug may need either.
#include <fmt/format.h>
#include <ggml.h>
#include <quantcheck/encodings.h>

#include "generators/random.h"
#include "oracle/formats/encoding.h"
#include "properties/harness/harness.h"
#include "worker/catalog.h"

// libggml-base exports this function, but gives Q8_K no from_float_ref.
extern "C" void quantize_row_q8_K_ref(const float*, void*, int64_t);

namespace quantcheck {
namespace {

constexpr int kRuns = 20;
constexpr int64_t kDepth = 256;

Tensor uniform_matrix(Random& random, int64_t rows) {
  Tensor matrix{
      .dtype = DType::f32, .shape = {rows, kDepth}, .data = std::vector(rows * kDepth, 0)};
  for (size_t i = 0; i < matrix.data.size(); ++i) matrix.set_value(i, random.uniform(-1, 1));
  return matrix;
}

Tensor quantized_by_ggml(const qc_encoding& encoding, const Tensor& matrix) {
  std::vector<float> values(matrix.data.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(matrix.value(i));
  std::vector<uint8_t> bytes(qc_row_bytes(&encoding, std::ssize(values)));
  const auto type = static_cast<ggml_type>(encoding.ggml_type);
  (type == GGML_TYPE_Q8_K ? quantize_row_q8_K_ref : ggml_get_type_traits(type)->from_float_ref)(
      values.data(), bytes.data(), std::ssize(values));
  return decode_matrix(*from_name<Encoding>(encoding.name), matrix.shape, bytes.data());
}

std::vector<Case> products_of_one_run(Random& random, const qc_encoding& encoding) {
  const qc_encoding& input = *qc_find_encoding(encoding.input);
  std::vector<Case> all;
  for (int64_t rows = 1; rows <= 9; ++rows) {
    Case test{.inputs = {uniform_matrix(random, rows)},
              .weights = quantized_by_ggml(encoding, uniform_matrix(random, 16)),
              .output = {DType::f32, std::nullopt}};
    all.push_back(test);
    all.back().quantizer =
        input.scale_dtype == QC_F16 ? Quantizer::block_symmetric_f16 : Quantizer::block_symmetric;
    test.input() = quantized_by_ggml(input, test.input());
    all.push_back(test);
  }
  return all;
}

Values outputs_of(Harness& harness, const Case& test) {
  const Verdict verdict = harness.run(Trial::of(harness.worker(), test).value()).verdict;
  return verdict.failure ? verdict.failure->got : verdict.got;
}

bool ggml_rejects(const Values& right, const Values& got) {
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < right.size(); ++i) {
    errors += (got.at(i) - right[i]) * (got.at(i) - right[i]);
    squares += right[i] * right[i];
  }
  return !(errors <= 5e-4 * squares);
}

// A planted bug has the name of its weights' encoding in its own, unless it lies in the input.
const qc_encoding* encoding_of(const std::string& bug) {
  if (bug.ends_with("q8_K-input-scale")) return qc_find_encoding("q3_K");
  if (bug.ends_with("q8_K-truncates")) return qc_find_encoding("q5_K");
  const size_t start = bug.find("llm-") + strlen("llm-");
  const qc_encoding* named =
      qc_find_encoding(bug.substr(start, bug.find('-', start) - start).c_str());
  return named != nullptr && named->bytes > 0 ? named : nullptr;
}

}  // namespace
}  // namespace quantcheck

int main() try {
  using namespace quantcheck;
  Catalog catalog;
  const Settings settings;
  const KernelInfo control = catalog.select({"builtin/encodings"}).front();
  Harness right(control, settings);
  for (const KernelInfo& kernel : catalog.select({"planted/*/llm-*"})) {
    const qc_encoding* encoding = encoding_of(kernel.name);
    if (encoding == nullptr) continue;
    Harness planted(kernel, settings);
    int noticed = 0;
    for (int run = 0; run < kRuns; ++run) {
      Random random(run);
      noticed += std::ranges::any_of(products_of_one_run(random, *encoding),
                                     [&](const Case& test) {
                                       return ggml_rejects(outputs_of(right, test),
                                                           outputs_of(planted, test));
                                     })
                     ? 1
                     : 0;
    }
    fmt::print("{:<56} {:>2} of {}\n", kernel.name, noticed, kRuns);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "ggml_criterion: %s\n", error.what());
  return 2;
}
