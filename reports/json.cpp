#include <nlohmann/json.hpp>

#include "oracle/describe.h"
#include "oracle/layout.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json contract_json(const Contract& contract) {
  return {{"rounding", name_of(contract.rounding)},
          {"saturation", name_of(contract.saturation)},
          {"even_weights", contract.even_weights},
          {"narrow_weights", contract.narrow_weights},
          {"overread_bytes", contract.overread_bytes}};
}

Json identity_json(const KernelInfo& kernel) {
  return {
      {"name", kernel.name}, {"version", or_null(kernel.version)}, {"isa", or_null(kernel.isa)}};
}

Json finding_json(const Finding& finding, const KernelInfo& kernel, const Style& style) {
  const Diagnosis& diagnosis = finding.diagnosis;
  return {{"file", finding.file.string()},
          {"kind", name_of(finding.failure.kind)},
          {"cause", diagnosis.cause ? Json(name_of(*diagnosis.cause)) : Json()},
          {"cases_until_found", finding.cases_until_found},
          {"property", name_of(finding.failure.property)},
          {"path", or_null(finding.path)},
          {"case", describe(finding.test)},
          {"failure", finding.failure.detail},
          {"explanation", or_null(diagnosis.explanation)},
          {"errors", or_null(finding.location)},
          {"passes_if", diagnosis.vanishes_with},
          {"condition", or_null(finding.condition)},
          {"reproducible", finding.reproducible},
          {"replay", replay_command(finding, kernel, style)}};
}

Json outcome_json(const KernelOutcome& outcome, const Style& style) {
  Json json = identity_json(outcome.kernel);
  json["status"] = name_of(outcome.status());
  json["reason"] = outcome.status() == Status::skipped ? or_null(outcome.skipped) : Json();
  json["cases"] = outcome.cases;
  json["refused"] = outcome.refused;
  json["excluded"] = outcome.excluded;
  json["clamped_share"] = outcome.clamped_share();
  json["paths"] = outcome.paths;
  for (const auto& [name, count] : outcome.coverage.counts())
    json["covered"][std::string(name)] = count;
  for (size_t i = 0; i < kPropertyCount; ++i) {
    json["properties"][std::string(name_of(static_cast<Property>(i)))] = outcome.exercised[i];
  }
  json["notes"] = outcome.notes;
  json["warnings"] = outcome.warnings;
  json["findings"] = Json::array();
  for (const Finding& finding : outcome.findings)
    json["findings"].push_back(finding_json(finding, outcome.kernel, style));
  return json;
}

}  // namespace

std::string json_report(const RunReport& report, const Style& style) {
  Json json{{"kernels", Json::array()}, {"errors", report.errors}};
  if (report.seed) json["seed"] = *report.seed;
  for (const KernelOutcome& outcome : report.kernels)
    json["kernels"].push_back(outcome_json(outcome, style));
  return text_of(json);
}

std::string kernels_json(std::span<const KernelInfo> kernels) {
  Json list = Json::array();
  for (const KernelInfo& kernel : kernels) {
    list.push_back(identity_json(kernel));
    list.back()["unavailable"] = or_null(kernel.unavailable);
    list.back()["contract"] = contract_json(kernel.contract);
  }
  return text_of({{"kernels", list}});
}

std::string probe_json(std::span<const std::pair<KernelInfo, ProbeResult>> results) {
  Json list = Json::array();
  for (const auto& [kernel, result] : results) {
    list.push_back(identity_json(kernel));
    list.back()["cases"] = result.cases;
    list.back()["unexplained"] = result.unexplained;
    list.back()["largest_error"] = result.largest_error;
    list.back()["contract"] = contract_json(result.contract);
  }
  return text_of({{"kernels", list}});
}

std::string oracle_json(const Case& test) {
  const Reference reference = reference_of(test);
  Values real(reference.size());
  Values quantized(reference.size());
  for (size_t i = 0; i < reference.size(); ++i) {
    real[i] = reference.real(i);
    quantized[i] = reference.quantized(i, test.output);
  }
  quantized = data_to_layout(test, reference.shape, quantized);
  const bool is_float = test.output.dtype == DType::f32;
  return text_of(
      {{"shape", to_layout(test, reference.shape)},
       {"real", data_to_layout(test, reference.shape, real)},
       {"quantized", is_float ? Json(quantized) : Json(Shape(quantized.begin(), quantized.end()))}},
      -1);
}

}  // namespace quantcheck
