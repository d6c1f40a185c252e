// Tests which cases PyTorch's adapter takes, and which paths it names.
#include "cmake/tests/testing.h"
#include "oracle/operator.h"
#include "properties/check/check.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Worker qnnpack() {
  const KernelInfo kernel = Catalog().select({"torch/qnnpack"}).front();
  if (!kernel.unavailable.empty()) testing::skip(kernel.unavailable);
  return {kernel, std::nullopt};
}

Case layer_of(Op op, int rank, const Axis& first_axis) {
  Case test;
  set_geometry(test, {.op = op, .rank = rank, .axes = {first_axis}});
  test.input().dtype = DType::u8;
  test.weights.dtype = DType::s8;
  test.input().data.assign(element_count(test.input().shape), 1);
  test.weights.data.assign(element_count(test.weights.shape), 1);
  return test;
}

TEST_CASE("PyTorch's convs of every rank share two paths") {
  Worker worker = qnnpack();
  for (const int rank : {1, 2, 3}) {
    CHECK(worker.select(layer_of(Op::conv, rank, {{.stride = 2}, 4, 1})) == "pointwise");
    CHECK(worker.select(layer_of(Op::conv, rank, {{.pad_begin = 1, .pad_end = 1}})) == "conv");
    CHECK(worker.select(layer_of(Op::conv, rank, {{}, 4, 3})) == "conv");
  }
}

TEST_CASE("PyTorch's limit on the length of a transposed conv is no finding") {
  Worker worker = qnnpack();
  const auto outcome_at = [&](int64_t length) {
    return check(worker, layer_of(Op::conv_transpose, 1, {{}, length, 1})).state;
  };
  CHECK(outcome_at(999'999) == Verdict::State::passed);
  CHECK(outcome_at(1'000'000) == Verdict::State::declined);
}

}  // namespace
}  // namespace quantcheck
