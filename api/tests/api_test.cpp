// These tests use only the public header, as a user's test would.
#include <rapidcheck.h>
// rapidcheck.h must be included before quantcheck.h.
#include <quantcheck/helpers.h>
#include <quantcheck/quantcheck.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cmake/tests/testing.h"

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

TEST_CASE("a further operator is drawn if the condition names it, and judged under an accuracy") {
  const Generator generator("op == requantize and output_type == s8");
  int inexact = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Problem problem = generator.draw(seed);
    const qc_tensor* x = problem->inputs[0];
    const qc_tensor* y = problem->output;
    const double multiplier = std::rint(256.0 * x->scale[0] / y->scale[0]) / 256;
    for (int64_t i = 0; i < qc_elements(y); ++i) {
      const double steps = std::rint((qc_code(x, i) - x->zero_point[0]) * multiplier);
      static_cast<int8_t*>(y->data)[i] =
          static_cast<int8_t>(std::clamp(steps + y->zero_point[0], -128.0, 127.0));
    }
    CHECK(problem.judge(QC_ROUND_UNSPECIFIED, "multiplier_fraction_bits = 8"));
    inexact += problem.judge() ? 0 : 1;
  }
  CHECK(inexact > 0);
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
      "inputs == 1 and rank == 2 and not contiguous and clamp == none");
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

// If the kernel has a context, it wrongly writes a whole stride for each row but the last.
int32_t run_strided_fc(const qc_kernel* self, const qc_problem* p, void*) {
  const bool fills_gaps = self->context != nullptr;
  const qc_tensor* x = p->inputs[0];
  const int64_t depth = qc_columns(x);
  for (int64_t row = 0; row < qc_rows(x); ++row) {
    float* y = static_cast<float*>(p->output->data) + row * qc_row_stride(p->output);
    if (fills_gaps && row + 1 < qc_rows(x)) std::fill_n(y, qc_row_stride(p->output), 0);
    for (int64_t c = 0; c < qc_columns(p->output); ++c) {
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum +=
            (static_cast<const uint8_t*>(x->data)[row * qc_row_stride(x) + k] - x->zero_point[0]) *
            (static_cast<const int8_t*>(p->weights->data)[c * depth + k] -
             qc_weight_zero_point(p, c));
      y[c] = static_cast<float>(sum) * qc_multiplier_f32(p, c);
    }
  }
  return QC_OK;
}

TEST_CASE("a kernel with a domain needs no select, and gets gaps between its rows if it asks") {
  qc_kernel kernel{.struct_size = sizeof kernel,
                   .name = "acme/fc",
                   .flags = QC_TAKES_ROW_STRIDES,
                   .run = run_strided_fc,
                   .domain =
                       "op == fully_connected and input_type == u8 and weight_type == s8 and "
                       "output_type == f32 and bias == none and max_input < 255"};
  const Generator generator(kernel);
  for (uint64_t seed = 0; seed < 100; ++seed) CHECK(generator.draw(seed).run(kernel).value());
  const Problem spaced = Generator(kernel, "rows > 1 and input_gap > 0 and output_gap > 0").draw(1);
  CHECK(qc_row_stride(spaced->inputs[0]) > qc_columns(spaced->inputs[0]));
  CHECK(spaced.run(kernel).value());
  CHECK_FALSE(Generator("op == conv").draw(1).run(kernel).has_value());
  kernel.context = &kernel;
  CHECK(testing::contains(spaced.run(kernel).value().message, "writes between two rows"));
}

TEST_CASE(
    "a generator with formats gives those alone, and the judge holds each output to its bound") {
  const Generator generator(qc_formats{.inputs = QC_BIT(QC_BF16),
                                       .weights = QC_BIT(QC_S4),
                                       .outputs = QC_BIT(QC_BF16),
                                       .blocks = 1,
                                       .offsets = 1},
                            "block > 0 and offsets and bias == none");
  int noticed = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Problem p = generator.draw(seed);
    const qc_tensor& w = *p->weights;
    const int64_t depth = w.shape[1];
    for (const bool has_offsets : {true, false}) {
      for (int64_t i = 0; i < qc_rows(p->output) * w.shape[0]; ++i) {
        double sum = 0;
        for (int64_t k = 0, c = i % w.shape[0]; k < depth; ++k) {
          const int64_t b = qc_qparam_index(&*p, c) + k / w.block;
          sum += qc_load(p->inputs[0], i / w.shape[0] * depth + k) *
                 (w.scale[b] * (qc_load(&w, c * depth + k) - w.zero_point[b]) +
                  (has_offsets ? w.offset[b] : 0));
        }
        qc_store_real(&*p, i, static_cast<float>(sum));
      }
      if (has_offsets) CHECK(p.judge());
      noticed += p.judge() ? 0 : 1;
    }
  }
  CHECK(noticed > 20);
  CHECK_THROWS(Generator("input_type == bf16"));
}

TEST_CASE("the helpers give a multiplier as Q31, and weights in another order") {
  const auto q31_of = [](float input, float weights) {
    const qc_tensor x{.qparam_count = 1, .scale = &input};
    const qc_tensor w{.shape = {1}, .qparam_count = 1, .scale = &weights};
    const qc_tensor* inputs = &x;
    const qc_tensor y{};
    const qc_problem problem{.inputs = &inputs, .weights = &w, .output = &y};
    const qc_q31 q31 = qc_multiplier_q31(&problem, 0);
    return std::pair(q31.mantissa, q31.shift);
  };
  CHECK(q31_of(0.5F, 0.75F) == std::pair(3 << 29, -1));
  // This product rounds up to 1.
  CHECK(q31_of(1 + 0x1p-20F, 1 - 0x1p-20F) == std::pair(1 << 30, 1));

  int32_t data[] = {0, 1, 2, 3, 4, 5};
  const qc_tensor tensor{QC_S32, 3, {2, 1, 3}, {3, 3, 1}, data};
  std::array<int32_t, 6> moved{};
  qc_permute(&tensor, std::array{1, 2, 0}.data(), moved.data());
  CHECK(moved == std::array{0, 3, 1, 4, 2, 5});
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
