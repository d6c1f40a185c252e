// Writes a Python script that runs a case on PyTorch.
#include "models/export/script.h"

#include "generators/edits/setters.h"
#include "libraries/reproducers.h"
#include "libraries/torch/operator_script.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

constexpr std::string_view kTorch = "PyTorch";

// Returns the same arithmetic in the types that PyTorch takes.
Case for_torch(Case test, Export& script) {
  require_static_8_bit(test, "a script for PyTorch");
  if (is_concat(test)) {
    for (const Tensor& input : test.inputs)
      require_part(input.dtype == test.output.dtype, kTorch,
                   "a concat of inputs and an output of different dtype");
    return test;
  }
  require_part(is_8_bit(test.output.dtype), kTorch, "output.dtype {}: it writes u8",
               name_of(test.output.dtype));
  const bool transposed = test.op == Op::conv_transpose;
  for (const Window& window : test.windows)
    require_part(window.pad_begin == window.pad_end, kTorch,
                 "pads_begin that differ from pads_end");
  require_part(!transposed || test.weights.scale.size() == 1, kTorch,
               "weights.scale per channel or group in a transposed conv");
  const Case given = test;
  for_each_input(test, [](Tensor& input) { set_dtype(input, DType::u8); });
  set_dtype(test.weights, DType::s8);
  set_output_dtype(test, DType::u8);
  if (test != given)
    script.notes.emplace_back("values and zero points are shifted by 128, to u8 x s8");
  if (test.has_bias(DType::s32)) {
    for (const Call& call : test.earlier_calls)
      require_part(call.input.scale == test.input().scale, kTorch,
                   "an s32 bias across input scales");
    set_bias_dtype(test, DType::f32);
    script.notes.emplace_back("the bias is now f32, and the expected values follow that");
  }
  if (test.input().shape.size() == 1)
    for_each_input(test, [](Tensor& t) { t.shape.insert(t.shape.begin(), 1); });
  return without_group_parameters(test);
}

std::string torch_tensor(const Tensor& t, const Values& data, const Shape& shape) {
  return fmt::format("torch.tensor({}, dtype=torch.{}).reshape({})", python_list(data),
                     python_type(t.dtype), to_string(shape));
}

std::string torch_input(const Case& test, const Tensor& t) {
  std::string text = "x = " + torch_tensor(t, values_in_layout(test, t), to_layout(test, t.shape));
  if (is_conv(test) && test.layout == Layout::nhwc) text += ".movedim(-1, 1)";
  if (!t.strides.empty())
    text += fmt::format("\nx = torch.empty_strided(x.shape, {}, dtype=x.dtype).copy_(x)",
                        to_string(t.strides));
  return text + fmt::format("\nx = quantized(x, {}, {})\n", double{t.scale[0]}, t.zero_point[0]);
}

std::string torch_operator(const Case& test) {
  if (is_concat(test)) return "cat";
  if (!is_conv(test)) return "linear";
  return fmt::format("{}{}d", name_of(test.op), test.windows.size());
}

std::string torch_packing(const Case& test) {
  const Tensor w = channels_first_weights(test);
  std::string text = "w = " + torch_tensor(w, {w.data.begin(), w.data.end()}, w.shape) + "\n";
  if (w.scale.size() == 1) {
    text += fmt::format("w = quantized(w, {}, {})\n", double{w.scale[0]}, w.zero_point[0]);
  } else {
    text += fmt::format(
        "scales = torch.tensor({}, dtype=torch.float64)\nzero_points = torch.tensor({})\n"
        "w = torch._make_per_channel_quantized_tensor(w, scales, zero_points, 0)\n",
        python_list(w.scale), python_list(w.zero_point));
  }
  text += test.bias ? fmt::format("bias = torch.tensor({}, dtype=torch.float32)\n",
                                  python_list(test.bias->data))
                    : "bias = None\n";
  text += fmt::format("packed = ops.{}_prepack(w, bias", torch_operator(test));
  const auto add = [&](int64_t Window::* member) {
    text += ", " + python_list(axis_values(test, member));
  };
  if (is_conv(test)) {
    add(&Window::stride);
    add(&Window::pad_begin);
    if (test.op == Op::conv_transpose) add(&Window::output_padding);
    add(&Window::dilation);
    text += fmt::format(", {}", test.groups);
  }
  return text + ")\n";
}

std::string torch_call(const Case& test) {
  const Output& output = test.output;
  const bool has_min = output.lower_clamp() > lowest(output.dtype);
  const bool fuses = output.min == output.zero_point && test.op != Op::conv_transpose;
  std::string text = is_concat(test) ? "\nxs = []\n" : "\n";
  for (const Tensor& input : test.inputs)
    text += torch_input(test, input) + (is_concat(test) ? "xs.append(x)\n" : "");
  text += fmt::format("y = ops.{}{}({}, {}, {}).int_repr()\n", torch_operator(test),
                      fuses ? "_relu" : "",
                      is_concat(test) ? fmt::format("xs, {}", test.axis) : "x, packed",
                      double{*output.scale}, output.zero_point);
  if ((has_min && !fuses) || output.upper_clamp() < highest(output.dtype))
    text += fmt::format("y = y.clamp({}, {})\n", output.lower_clamp(), output.upper_clamp());
  if (is_conv(test) && test.layout == Layout::nhwc) text += "y = y.movedim(1, -1)\n";
  return text + python_comparison(answer_of(test));
}

// Returns the statements that choose the finding's instruction set, and those that choose its
// engine.
std::pair<std::string, std::string> torch_settings(const FindingRecord& finding) {
  std::string engine;
  for (const char* name : {"qnnpack", "onednn", "fbgemm"}) {
    if (finding.kernel.find(name) != std::string::npos)
      engine = fmt::format("torch.backends.quantized.engine = \"{}\"\n", name);
  }
  std::string caps;
  const auto cap = [&](std::string_view name, std::string_view value) {
    caps += fmt::format("os.environ[\"{}\"] = \"{}\"\n", name, value);
  };
  if (finding.isa == "sse2") cap("ATEN_CPU_CAPABILITY", "default");
  if (finding.isa == "avx2" || finding.isa == "avx512") {
    const bool is_avx2 = finding.isa == "avx2";
    cap("ATEN_CPU_CAPABILITY", finding.isa);
    cap("ONEDNN_MAX_CPU_ISA", is_avx2 ? "AVX2" : "AVX512_CORE");
    cap("FBGEMM_ENABLE_INSTRUCTIONS", is_avx2 ? "AVX2" : "AVX512");
  }
  return {caps.empty() ? "" : "import os\n\n" + caps + "\n", engine};
}

}  // namespace

Export export_torch_script(const CaseFile& file) {
  Export script;
  const auto [caps, engine] = torch_settings(file.finding.value_or(FindingRecord()));
  std::string body =
      engine + fmt::format("torch.set_num_threads({})\n", file.test.threads) +
      "ops = torch.ops.quantized\nquantized = torch._make_per_tensor_quantized_tensor\n";
  if (file.test.has_weights() || is_concat(file.test)) {
    const Case test = for_torch(file.test, script);
    if (!is_concat(test)) body += "\n" + torch_packing(test);
    for (const Case& call : calls_of(test)) body += torch_call(call);
  } else {
    body += torch_operator_statements(file.test, engine.find("qnnpack") != std::string::npos);
  }
  return finish_script(file, caps + "import torch\n", body, script);
}

}  // namespace quantcheck
