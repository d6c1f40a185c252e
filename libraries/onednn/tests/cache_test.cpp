// oneDNN keeps a cache of primitives, which must not carry anything from one case to the next.
#include "cmake/tests/testing.h"
#include "oracle/operator.h"
#include "properties/check/check.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

// oneDNN's cache takes the two layouts of one pixel for the same, but it picks other code for each.
Case one_pixel(Op op, Layout layout) {
  Case test;
  set_geometry(test, {.op = op,
                      .rank = 2,
                      .group_inputs = 32,
                      .group_outputs = 32,
                      .axes = {Axis{{.dilation = 2}}}});
  test.layout = layout;
  test.input().dtype = DType::u8;
  test.weights.dtype = DType::s8;
  test.input().zero_point = {1};
  test.input().data.assign(32, 2);
  test.weights.data.assign(size_t{32} * 32, 1);
  return test;
}

TEST_CASE("oneDNN's path and verdict for a case do not depend on what ran before") {
  std::vector<KernelInfo> kernels = Catalog().select({"*"});
  std::erase_if(kernels, [](const KernelInfo& kernel) {
    return !kernel.name.starts_with("onednn/") || !kernel.name.ends_with("-u8") ||
           !kernel.unavailable.empty();
  });
  if (kernels.empty()) testing::skip("oneDNN is missing");
  for (const KernelInfo& kernel : kernels) {
    for (const Op op : {Op::conv, Op::conv_transpose}) {
      INFO(kernel.name, " ", name_of(op));
      const Case last = one_pixel(op, Layout::nhwc);
      Case first = one_pixel(op, Layout::nchw);
      Worker worker(kernel, std::nullopt);
      const std::optional<std::string> path = worker.select(last);
      REQUIRE(path);
      const Failure failure = check(worker, first).failure.value_or(Failure{});
      CHECK_FALSE(testing::contains(failure.detail, "NHWC"));
      CHECK(check(worker, last).state == Verdict::State::passed);
      // These other questions are enough to make the adapter forget its answer.
      for (first.threads = 2; first.threads < 40; ++first.threads) worker.select(first);
      CHECK(worker.select(last) == path);
    }
  }
}

}  // namespace
}  // namespace quantcheck
