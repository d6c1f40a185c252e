#include "reports/json.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/layout.h"
#include "reports/bench.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

using Json = nlohmann::ordered_json;

Json slack_json(const Slack& slack) {
  Json json = Json::object();
  for (size_t i = 0; i < slack.size(); ++i) {
    if (slack[i] > 0) json[kBufferNames[i]] = slack[i];
  }
  return json;
}

Json contract_json(const Contract& contract) {
  return {{"rounding", name_of(contract.accuracy.rounding)},
          {"accuracy", or_null(contract.accuracy.text())},
          {"saturation", name_of(contract.saturation)},
          {"even_weights", contract.even_weights},
          {"narrow_weights", contract.narrow_weights},
          {"overread_bytes", contract.overread[kInput]},
          {"overread", slack_json(contract.overread)},
          {"underread", slack_json(contract.underread)},
          {"row_strides", contract.takes_row_strides},
          {"sets_float_modes", contract.sets_float_modes},
          {"one_operator_at_a_time", contract.has_one_operator_at_a_time},
          {"slow_calls", contract.has_slow_calls},
          {"formats", or_null(describe(contract.formats))},
          {"domain", or_null(contract.domain ? contract.domain->text() : "")}};
}

Json identity_json(const KernelInfo& kernel) {
  return {
      {"name", kernel.name}, {"version", or_null(kernel.version)}, {"isa", or_null(kernel.isa)}};
}

// Each fields() lists a struct's keys once, for both writing and reading.
template <class T, class Struct>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Struct>;

void fields(MaybeConst<Finding> auto& f, const auto& visit) {
  visit("file", f.file);
  visit("title", f.title);
  visit("kernels", f.kernels);
  visit("kind", f.kind);
  visit("cause", f.cause);
  visit("cases_until_found", f.cases_until_found);
  visit("property", f.property);
  visit("path", f.path);
  visit("origin", f.origin);
  visit("history", f.history);
  visit("case", f.case_text);
  visit("failure", f.failure);
  visit("site", f.site);
  visit("stack", f.stack);
  visit("allocated", f.allocated);
  visit("freed", f.freed);
  visit("found_case", f.found_case);
  visit("found_failure", f.found_failure);
  visit("output", f.output);
  visit("extreme", f.is_extreme);
  visit("wrong_outputs", f.wrong_outputs);
  visit("explanation", f.explanation);
  visit("sums", f.sums);
  visit("advice", f.advice);
  visit("errors", f.location);
  visit("passes_if", f.passes_if);
  visit("condition", f.condition);
  visit("condition_test", f.condition_test);
  visit("variants", f.variants);
  visit("reproducible", f.reproducible);
  visit("replay", f.replay);
  visit("map_rows", f.map.rows);
  visit("map_channels", f.map.channels);
  visit("map", f.map.cells);
  visit("map_case", f.map.case_text);
  visit("failed_at", f.failed_at);
}

void fields(MaybeConst<KnownFault> auto& k, const auto& visit) {
  visit("file", k.file);
  visit("title", k.title);
  visit("mended", k.is_fixed);
}

void fields(MaybeConst<FixedFinding> auto& f, const auto& visit) {
  visit("file", f.file);
  visit("title", f.title);
  visit("fixed_at", f.fixed_at);
}

void fields(MaybeConst<NodeResult> auto& n, const auto& visit) {
  visit("name", n.name);
  visit("operator", n.op);
  visit("status", n.status);
  visit("error_steps", n.error_steps);
  visit("quantized", n.is_quantized);
  visit("detail", n.detail);
  visit("file", n.file);
}

void fields(MaybeConst<KernelReport> auto& k, const auto& visit) {
  visit("name", k.name);
  visit("version", k.version);
  visit("isa", k.isa);
  visit("domain", k.domain);
  visit("reason", k.reason);
  visit("cases", k.cases);
  visit("refused", k.refused);
  visit("excluded", k.excluded);
  visit("steered", k.steered);
  visit("stepped_around", k.skipped);
  visit("not_looked_into", k.not_triaged);
  visit("outputs", k.outputs);
  visit("clamped", k.clamped);
  visit("seconds", k.seconds);
  visit("paths", k.paths);
  visit("covered", k.covered);
  visit("pairs", k.combinations.pairs);
  visit("triples", k.combinations.triples);
  visit("new_triples", k.combinations.share_of_new_triples);
  visit("properties", k.properties);
  visit("refusals", k.refusals);
  visit("exclusions", k.exclusions);
  visit("error_histogram", k.error_histogram);
  visit("whole_model", k.ran_whole_model);
  visit("nodes", k.nodes);
  visit("never_got", k.never_got);
  visit("notes", k.notes);
  visit("warnings", k.warnings);
  visit("known", k.known);
  visit("fixed", k.fixed);
  visit("findings", k.findings);
}

void fields(MaybeConst<Report> auto& r, const auto& visit) {
  visit("command", r.command);
  visit("errors", r.errors);
  visit("warnings", r.warnings);
  visit("ending", r.ending);
  visit("shard_count", r.shard_count);
  visit("shards", r.shards);
  visit("merged", r.is_merged);
  visit("started", r.origin.started);
  visit("command_line", r.origin.command_line);
  visit("version", r.origin.version);
}

template <class T>
concept ListOfStructs = requires(T list) { fields(list.front(), [](const char*, auto&) {}); };

struct Writer {
  Json& json;

  template <class T>
  void operator()(const char* key, const T& value) const {
    if constexpr (std::is_enum_v<T>) {
      json[key] = name_of(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      json[key] = or_null(value);
    } else if constexpr (ListOfStructs<T>) {
      json[key] = Json::array();
      for (const auto& item : value) fields(item, Writer{json[key].emplace_back()});
    } else {
      json[key] = value;
    }
  }
};

// A key that is missing keeps its default, so that an older report still opens.
struct Reader {
  const Json& json;

