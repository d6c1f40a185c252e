// Shows each known bug of ONNX Runtime with that library alone. The models come from the library's
// own model editor, so this shares no code with the adapter or with quantcheck's ONNX writer.
//
// Each function says whether the library's answer is right. With `cured`, it makes one change that
// must give the right answer, so that a misuse of the library cannot pass for a bug. The exit
// status is 0 if the bug shows, 77 if it does not show on this machine, and otherwise 1.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <map>
#include <set>

#include "confirm_chain.h"

namespace {

using confirm::Chain;
using confirm::scalar;
using confirm::Shape;
using confirm::tensor;

bool amx_last_row(bool cured) {
  return Chain()
      .node("MatMulInteger", tensor<int8_t>({1, cured ? 16 : 17}, {2}), scalar(uint8_t{3}))
      .gives<int32_t>({4}, tensor<uint8_t>({32, 1}, {5}));
}

bool conv_integer_s8u8_saturates(bool cured) {
  const int8_t x = cured ? 75 : 76;
  return Chain()
      .node("ConvInteger", tensor<uint8_t>({1, 2, 1}, {217}))
      .gives<int32_t>({2 * x * 217}, tensor<int8_t>({1, 2, 1}, {x}));
}

bool nbits_block_512(bool cured) {
  const int64_t block = cured ? 256 : 512;
  Chain model;
  model.with("K", 1).with("N", 1).with("bits", 8).with("block_size", block);
  model.contrib_node("MatMulNBits", tensor<uint8_t>({1, 1, block}, {129}),
                     tensor<float>({1, 1}, {1}));
  return model.gives<float>({1}, tensor<float>({1, 1}, {1}));
}

bool same_padding_crops(bool cured) {
  Chain model;
  model.with_list("strides", {4}).with_text("auto_pad", cured ? "VALID" : "SAME_UPPER");
  model.node("ConvInteger", tensor<uint8_t>({1, 1, 1}, {2}));
  return model.gives<int32_t>({2}, tensor<uint8_t>({1, 1, 4}, {1, 0}));
}

// The window holds one pixel and one pad. The cure moves the pad to the other side of the pixel.
bool average_pool_19_wrong_pad(bool cured) {
  Chain model;
  model.with_list("kernel_shape", {2, 1}).with("count_include_pad", 1);
  model.with_list("pads", cured ? Shape{1, 0, 0, 0} : Shape{0, 0, 1, 0}).node("AveragePool");
  return model.gives<float>({1}, tensor<float>({1, 1, 1, 1}, {2}));
}

// The pool has no padding, so it must not matter whether padding counts.
bool average_pool_counts_overhang(bool cured) {
  Chain model;
  model.with_list("kernel_shape", {2}).with_list("strides", {2}).with("ceil_mode", 1);
  model.with("count_include_pad", cured ? 0 : 1);
  model.contrib_node("QLinearAveragePool", scalar(1.0F), scalar(uint8_t{0}), scalar(1.0F),
                     scalar(uint8_t{0}));
  return model.gives<uint8_t>({8}, tensor<uint8_t>({1, 1, 3}, {8}));
}

bool average_pool_overflows_int32(bool cured) {
  Chain model;
  model.with_list("kernel_shape", {2});
  model.contrib_node("QLinearAveragePool", scalar(1.0F), scalar(uint8_t{0}),
                     scalar(cured ? 0x1p-30F : 0x1p-31F), scalar(uint8_t{0}));
  return model.gives<uint8_t>({255}, tensor<uint8_t>({1, 1, 3}, {1}));
}

bool clip_dropped_at_tiny_scale(bool cured) {
  const float scale = 0x1p-30F;
  Chain model;
  model.node("Mul", scalar(2.0F)).node("Clip", scalar(128 * scale), scalar(255 * scale));
  model.quantize(scale).optimize(!cured);
  return model.gives<uint8_t>({128}, tensor<float>({1}, {0}));
}

bool dilated_average_pool_fails_to_load(bool cured) {
  Chain model;
  model.dequantize().with_list("kernel_shape", {2}).with_list("dilations", {2});
  model.node("AveragePool").quantize().optimize(!cured);
  return model.gives_without<uint8_t>("Unrecognized attribute: dilations", {3},
                                      tensor<uint8_t>({1, 1, 3}, {2, 9, 4}));
}

bool elementwise_overflows_int32(bool cured) {
  Chain model;
  model.contrib_node("QLinearMul", scalar(1.0F), scalar(uint8_t{0}), tensor<uint8_t>({1}, {1}),
                     scalar(1.0F), scalar(uint8_t{0}), scalar(cured ? 0x1p-30F : 0x1p-31F),
                     scalar(uint8_t{0}));
  return model.gives<uint8_t>({255}, tensor<uint8_t>({1}, {1}));
}

// Runs `body` in a child process, and says whether it lived. It may die of these signals only.
bool survives(const std::set<int>& signals, const auto& body) {
  std::fflush(stdout);
  if (fork() == 0) {
    body();
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status == 0) return true;
  if (!WIFSIGNALED(status) || !signals.contains(WTERMSIG(status)))
    throw std::runtime_error("the child failed in another way");
  std::printf("died of signal %d\n", WTERMSIG(status));
  return false;
}

// The library gives an empty tensor a null pointer, so the read crashes.
bool elementwise_reads_empty_input(bool cured) {
  return survives({SIGSEGV}, [&] {
    Chain model;
    model.contrib_node("QLinearMul", scalar(1.0F), scalar(uint8_t{0}), tensor<uint8_t>({0, 1}, {}),
                       scalar(1.0F), scalar(uint8_t{0}), scalar(1.0F), scalar(uint8_t{0}));
    model.threads(cured ? 1 : 2).gives<uint8_t>({}, tensor<uint8_t>({0, 1}, {}));
  });
}

// The multiplier is 256, which the library refuses. The crash is a race, so the model runs many
// times. SIGALRM ends a hang.
bool global_pool_throws_in_threads(bool cured) {
  return survives({SIGSEGV, SIGFPE, SIGBUS, SIGALRM}, [&] {
    for (int run = 0; run < 300; ++run) {
      alarm(30);
      Chain model;
      model.contrib_node("QLinearGlobalAveragePool", scalar(1.0F), scalar(uint8_t{0}),
                         scalar(0x1p-18F), scalar(uint8_t{0}));
      model.threads(cured ? 1 : 4);
      model.gives_without<uint8_t>("out of computation range", {0},
                                   tensor<uint8_t>({1, 256, 32, 32}, {0}));
    }
  });
}

// The exact results are 0, 0.25, 0.75 and 1.
bool linear_resize_truncates(bool cured) {
  Chain model;
  model.dequantize().with_text("mode", "linear");
  model.node("Resize", tensor<float>({4}, {0, 0, 1}), tensor<float>({2}, {1, 2}));
  model.quantize().optimize(!cured);
  return model.gives<uint8_t>({0, 0, 1, 1}, tensor<uint8_t>({1, 2}, {0, 1}));
}

bool matmul_empty_broadcast(bool cured) {
  Chain model;
  model.node("MatMul", tensor<float>({1, 2, 1, 1}, {2}));
  return model.gives_without<float>("cannot broadcast", {6},
                                    tensor<float>({cured ? 3 : 0, 2, 1, 1}, {3}));
}

// Runs a softmax on one row, whose first value is so large that it has a probability of 1.
template <class T>
bool softmax_gives(T expected, int64_t length, float scale, T zero_point) {
  Chain model;
  model.with("opset", 13).with("axis", 0);
  model.contrib_node("QLinearSoftmax", scalar(1.0F), scalar(T{0}), scalar(scale),
                     scalar(zero_point));
  return model.gives<T>({expected, zero_point}, tensor<T>({length}, {100, 0}));
}

// The cure is the next smaller scale, whose reciprocal is not below 255.
bool softmax_floors_its_scale(bool cured) {
  const float scale = 1.0F / 255;
  return softmax_gives<uint8_t>(255, 4, cured ? std::nextafter(scale, 0.0F) : scale, 0);
}

bool softmax_int8_wraps(bool cured) {
  return cured ? softmax_gives<uint8_t>(255, 4, 0x1p-8F, 0)
               : softmax_gives<int8_t>(127, 4, 0x1p-8F, -128);
}

bool softmax_short_row_overflows(bool cured) {
  return softmax_gives<uint8_t>(255, cured ? 2 : 1, 0x1p-8F, 0);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, bool (*)(bool)> bugs{
      {"amx-last-row", amx_last_row},
      {"average-pool-19-wrong-pad", average_pool_19_wrong_pad},
      {"average-pool-counts-overhang", average_pool_counts_overhang},
      {"average-pool-overflows-int32", average_pool_overflows_int32},
      {"clip-dropped-at-tiny-scale", clip_dropped_at_tiny_scale},
      {"conv-integer-s8u8-saturates", conv_integer_s8u8_saturates},
      {"dilated-average-pool-fails-to-load", dilated_average_pool_fails_to_load},
      {"elementwise-overflows-int32", elementwise_overflows_int32},
      {"elementwise-reads-empty-input", elementwise_reads_empty_input},
      {"global-pool-throws-in-threads", global_pool_throws_in_threads},
      {"linear-resize-truncates", linear_resize_truncates},
      {"matmul-empty-broadcast", matmul_empty_broadcast},
      {"nbits-block-512", nbits_block_512},
      {"same-padding-crops", same_padding_crops},
      {"softmax-floors-its-scale", softmax_floors_its_scale},
      {"softmax-int8-wraps", softmax_int8_wraps},
      {"softmax-short-row-overflows", softmax_short_row_overflows}};
  if (argc != 2 || !bugs.contains(argv[1])) throw std::runtime_error("name one known finding");
  mallopt(M_PERTURB, 0x6B);  // Fresh memory is often zero, which would hide a read of it.
  const auto is_right = bugs.at(argv[1]);
  if (!is_right(false)) return is_right(true) ? 0 : 1;
  std::puts("the bug does not show on this machine");
  return 77;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
