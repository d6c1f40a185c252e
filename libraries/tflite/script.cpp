// Writes a Python script that runs a case on TFLite.
#include "models/export/script.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "libraries/reproducers.h"
#include "models/model.h"
#include "oracle/formats/formats.h"

namespace quantcheck {

// The default resolver runs XNNPACK's delegate, and leaves the rest to the optimized kernels.
Accuracy tflite_accuracy(const std::string& back_end) {
  const auto declared = nlohmann::json::parse(
#include "tflite_accuracy.inc"
  );
  std::vector<std::string> clauses = declared.at(back_end == "xnnpack" ? "optimized" : back_end);
  if (back_end == "xnnpack") std::ranges::copy(declared.at(back_end), std::back_inserter(clauses));
  return {Rounding::fixed_any, fmt::to_string(fmt::join(clauses, ";"))};
}

Export export_tflite_script(const CaseFile& file) {
  Case test = file.test;
  const int64_t threads = std::exchange(test.threads, 1);
  require_part(test.weights.dtype != DType::s2, "a script for TFLite",
               "s2 weights: only LiteRT has them");
  const std::string kernel = file.finding ? file.finding->kernel : "";
  // The back ends differ in their quantizers. A finding on TFLite already has its back end's. Any
  // other case that is not static 8-bit runs on the reference kernels, and must have theirs.
  const bool needs_reference =
      !kernel.starts_with("tflite/") && test.has_weights() && !is_static_8_bit(test);
  const bool is_reference = needs_reference || kernel == "tflite/reference";
  const Export model = write_tflite(test, {.is_for_reference = is_reference});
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
  const RightAnswer answer = answer_of(
      test,
      tflite_accuracy(is_reference ? "reference" : (resolver == "AUTO" ? "xnnpack" : "optimized")));
  const std::string body = fmt::format(
      R"(# This is the model that `quantcheck export` writes as .tflite.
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
      hex_literal(model.bytes), threads, resolver, numpy_inputs(test), to_string(answer.shape));
  return finish_script(file, "import numpy as np\nfrom tensorflow import lite\n",
                       body + python_comparison(answer), {{}, model.notes});
}

}  // namespace quantcheck
