// import and audit.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "corpus/json_field.h"
#include "corpus/store.h"
#include "models/audit.h"
#include "models/inputs.h"
#include "models/reading.h"
#include "oracle/describe.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

using Fields = std::vector<std::pair<std::string_view, std::string>>;

std::string json_list(const std::vector<std::string>& items, std::string_view gap = " ") {
  std::string text;
  for (const std::string& item : items)
    text += fmt::format("{}{}{}", text.empty() ? "" : ",", gap, item);
  return "[" + text + "]";
}

std::string json_object(const Fields& fields) {
  std::string text;
  for (const auto& [key, value] : fields)
    text += fmt::format("{}\"{}\": {}", text.empty() ? "" : ", ", key, value);
  return "{" + text + "}";
}

void write_report(const Arguments& arguments, const QuantizedModel& model, Fields fields) {
  if (arguments.json.empty()) return;
  fields.insert(fields.begin(),
                {{"model", json_string(arguments.model.string())},
                 {"format", json_string(model.format)},
                 {"sizes", model.sizes_note.empty() ? "null" : json_string(model.sizes_note)}});
  write_file(arguments.json, json_object(fields) + "\n");
}

std::string skipped_lines(const QuantizedModel& model) {
  std::string text;
  for (const ModelNode& op : model.operators) {
    if (!op.skipped.empty())
      text += fmt::format("skipped {} ({}): {}\n", op.name, op.type, op.skipped);
  }
  return text;
}

QuantizedModel read_sized_model(const Arguments& arguments) {
  QuantizedModel model = read_model(arguments.model, parse_shapes(arguments.shapes));
  if (!model.sizes_note.empty()) fmt::print(stderr, "note: {}\n", model.sizes_note);
  return model;
}

QuantizedModel read_layers(const Arguments& arguments) {
  QuantizedModel model = read_sized_model(arguments);
  if (!model.layers().empty()) return model;
  fmt::print(stderr, "{}", skipped_lines(model));
  throw Error(fmt::format("{}: it has no quantized conv, FC, matmul or concat that a case can hold",
                          arguments.model.string()));
}

// The end of a layer's name says most about it.
fs::path case_path(const Arguments& arguments, size_t number, const ModelNode& op) {
  constexpr size_t kLongest = 48;
  std::string name = op.name;
  name.erase(0, name.size() - std::min(name.size(), kLongest));
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return arguments.out / fmt::format("{:03}-{}.json", number, name);
}

std::string origin_of(const Arguments& arguments, const ModelNode& op) {
  return fmt::format("layer {} of {}", op.name, arguments.model.filename().string());
}

double clamped_share(const Case& test) {
  const Reference reference = reference_of(test);
  size_t clamped = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    if (is_float(test.output.dtype)) {
      clamped += clamp_real(reference.real(i), test.output) != reference.real(i) ? 1 : 0;
      continue;
    }
    const double stored = reference.in_steps(i, test.output) + test.output.zero_point;
    clamped += stored < test.output.lower_clamp() - 0.5 || stored > test.output.upper_clamp() + 0.5
                   ? 1
                   : 0;
  }
  return static_cast<double>(clamped) / static_cast<double>(std::max<size_t>(reference.size(), 1));
}

std::string audit_text(const OperatorAudit& entry, const fs::path& proof, bool verbose) {
  std::string text;
  for (const Remark& remark : entry.remarks) {
    text += fmt::format("    {:<8}{}\n            {}\n", name_of(remark.severity), remark.problem,
                        remark.remedy);
  }
  if (!proof.empty()) text += fmt::format("    proof   {}\n", proof.string());
  if (text.empty() && !verbose) return "";
  const std::string headroom =
      entry.headroom_bits ? fmt::format(", {:.1f} bits of int{} headroom", *entry.headroom_bits,
                                        accumulator_bits(entry.op->layer->test))
                          : "";
  return fmt::format("{} ({}): {}{}\n{}", entry.op->name, entry.op->type, entry.category, headroom,
                     text);
}

std::string audit_json(const OperatorAudit& entry, const fs::path& proof) {
  std::vector<std::string> remarks;
  for (const Remark& remark : entry.remarks) {
    remarks.push_back(json_object({{"severity", json_string(name_of(remark.severity))},
                                   {"rule", json_string(remark.rule)},
                                   {"problem", json_string(remark.problem)},
                                   {"remedy", json_string(remark.remedy)}}));
  }
  return json_object({{"name", json_string(entry.op->name)},
                      {"type", json_string(entry.op->type)},
                      {"class", json_string(entry.category)},
                      {"headroom_bits",
                       entry.headroom_bits ? fmt::format("{:.2f}", *entry.headroom_bits) : "null"},
                      {"proof", proof.empty() ? "null" : json_string(proof.string())},
                      {"remarks", json_list(remarks, "")}});
}

}  // namespace

