// These properties state what each SIMD kernel must do. A failure is shrunk and saved to the
// corpus.
#include "cmake/tests/testing.h"
#include "corpus/store.h"
#include "oracle/operators/layer/saturation.h"
#include "properties/tests/under_test.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

using testing::kBuiltinSimd;
using testing::UnderTest;

TEST_CASE("a fully connected layer is close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "fc");
  CHECK(rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("op == fully_connected"))); }));
}

TEST_CASE("a dense conv is close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "conv");
  CHECK(rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("groups == 1"))); }));
}

TEST_CASE("a grouped conv is close to the oracle") {
  // Only AVX2 has a kernel of its own for small groups.
  UnderTest kernel(kBuiltinSimd + (kBuiltinSimd == "builtin/avx2-" ? "groupwise" : "conv"));
  CHECK(
      rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("groups > 1 and not depthwise"))); }));
}

TEST_CASE("a depthwise conv is close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "depthwise");
  CHECK(rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("depthwise"))); }));
}

TEST_CASE("with sparsity preserved, a conv is within the symmetric tolerance") {
  UnderTest kernel(kBuiltinSimd + "conv");
  CHECK(rc::check([&] {
    const Case test = *kernel.cases("input_zero_point == 0", {.preserve_sparsity = true});
    RC_ASSERT(kernel.passes(test));
  }));
}

TEST_CASE("NCHW gives what NHWC gives") {
  UnderTest kernel(kBuiltinSimd + "conv");
  CHECK(rc::check([&] {
    const Case first = *kernel.cases("layout == NCHW");
    Case last = first;
    last.layout = Layout::nhwc;
    RC_ASSERT(kernel.expect(kernel.output(first) == kernel.output(last), first, "NHWC differs"));
  }));
}

TEST_CASE("an add and a sub are close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "add");
  CHECK(rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("op == add or op == sub"))); }));
}

TEST_CASE("an add gives the same if its inputs change places") {
  UnderTest kernel(kBuiltinSimd + "add");
  CHECK(rc::check([&] {
    const Case test = *kernel.cases("op == add");
    Case swapped = test;
    std::swap(swapped.inputs[0], swapped.inputs[1]);
    RC_ASSERT(kernel.expect(kernel.output(test) == kernel.output(swapped), test, "b + a differs"));
  }));
}

TEST_CASE("a pool is close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "pool");
  CHECK(rc::check(
      [&] { RC_ASSERT(kernel.passes(*kernel.cases("op == average_pool or op == max_pool"))); }));
}

TEST_CASE("a requantization is close to the oracle") {
  UnderTest kernel(kBuiltinSimd + "requantize");
  CHECK(rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("op == requantize"))); }));
}

#ifdef __x86_64__
TEST_CASE("where vpmaddubsw cannot overflow, the sums are exact") {
  UnderTest kernel("builtin/avx2-fc");
  CHECK(rc::check([&] {
    const Case test = *kernel.cases("output_type == s32");
    RC_ASSERT(!find_saturating_pair(test, Saturation::adjacent));
    RC_ASSERT(kernel.passes(test));
  }));
}

TEST_CASE("where vpmaddubsw overflows, the contract says so, and the sums are wrong") {
  UnderTest kernel("builtin/avx2-fc");
  UnderTest plain("builtin/scalar");
  int wrong = 0;
  CHECK(rc::check([&] {
    const Case test = *kernel.cases("output_type == s32", {.provoke_overflow = true});
    RC_ASSERT(find_saturating_pair(test, Saturation::adjacent).has_value());
    RC_ASSERT(plain.passes(test));
    wrong += kernel.output(test) != plain.output(test) ? 1 : 0;
  }));
  // Not every case is wrong, since the contract also covers neighbours that this kernel does not
  // pair.
  CHECK(wrong > 0);
}

TEST_CASE("a saturating pair that a repair has missed accuses no kernel that declares it") {
  UnderTest kernel("builtin/avx2-fc");
  Worker worker(Catalog().select({"builtin/avx2-fc"}).front(), std::nullopt);
  int excused = 0;
  CHECK(rc::check([&] {
    const Case test = *kernel.cases("output_type == s32", {.provoke_overflow = true});
    const Verdict verdict = check(worker, test, references_of(test), {.is_conformed = true});
    RC_ASSERT(!verdict.failure);
    excused += verdict.state == Verdict::State::outside_contract ? 1 : 0;
  }));
  CHECK(excused > 0);
}
#endif

TEST_CASE("a property that fails leaves a shrunk file that fails again") {
  const testing::Scratch folder;
  const std::string faulty = "planted/padding-value/zero-in-3d";
  {
    UnderTest kernel(faulty, folder / "corpus");
    CHECK_FALSE(
        rc::check([&] { RC_ASSERT(kernel.passes(*kernel.cases("op == conv and rank == 3"))); }));
  }
  const std::vector<std::filesystem::path> files = find_case_files(folder / "corpus");
  REQUIRE(files.size() == 1);
  const CaseFile saved = read_case(files.front());
  CHECK(saved.finding.value_or(FindingRecord{}).kernel == faulty);
  CHECK(value_count(saved.test) <= 20);
  CHECK_FALSE(UnderTest(faulty, folder / "again").passes(saved.test));
}

}  // namespace
}  // namespace quantcheck
