// Python scripts that run a case on a runtime, and compare it with the right answer.
#include <algorithm>
#include <utility>

#include "generators/edits.h"
#include "models/export/onnxruntime.h"
#include "oracle/formats.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

constexpr std::string_view kTorch = "PyTorch";

constexpr std::string_view kCompare = R"(

def compare(got, shape, expected, low, high):
    """`expected` is the exact result, rounded; `low` to `high` is what counts as right."""
    if list(got.shape) != shape:
        print(f"MISMATCH: the result has shape {list(got.shape)}, not {shape}")
        return False
    values = got.flatten().tolist()
    wrong = [i for i, value in enumerate(values) if not low[i] <= value <= high[i]]
    for i in wrong[:10]:
        print(f"output {i}: got {values[i]}, expected {expected[i]}")
    print(f"{'MISMATCH' if wrong else 'ok'}: {len(wrong)} of {len(values)} outputs are wrong")
    return not wrong


results = []
)";

std::string list(const Values& values) { return "[" + number_list(values, "    ") + "]"; }

std::string python_type(DType type) {
  if (is_float(type))
    return fmt::format("{}float{}", type == DType::bf16 ? "b" : "", bits_of(type));
  return fmt::format("{}int{}", lowest(type) == 0 ? "u" : "", 8 * size_of(type));
}

std::string comparison(const RightAnswer& answer) {
  const auto bound = [&](const Values& values) {
    return values == answer.expected ? "expected" : list(values);
  };
  return fmt::format(
      "expected = {}\nlow = {}\nhigh = {}\nresults.append(compare(y, {}, expected, low, high))\n",
      list(answer.expected), bound(answer.low), bound(answer.high), to_string(answer.shape));
}

Export finish(const CaseFile& file, const std::string& imports, const std::string& body,
              Export script) {
  script.bytes = heading_of(file, "#") + kLastCommentOfScript + imports + std::string(kCompare) +
                 body + "raise SystemExit(0 if all(results) else 1)\n";
  if (file.finding && file.finding->kind == "out_of_bounds")
    script.notes.emplace_back(
        "a stray access need not change a value; run the script under Valgrind");
  return script;
}

std::string hex_literal(std::string_view bytes) {
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += 46) {
    text += "    \"";
    for (const char byte : bytes.substr(start, 46))
      text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    text += "\"\n";
  }
  return text;
}

std::string numpy_inputs(const Case& test) {
  std::string text;
  for (const Tensor& input : test.inputs) {
    text += fmt::format("xs.append(np.array({}, np.{}))\n", list(values_in_layout(test, input)),
                        python_type(input.dtype));
  }
  return text;
}