Suite suite_of_model(const Arguments& arguments, bool only_layers) {
  if (arguments.suite) throw Error("--model and --suite each give the cases; choose one");
  const QuantizedModel model = read_layers(arguments);
  for (const ModelNode* op : model.layers()) {
    for (const std::string& assumption : op->layer->assumptions)
      fmt::print(stderr, "note: layer {}: {}\n", op->name, assumption);
  }
  fmt::print(stderr, "{}", skipped_lines(model));
  const auto saturating = std::ranges::count_if(model.layers(), [](const ModelNode* op) {
    return !op->layer->test.is_concat() && prove_saturation(op->layer->test);
  });
  if (saturating > 0) {
    fmt::print(stderr,
               "{} of {} layers can saturate vpmaddubsw. A kernel that declares that runs them "
               "only with repaired weights, unless it is the model's own runtime; see `quantcheck "
               "audit`.\n",
               saturating, model.layers().size());
  }
  return model_suite(model, arguments.model.filename().string(), only_layers);
}

int import_command(const Arguments& arguments) {
  const QuantizedModel model = read_layers(arguments);
  std::vector<std::string> written;
  for (const ModelNode* op : model.layers()) {
    CaseFile file{op->layer->test, {}, {}, origin_of(arguments, *op)};
    Random random(arguments.seed, written.size());
    draw_layer_inputs(random, file.test);
    std::string notes;
    for (const std::string& assumption : op->layer->assumptions) notes += "; " + assumption;
    file.note += notes + (model.sizes_note.empty() ? "" : "; " + model.sizes_note);
    std::vector<std::string> inputs;
    for (const std::string& name : op->layer->inputs)
      inputs.push_back(json_string(safe_text(name, SIZE_MAX)));
    const fs::path path = case_path(arguments, written.size(), *op);
    write_case(arguments, path, file);
    const double clamped = clamped_share(file.test);
    print(fmt::format("{}\n    {}\n    {:.0f}% of outputs clamped{}\n", path.string(),
                      describe(file.test), 100 * clamped, notes));
    written.push_back(json_object({{"name", json_string(op->name)},
                                   {"type", json_string(op->type)},
                                   {"file", json_string(path.string())},
                                   {"inputs", json_list(inputs, "")},
                                   {"output", json_string(safe_text(op->layer->output, SIZE_MAX))},
                                   {"clamped", fmt::format("{:.4f}", clamped)}}));
  }
  std::vector<std::string> skipped;
  for (const ModelNode& op : model.operators) {
    if (op.skipped.empty()) continue;
    skipped.push_back(json_object({{"name", json_string(op.name)},
                                   {"type", json_string(op.type)},
                                   {"reason", json_string(op.skipped)}}));
  }
  print(fmt::format("{}Wrote {} cases to {}. Skipped: {}.\n", skipped_lines(model), written.size(),
                    arguments.out.string(), skipped.size()));
  write_report(arguments, model,
               {{"layers", json_list(written, "\n  ")}, {"skipped", json_list(skipped, "\n  ")}});
  return kPassed;
}

int audit_command(const Arguments& arguments) {
  const QuantizedModel model = read_sized_model(arguments);
  std::map<Severity, int64_t> counts;
  std::map<std::string_view, int64_t> categories;
  std::vector<std::string> entries;
  size_t layers = 0;
  size_t saturating = 0;
  size_t unchecked = 0;
  for (const OperatorAudit& entry : audit(model)) {
    fs::path proof;
    if (entry.saturation && !arguments.out.empty()) {
      proof = case_path(arguments, layers, *entry.op).replace_extension("saturates.json");
      write_case(arguments, proof,
                 {case_of(*entry.saturation, entry.op->layer->test),
                  {},
                  {},
                  origin_of(arguments, *entry.op) + ": " + describe(entry.saturation->pair)});
    }
    layers += entry.op->layer ? 1 : 0;
    saturating += entry.saturation ? 1 : 0;
    unchecked += entry.op->is_unchecked() ? 1 : 0;
    ++categories[entry.category];
    for (const Remark& remark : entry.remarks) ++counts[remark.severity];
    print(audit_text(entry, proof, arguments.verbose));
    entries.push_back(audit_json(entry, proof));
  }
  std::string classes;
  for (const auto& [name, count] : categories)
    classes += fmt::format("{}{} {}", classes.empty() ? "" : ", ", count, name);
  print(fmt::format(
      "Operators: {}.\n{} of {} layers can saturate vpmaddubsw{}.\nErrors: {}, warnings: {}, "
      "notes: {}. Layers not checked: {}.\n",
      classes, saturating, layers,
      saturating > 0 && arguments.out.empty() ? "; --out DIR writes an input that proves each" : "",
      counts[Severity::error], counts[Severity::warning], counts[Severity::note], unchecked));
  write_report(
      arguments, model,
      {{"not_checked", std::to_string(unchecked)}, {"operators", json_list(entries, "\n  ")}});
  if (counts[Severity::error] > 0) return kFailed;
  constexpr size_t kMostUncheckedPerLayer = 9;
  if (unchecked <= kMostUncheckedPerLayer * layers) return kPassed;
  throw Error(fmt::format("{}: only {} of its {} quantized layers could be checked",
                          arguments.model.string(), layers, layers + unchecked));
}

}  // namespace quantcheck
