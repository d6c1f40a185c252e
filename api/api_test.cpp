// Through the public header alone, as a user's test would be.
#include <rapidcheck.h>
// rapidcheck comes first.
#include <quantcheck/quantcheck.h>

#include <algorithm>
#include <cmath>

#include "cmake/testing.h"

namespace quantcheck {
namespace {

const std::string kPlainFc =
    "op == fully_connected and rank == 0 and input_type == u8 and weight_type == s8 and "
    "output_type == u8 and bias == none and granularity == tensor and weight_zero_point == 0";

void run_fc(const qc_problem* p, bool saturates_pairs) {
  const auto* x = static_cast<const uint8_t*>(p->inputs[0]->data);
  const auto* w = static_cast<const int8_t*>(p->weights->data);
  const int64_t outputs = p->weights->shape[0];
  const int64_t depth = p->weights->shape[1];
  const int64_t rows = p->inputs[0]->rank == 1 ? 1 : p->inputs[0]->shape[0];
  const double multiplier =
      double{p->inputs[0]->scale[0]} * p->weights->scale[0] / p->output->scale[0];
  for (int64_t i = 0; i < rows * outputs; ++i) {
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; k += 2) {
      int32_t pair = 0;
      for (int64_t j = k; j < std::min(k + 2, depth); ++j) {
        pair += x[i / outputs * depth + j] * w[i % outputs * depth + j];
        sum -= p->inputs[0]->zero_point[0] * w[i % outputs * depth + j];
      }
      sum += saturates_pairs ? std::clamp(pair, INT16_MIN, INT16_MAX) : pair;
    }
    const double value =
        std::nearbyint(static_cast<double>(sum) * multiplier) + p->output->zero_point[0];
    static_cast<uint8_t*>(p->output->data)[i] =
        static_cast<uint8_t>(std::clamp<double>(value, p->output_min, p->output_max));
  }
}

bool fails_with_saturation(const Problem& problem) {
  run_fc(&*problem, true);
  return !problem.judge();
}

TEST_CASE("a kernel that saturates passes under that contract, as a rapidcheck property") {
  const rc::Gen<Problem> safe = problems(Generator(kPlainFc, QC_SATURATES_ADJACENT_PAIRS));
  CHECK(rc::check([&] { RC_ASSERT(!fails_with_saturation(*safe)); }));
}

qc_kernel saturating_kernel(qc_saturation declared) {
  return {.struct_size = sizeof(qc_kernel),
          .name = "mine/fc",
          .saturation = declared,
          .select = [](const qc_kernel*, const qc_problem* p) -> const char* {
            return p->op == QC_FULLY_CONNECTED && p->weights->shape[0] % 2 == 1 ? "odd" : nullptr;
          },
          .run = [](const qc_kernel*, const qc_problem* p, void*) -> int32_t {
            if (p->weights->shape[0] % 2 == 0) return QC_ERROR;
            run_fc(p, true);
            return QC_OK;
          }};
}

TEST_CASE("one call checks a kernel on what it takes, and saves a shrunk failure") {
  const testing::Scratch folder;
  const PropertyOptions options{kPlainFc, folder / "corpus"};
  CHECK(check_kernel(saturating_kernel(QC_SATURATES_ADJACENT_PAIRS), options));
  CHECK_FALSE(std::filesystem::exists(folder / "corpus"));

  const qc_kernel undeclared = saturating_kernel(QC_SATURATES_NEVER);
  const Check check = check_kernel(undeclared, options);
  REQUIRE_FALSE(check);
  const std::string file = std::filesystem::directory_iterator(folder / "corpus")->path();
  CHECK(check.message.ends_with("saved as " + file));
  const Problem small = Problem::load(file);
  CHECK(small->weights->shape[0] * small->weights->shape[1] == 2);
  CHECK_FALSE(small.run(undeclared).value_or(Check{}));
}

TEST_CASE("a kernel that refuses everything does not pass") {
  qc_kernel kernel = saturating_kernel(QC_SATURATES_NEVER);
  kernel.run = [](const qc_kernel*, const qc_problem*, void*) -> int32_t { return QC_UNSUPPORTED; };
  CHECK(testing::contains(check_kernel(kernel).message, "refuses"));
}

TEST_CASE("without the contract it fails, shrinks to one pair, and survives saving") {
  const Generator generator(kPlainFc);
  uint64_t seed = 0;
  while (seed < 500 && !fails_with_saturation(generator.draw(seed))) ++seed;
  REQUIRE(seed < 500);
  CHECK_FALSE(generator.smaller(generator.draw(seed)).empty());
  const testing::Scratch folder;
  generator.shrink(generator.draw(seed), fails_with_saturation).save(folder / "case.json");
  const Problem small = Problem::load(folder / "case.json");
  CHECK(small->weights->shape[0] * small->weights->shape[1] == 2);
  CHECK(fails_with_saturation(small));
  CHECK(testing::contains(Problem(small).judge().message, "1 of 1 outputs are wrong"));
  run_fc(&*small, false);
  CHECK(small.judge());
  CHECK(std::abs(small.dequantized()[0] - small.reference()[0]) <= small->output->scale[0] / 2);
}

TEST_CASE("tensors and results follow the problem's layout and strides") {
  const Generator copies(
      "op == concat and input_type == u8 and not scales_differ and not zero_points_differ and "
      "inputs == 1 and rank == 2 and not contiguous");
  const Problem concat = copies.draw(1);
  const qc_tensor& input = *concat->inputs[0];
  for (int64_t i = 0; i < input.shape[0] * input.shape[1]; ++i) {
    static_cast<uint8_t*>(concat->output->data)[i] = static_cast<const uint8_t*>(
        input.data)[i / input.shape[1] * input.strides[0] + i % input.shape[1] * input.strides[1]];
  }
  CHECK(concat.judge());

  const Problem conv = Generator(
                           "op == conv and layout == NCHW and rank == 1 and output_type == f32 and "
                           "batch > 0 and output_channels > 1 and out_w > 1")
                           .draw(1);
  CHECK(conv->output->shape[1] == conv->weights->shape[0]);
  CHECK_FALSE(conv.judge());
  std::ranges::copy(conv.reference(), static_cast<float*>(conv->output->data));
  CHECK(conv.judge());
}

TEST_CASE("check_quantized_results_close allows 0.53 of a fitted step") {
  const std::vector<double> reference{0, 255};
  CHECK(check_quantized_results_close(std::vector{0.52, 255.0}, reference));
  CHECK_FALSE(check_quantized_results_close(std::vector{0.54, 255.0}, reference));
  CHECK(check_quantized_results_close(std::vector{1.05, 255.0}, reference, true));
  CHECK(check_quantized_results_close(std::vector{0.9, 255.0}, reference, false, 1));
}

TEST_CASE("a bad condition says what is wrong") {
  CHECK(testing::contains(testing::error_of([] { Generator("opp == conv"); }), "opp"));
  CHECK(
      testing::contains(testing::error_of([] { Generator("groups == 0"); }), "no generated case"));
}

}  // namespace
}  // namespace quantcheck
