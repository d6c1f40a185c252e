#include "models/export/script.h"

namespace quantcheck {
namespace {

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

}  // namespace

std::string python_type(DType type) {
  if (is_float(type))
    return fmt::format("{}float{}", type == DType::bf16 ? "b" : "", bits_of(type));
  return fmt::format("{}int{}", lowest(type) == 0 ? "u" : "", 8 * size_of(type));
}

std::string python_comparison(const RightAnswer& answer) {
  const auto bound = [&](const Values& values) {
    return values == answer.expected ? "expected" : python_list(values);
  };
  return fmt::format(
      "expected = {}\nlow = {}\nhigh = {}\nresults.append(compare(y, {}, expected, low, high))\n",
      python_list(answer.expected), bound(answer.low), bound(answer.high), to_string(answer.shape));
}

Export finish_script(const CaseFile& file, const std::string& imports, const std::string& body,
                     Export script) {
  const bool has_infinity = body.find("INFINITY") != std::string::npos;
  script.bytes = heading_of(file, "#") + kLastCommentOfScript + imports + std::string(kCompare) +
                 (has_infinity ? "INFINITY = float(\"inf\")\n" : "") + body +
                 "raise SystemExit(0 if all(results) else 1)\n";
  if (file.finding && file.finding->kind == "out_of_bounds")
    script.notes.emplace_back(
        "an out-of-bounds access need not change a value; run the script under Valgrind");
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
    text += fmt::format("xs.append(np.array({}, np.{}))\n",
                        python_list(values_in_layout(test, input)), python_type(input.dtype));
  }
  return text;
}

}  // namespace quantcheck