  template <class T>
  void operator()(const char* key, T& value) const {
    const auto field = json.find(key);
    if (field == json.end() || field->is_null()) return;
    try {
      if constexpr (std::is_enum_v<T>) {
        value = from_name<T>(field->get<std::string>()).value();
      } else if constexpr (ListOfStructs<T>) {
        for (const Json& item : *field) fields(value.emplace_back(), Reader{item});
      } else {
        field->get_to(value);
      }
    } catch (const Error&) {
      throw;  // The message already names a key further in.
    } catch (const std::exception&) {
      throw Error(fmt::format("{}: has a value that a report cannot have", key));
    }
  }
};

const Json& list_in(const Json& json, const char* key) {
  if (json.contains(key) && json[key].is_array()) return json[key];
  throw Error(fmt::format("has no list of {}, so it is not a report of quantcheck's", key));
}

Json kernel_json(const KernelReport& kernel) {
  Json json{{"name", kernel.name}, {"status", kernel.status_word()}};
  fields(kernel, Writer{json});
  if (kernel.status() != Status::skipped) json["reason"] = nullptr;
  json["clamped_share"] = kernel.clamped_share();
  json["excluded_share"] = kernel.excluded_share();
  for (const auto& [layer, run] : kernel.layers) Writer{json["layers"]}(layer.c_str(), run);
  return json;
}

Json timing_json(const Timing& timing) {
  const auto field = [&](int64_t wire_times::* member) {
    return timing.times ? Json(*timing.times.*member) : Json();
  };
  return {{"kernel", timing.kernel},
          {"path", timing.path},
          {"prepare_ns", field(&wire_times::prepare)},
          {"run_ns", field(&wire_times::run)},
          {"run_first_quartile_ns", field(&wire_times::run_first_quartile)},
          {"run_third_quartile_ns", field(&wire_times::run_third_quartile)},
          {"run_samples", field(&wire_times::run_samples)},
          {"reason", or_null(timing.untimed)}};
}

}  // namespace

std::string json_report(const Report& run) {
  Json json{{"command", run.command}, {"kernels", Json::array()}};
  fields(run, Writer{json});
  if (run.seed) json["seed"] = *run.seed;
  for (const KernelReport& kernel : run.kernels) json["kernels"].push_back(kernel_json(kernel));
  return json_text(json);
}

Report parse_report(std::string_view text, const std::string& file_name) try {
  const Json json = Json::parse(text);
  Report run;
  fields(run, Reader{json});
  if (json.contains("seed")) Reader{json}("seed", run.seed.emplace());
  for (const Json& entry : list_in(json, "kernels")) {
    KernelReport& kernel = run.kernels.emplace_back();
    list_in(entry, "findings");
    fields(kernel, Reader{entry});
    const Json layers = entry.value("layers", Json::object());
    for (const auto& layer : layers.items())
      Reader{layers}(layer.key().c_str(), kernel.layers[layer.key()]);
  }
  return run;
} catch (const Json::exception& error) {
  throw Error(fmt::format("{}: is not a JSON report: {}", file_name, error.what()));
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", file_name, error.what()));
}

bool is_report(std::string_view text) {
  const std::string_view start = text.substr(0, 300);
  for (const char* mark : {"<testsuites name=\"quantcheck\"", "<title>quantcheck report</title>"}) {
    if (start.find(mark) != std::string_view::npos) return true;
  }
  const Json json = Json::parse(text, nullptr, false);
  const auto has = [&](std::initializer_list<const char*> keys) {
    return std::ranges::all_of(keys, [&](const char* key) { return json.contains(key); });
  };
  const auto is_list_with = [&](const char* list, const char* key) {
    return json.size() == 1 && has({list}) && json[list].is_array() &&
           std::ranges::all_of(json[list], [&](const Json& item) { return item.contains(key); });
  };
  return has({"command", "kernels", "errors"}) || has({"model", "format", "layers", "skipped"}) ||
         has({"model", "format", "operators"}) || is_list_with("kernels", "contract") ||
         is_list_with("cases", "timings");
}

std::string kernels_json(std::span<const KernelInfo> kernels) {
  Json list = Json::array();
  for (const KernelInfo& kernel : kernels) {
    list.push_back(identity_json(kernel));
    list.back()["unavailable"] = or_null(kernel.unavailable);
    list.back()["contract"] = contract_json(kernel.contract);
  }
  return json_text({{"kernels", list}});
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
  return json_text({{"kernels", list}});
}

std::string bench_json(std::span<const BenchRow> rows) {
  Json list = Json::array();
  for (const BenchRow& row : rows) {
    Json timings = Json::array();
    for (const Timing& timing : row.timings) {
      timings.push_back(timing_json(timing));
      if (!timing.baseline) continue;
      const std::optional<double> speed_up = speed_up_of(timing);
      timings.back()["baseline"] = timing_json(*timing.baseline);
      timings.back()["speed_up"] = speed_up ? Json(*speed_up) : Json();
    }
    list.push_back({{"case", row.case_text},
                    {"origin", or_null(row.origin)},
                    {"multiply_adds", static_cast<int64_t>(row.multiply_adds)},
                    {"timings", timings}});
  }
  return json_text({{"cases", list}});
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
  Json result{
      {"shape", to_layout(test, reference.shape)},
      {"real", data_to_layout(test, reference.shape, real)},
      {"quantized", is_float(test.output.dtype) ? Json(quantized)
                                                : Json(Shape(quantized.begin(), quantized.end()))}};
  if (test.has_float_sums())
    result["bound"] = data_to_layout(test, reference.shape, reference.bounds);
  return json_text(result, -1);
}

}  // namespace quantcheck
