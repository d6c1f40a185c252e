// Checks the models that go wrong only on AVX2 without VNNI, which qemu provides.
#include "model_check/tests/test_models.h"

namespace quantcheck {
namespace {

using namespace testing;

struct OldCpu : WholeModels {
  OldCpu() {
    need("qemu-x86_64");
    if (shell("test $(uname -m) = x86_64") != 0) skip("the runtimes here are not built for x86");
  }

  const std::string haswell = " --runner 'qemu-x86_64 -cpu Haswell,check=off'";
};

TEST_CASE_FIXTURE(OldCpu, "a pair that can saturate fails its node on every seed") {
  for (int seed = 1; seed <= 3; ++seed) {
    const KernelReport kernel = check(
        1, fmt::format("{}{}{} --seed {}", data("matmul-pair.onnx"), whole_onnx, haswell, seed));
    CHECK(wrong_nodes(kernel) == Lines{"matmul"});
    CHECK(kernel.findings.at(0).cause == "int16-pair-saturation");
  }
}

// Two more convs would saturate if they were fused. Each reads a tensor that another node reads
// too, and the optimizer leaves such an s8 conv in float32, where it is right.
TEST_CASE_FIXTURE(OldCpu, "each wrong node of a network is named, and none that runs rightly") {
  const KernelReport kernel = check(1, with_input("resnet-saturates") + haswell, own_python);
  CHECK(wrong_nodes(kernel) ==
        Lines{"/0/0.0/Conv", "/2/body/body.1/body.1.0/Conv", "/4/skip/skip.0/AveragePool"});
  CHECK(kernel.count_nodes(NodeStatus::unchecked) == 0);
  CHECK(std::lround(kernel.nodes.at(1).error_steps) == 68);
  CHECK(kernel.findings.size() == 2);
}

}  // namespace
}  // namespace quantcheck
