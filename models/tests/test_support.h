// Declares what the tests of this folder share.
#pragma once

#include <fmt/format.h>
#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "generators/cases.h"
#include "libraries/reproducers.h"
#include "models/model.h"
#include "oracle/describe.h"
#include "oracle/error.h"
#include "oracle/layout.h"
#include "oracle/operator.h"
#include "worker/connection.h"

namespace quantcheck::testing {

inline std::filesystem::path shared_path(const std::string& name) {
  const std::filesystem::path path = QUANTCHECK_SHARED_DIR "/" + name;
  if (!std::filesystem::exists(path)) skip("there is no " + path.string());
  return path;
}

inline std::filesystem::path test_file(const std::string& name) {
  return QUANTCHECK_SOURCE_DIR "/models/tests/data/" + name;
}

inline std::string framework_python(const std::string& name) {
  const std::filesystem::path prefix = QUANTCHECK_FRAMEWORKS "/" + name;
  if (!std::filesystem::exists(prefix / "installed")) skip("no " + name + "; run ./run frameworks");
  return shell_quote((prefix / "bin/python").string());
}

// Returns the convs, FCs and concats.
inline std::vector<const ModelNode*> first_four_of(const QuantizedModel& model) {
  std::vector<const ModelNode*> layers = model.layers();
  std::erase_if(layers, [](const ModelNode* op) { return op->is_further; });
  return layers;
}

inline Case only_layer(std::string_view bytes) {
  const QuantizedModel model = parse_model(bytes);
  for (const ModelNode& op : model.operators) REQUIRE_MESSAGE(op.skipped.empty(), op.skipped);
  REQUIRE(model.layers().size() == 1);
  return model.layers()[0]->layer->test;
}

// The outputs are channels last.
inline Values right_outputs(const Case& test) {
  const Reference reference = reference_of(test);
  Values values(reference.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = reference.quantized(i, test.output);
  return values;
}

// An exporter takes only the case.
inline Export export_plain_onnx(const Case& test) { return export_onnx(test); }

struct Exported {
  Case test;
  std::string bytes;
};

// Returns the contract of a kernel that takes every format.
inline Contract with_every_format() {
  using enum DType;
  Contract contract;
  contract.formats = {{u8, s8, s16, f32, f16, bf16},
                      {u8, s8, u4, s4, u2, s2},
                      {s32, s64, f32, f16, bf16},
                      {u8, s8, s16, s32, f32, f16, bf16},
                      {f32, f16, bf16},
                      {},
                      true,
                      true};
  for (size_t i = 0; i < names_of(Quantizer{}).size(); ++i)
    contract.formats.quantizers.push_back(static_cast<Quantizer>(i));
  return contract;
}

// Returns the formats of DynamicQuantizeLinear's layers, which are rare among random cases.
inline Contract with_onnx_dynamic_formats() {
  Contract contract;
  contract.formats = {.inputs = {DType::f32},
                      .biases = {DType::f32},
                      .outputs = {DType::f32},
                      .quantizers = {Quantizer::tensor_asymmetric}};
  return contract;
}

// Returns the first `count` small random cases that the exporter takes. None saturates int16. If
// the contract has other formats, none is static 8-bit.
template <class Exporter>
std::vector<Exported> exported_cases(size_t count, const Exporter& exporter,
                                     Contract contract = {}) {
  contract.saturation = Saturation::any;
  std::vector<Exported> cases;
  for (uint64_t index = 0; cases.size() < count; ++index) {
    REQUIRE(index < 200 * count);
    Random random(1, index);
    const bool is_plain = contract.formats.is_static_8_bit();
    const Case test =
        draw_case(random, {contract, static_cast<Op>(is_plain ? cases.size() % 4 : index % 3)});
    if (work_of(test) > 20'000 || (!is_plain && is_static_8_bit(test))) continue;
    if (!is_plain && find_breach(contract, test, references_of(test))) continue;
    const std::string refusal = error_of([&] { cases.push_back({test, exporter(test).bytes}); });
    if (!refusal.empty()) REQUIRE_MESSAGE(contains(refusal, " cannot express "), refusal);
  }
  return cases;
}

}  // namespace quantcheck::testing