// The same arithmetic in the types that PyTorch takes.
Case for_torch(Case test, Export& script) {
  require_static_8_bit(test, "a script for PyTorch");
  if (test.is_concat()) {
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
  return fmt::format("torch.tensor({}, dtype=torch.{}).reshape({})", list(data),
                     python_type(t.dtype), to_string(shape));
}

std::string torch_input(const Case& test, const Tensor& t) {
  std::string text = "x = " + torch_tensor(t, values_in_layout(test, t), to_layout(test, t.shape));
  if (test.is_conv() && test.layout == Layout::nhwc) text += ".movedim(-1, 1)";
  if (!t.strides.empty())
    text += fmt::format("\nx = torch.empty_strided(x.shape, {}, dtype=x.dtype).copy_(x)",
                        to_string(t.strides));
  return text + fmt::format("\nx = quantized(x, {}, {})\n", double{t.scale[0]}, t.zero_point[0]);
}

std::string torch_operator(const Case& test) {
  if (test.is_concat()) return "cat";
  if (!test.is_conv()) return "linear";
  return fmt::format("{}{}d", name_of(test.op), test.windows.size());
}

std::string torch_packing(const Case& test) {
  const Tensor w = channels_first_weights(test);
  std::string text = "w = " + torch_tensor(w, values_of(w.data), w.shape) + "\n";
  if (w.scale.size() == 1) {
    text += fmt::format("w = quantized(w, {}, {})\n", double{w.scale[0]}, w.zero_point[0]);
  } else {
    text += fmt::format(
        "scales = torch.tensor({}, dtype=torch.float64)\nzero_points = torch.tensor({})\n"
        "w = torch._make_per_channel_quantized_tensor(w, scales, zero_points, 0)\n",
        list({w.scale.begin(), w.scale.end()}), list(values_of(w.zero_point)));
  }
  text += test.bias
              ? fmt::format("bias = torch.tensor({}, dtype=torch.float32)\n", list(test.bias->data))
              : "bias = None\n";
  text += fmt::format("packed = ops.{}_prepack(w, bias", torch_operator(test));
  const auto add = [&](int64_t Window::* member) { text += ", " + list(per_axis(test, member)); };
  if (test.is_conv()) {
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
  std::string text = test.is_concat() ? "\nxs = []\n" : "\n";
  for (const Tensor& input : test.inputs)
    text += torch_input(test, input) + (test.is_concat() ? "xs.append(x)\n" : "");
  text += fmt::format("y = ops.{}{}({}, {}, {}).int_repr()\n", torch_operator(test),
                      fuses ? "_relu" : "",
                      test.is_concat() ? fmt::format("xs, {}", test.axis) : "x, packed",
                      double{*output.scale}, output.zero_point);
  if ((has_min && !fuses) || output.upper_clamp() < highest(output.dtype))
    text += fmt::format("y = y.clamp({}, {})\n", output.lower_clamp(), output.upper_clamp());
  if (test.is_conv() && test.layout == Layout::nhwc) text += "y = y.movedim(1, -1)\n";
  return text + comparison(answer_of(test));
}

// The engine and the instruction set on which the finding was seen.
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
  const Case test = for_torch(file.test, script);
  const auto [caps, engine] = torch_settings(file.finding.value_or(FindingRecord()));
  std::string body =
      engine + fmt::format("torch.set_num_threads({})\n", test.threads) +
      "ops = torch.ops.quantized\nquantized = torch._make_per_tensor_quantized_tensor\n";
  if (!test.is_concat()) body += "\n" + torch_packing(test);
  for (const Case& call : calls_of(test)) body += torch_call(call);
  return finish(file, caps + "import torch\n", body, script);
}

Export export_onnxruntime_script(const CaseFile& file) {
  const auto [test, model, optimizes, answer] = plan_onnxruntime_run(file.test);
  std::string body =
      fmt::format(R"(# What `quantcheck export` writes as .onnx.
model = bytes.fromhex(
{})
options = ort.SessionOptions()
options.log_severity_level = 3
options.intra_op_num_threads = {}
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{}_ALL
session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
xs = []
)",
                  hex_literal(model.bytes), file.test.threads, optimizes ? "ENABLE" : "DISABLE");
  body += numpy_inputs(test) +
          "feed = {i.name: x.reshape(i.shape) for i, x in zip(session.get_inputs(), xs)}\n"
          "y = session.run(None, feed)[0]\n";
  if (test.op == Op::fully_connected)
    body += fmt::format("y = y.reshape({})\n", to_string(answer.shape));
  return finish(file, "import numpy as np\nimport onnxruntime as ort\n", body + comparison(answer),
                {{}, model.notes});
}

Export export_tflite_script(const CaseFile& file) {
  Case test = file.test;
  const int64_t threads = std::exchange(test.threads, 1);
  require_part(test.weights.dtype != DType::s2, "a script for TFLite",
               "s2 weights: only LiteRT has them");
  const std::string kernel = file.finding ? file.finding->kernel : "";
  // Each kernel has a quantizer of its own, and a finding's is that of its case.
  const bool needs_reference = !kernel.starts_with("tflite/") && !is_static_8_bit(test);
  const bool is_reference = needs_reference || kernel == "tflite/reference";
  const Export model = is_reference ? export_tflite_for_reference(test) : export_tflite(test);
  test.layout = Layout::nhwc;
  if (needs_reference) {
    const QuantizedModel back = parse_model(model.bytes);
    require(!back.layers().empty(), "a script for TFLite cannot express this: {}",
            back.operators[0].skipped);
    const Quantizer own = back.layers()[0]->layer->test.quantizer;
    require_part(own == test.quantizer, "a script for TFLite",
                 "the quantizer {}: this layer gets {}", name_of(test.quantizer), name_of(own));
  }
  const std::string_view resolver = is_reference ? "BUILTIN_REF"
                                    : kernel == "tflite/optimized"
                                        ? "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
                                        : "AUTO";
  const RightAnswer answer = answer_of(test, Rounding::fixed_any);
  const std::string body = fmt::format(R"(# What `quantcheck export` writes as .tflite.
model = bytes.fromhex(
{})
interpreter = lite.Interpreter(
    model_content=model,
    num_threads={},
    experimental_op_resolver_type=lite.experimental.OpResolverType.{},
)
interpreter.allocate_tensors()
xs = []
{}for tensor, x in zip(interpreter.get_input_details(), xs):
    if x.size > 0:
        interpreter.set_tensor(tensor["index"], x.reshape(tensor["shape"]))
output = interpreter.tensor(interpreter.get_output_details()[0]["index"])
output().fill(0x5A)  # So that an output that is never written shows.
interpreter.invoke()
y = output().reshape({})
)",
                                       hex_literal(model.bytes), threads, resolver,
                                       numpy_inputs(test), to_string(answer.shape));
  return finish(file, "import numpy as np\nfrom tensorflow import lite\n",
                body + comparison(answer), {{}, model.notes});
}

}  // namespace quantcheck
