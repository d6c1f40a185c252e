// The commands import and audit, which read a model.
#include <cmath>
#include <map>

#include "cli/commands/commands.h"
#include "generators/edits/setters.h"
#include "models/audit.h"
#include "models/inputs.h"
#include "models/reading.h"
#include "oracle/describe.h"
#include "reports/json.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

using Json = nlohmann::ordered_json;

void write_model_report(const Arguments& arguments, const QuantizedModel& model,
                        const Json& fields) {
  if (arguments.json.empty()) return;
  Json report{{"model", arguments.model.string()},
              {"format", model.format},
              {"sizes", or_null(model.sizes_note)}};
  report.update(fields);
  write_file(arguments.json, json_text(report));
}

// A long layer name is cut at the front, since its end tells it apart from the others.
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
  // The judge counts the references that lie past a clamp, whatever outputs it is given.
  const int64_t clamped =
      judge(test, reference, Values(reference.size()), Rounding::unspecified).clamped;
  return static_cast<double>(clamped) / static_cast<double>(std::max<size_t>(reference.size(), 1));
}

std::string audit_text(const OperatorAudit& entry, const fs::path& proof) {
  std::string text = fmt::format("{} ({}): {}", entry.op->name, entry.op->type, entry.category);
  if (entry.headroom_bits)
    text += fmt::format(", {:.1f} bits of int{} headroom", *entry.headroom_bits,
                        accumulator_bits(entry.op->layer->test));
  text += '\n';
  for (const Remark& remark : entry.remarks) {
    text += fmt::format("    {:<8}{}\n            {}\n", name_of(remark.severity), remark.problem,
                        remark.remedy);
  }
  return proof.empty() ? text : text + fmt::format("    proof   {}\n", proof.string());
}

// Each rule gets one paragraph, and the gravest comes first. Every error is listed.
std::string grouped_text(std::span<const OperatorAudit> entries) {
  constexpr size_t kShownOperators = 3;
  std::map<std::tuple<Severity, std::string, std::string>, Lines, std::greater<>> groups;
  for (const OperatorAudit& entry : entries) {
    for (const auto& [severity, rule, problem, remedy] : entry.remarks)
      groups[{severity, rule, remedy}].push_back(
          fmt::format("{} ({}): {}", entry.op->name, entry.op->type, problem));
  }
  std::string text;
  for (const auto& [key, lines] : groups) {
    const auto& [severity, rule, remedy] = key;
    const size_t most = severity == Severity::error ? SIZE_MAX : kShownOperators;
    text +=
        fmt::format("{} {}, in {} operator{}: {}\n    {}{}\n", name_of(severity), rule,
                    lines.size(), lines.size() == 1 ? "" : "s", remedy,
                    joined(lines, "\n    ", most), lines.size() > most ? ", which -v shows" : "");
  }
  return text;
}

// A kernel may take the layer only in NHWC, or with the other type of 8-bit input.
bool saturates_on(std::deque<Worker>& workers, const Case& layer) {
  std::array<Case, 3> forms{without_data(layer), without_data(layer), {}};
  forms[1].form = {};
  forms[1].layout = Layout::nhwc;
  forms[2] = forms[1];
  if (is_8_bit(layer.input().dtype))
    set_dtype(forms[2].input(), layer.input().dtype == DType::u8 ? DType::s8 : DType::u8);
  return std::ranges::any_of(workers, [&](Worker& worker) {
    if (takes_any_weights(worker.contract(), layer))
      return saturates_on_own_runtime(layer) && worker.select(forms[0]);
    return std::ranges::any_of(forms,
                               [&](const Case& form) { return worker.select(form).has_value(); });
  });
}

std::vector<OperatorAudit> audit_for_target(const Arguments& arguments,
                                            const QuantizedModel& model) {
  if (arguments.kernels.empty() && arguments.plugins.empty()) return audit(model);
  std::deque<Worker> saturating;
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  if (std::ranges::count(kernels, "", &KernelInfo::unavailable) == 0)
    throw Error(kernels.front().name + ": " + kernels.front().unavailable);
  for (const KernelInfo& kernel : kernels) {
    if (kernel.unavailable.empty() && kernel.contract.saturation != Saturation::none)
      saturating.emplace_back(kernel, std::nullopt);
  }
  return audit(model, [&](const Case& layer) { return saturates_on(saturating, layer); });
}

Json audit_json(const OperatorAudit& entry, const fs::path& proof) {
  Json remarks = Json::array();
  for (const Remark& remark : entry.remarks)
    remarks.push_back({{"severity", name_of(remark.severity)},
                       {"rule", remark.rule},
                       {"problem", remark.problem},
                       {"remedy", remark.remedy}});
  return {{"name", entry.op->name},
          {"type", entry.op->type},
          {"class", entry.category},
          {"headroom_bits",
           entry.headroom_bits ? Json(std::rint(*entry.headroom_bits * 100) / 100) : Json()},
          {"proof", or_null(proof.string())},
          {"remarks", remarks}};
}

}  // namespace

int import_command(const Arguments& arguments) {
  const QuantizedModel model = read_sized_model(arguments);
  require_layers(arguments, model);
  Json written = Json::array();
  for (const ModelNode* op : model.layers()) {
    CaseFile file{op->layer->test, {}, {}, origin_of(arguments, *op)};
    Random random(arguments.seed, written.size());
    draw_layer_inputs(random, file.test);
    std::string notes;
    for (const std::string& assumption : op->layer->assumptions) notes += "; " + assumption;
    file.note += notes + (model.sizes_note.empty() ? "" : "; " + model.sizes_note);
    Lines inputs;
    for (const std::string& name : op->layer->inputs) inputs.push_back(safe_text(name, SIZE_MAX));
    const fs::path path = case_path(arguments, written.size(), *op);
    write_case(arguments, path, file);
    const double clamped = clamped_share(file.test);
    print(fmt::format("{}\n    {}\n    {:.0f}% of outputs clamped{}\n", path.string(),
                      describe(file.test), 100 * clamped, notes));
    written.push_back({{"name", op->name},
                       {"type", op->type},
                       {"file", path.string()},
                       {"inputs", inputs},
                       {"output", safe_text(op->layer->output, SIZE_MAX)},
                       {"clamped", std::rint(clamped * 1e4) / 1e4}});
  }
  Json skipped = Json::array();
  for (const ModelNode& op : model.operators) {
    if (!op.skipped.empty())
      skipped.push_back({{"name", op.name}, {"type", op.type}, {"reason", op.skipped}});
  }
  print(fmt::format("{}Wrote {} cases to {}. Skipped: {}.\n", skipped_lines(model), written.size(),
                    arguments.out.string(), skipped.size()));
  write_model_report(arguments, model, {{"layers", written}, {"skipped", skipped}});
  return kPassed;
}

int audit_command(const Arguments& arguments) {
  const QuantizedModel model = read_sized_model(arguments);
  std::map<Severity, int64_t> counts;
  std::map<std::string_view, int64_t> categories;
  Json entries = Json::array();
  size_t cases = 0;  // A proof has the number that `import` gives its layer.
  size_t layers = 0;
  size_t saturating = 0;
  size_t unchecked = 0;
  size_t with_blocks = 0;  // The rule about vpmaddubsw does not examine these layers.
  const std::vector<OperatorAudit> audits = audit_for_target(arguments, model);
  for (const OperatorAudit& entry : audits) {
    fs::path proof;
    if (entry.saturation && !arguments.out.empty()) {
      proof = case_path(arguments, cases, *entry.op).replace_extension("saturates.json");
      write_case(arguments, proof,
                 {case_of(*entry.saturation, entry.op->layer->test),
                  {},
                  {},
                  origin_of(arguments, *entry.op) + ": " + describe(entry.saturation->pair)});
    }
    cases += entry.op->layer ? 1 : 0;
    layers += entry.op->layer && !entry.op->is_further ? 1 : 0;
    with_blocks += entry.op->layer && entry.op->layer->test.weights.block > 0 ? 1 : 0;
    saturating += entry.saturation ? 1 : 0;
    unchecked += entry.op->is_unchecked() && !entry.op->is_further ? 1 : 0;
    ++categories[entry.category];
    for (const Remark& remark : entry.remarks) ++counts[remark.severity];
    if (arguments.verbose) print(audit_text(entry, proof));
    entries.push_back(audit_json(entry, proof));
  }
  if (!arguments.verbose) print(grouped_text(audits));
  Lines classes;
  for (const auto& [name, count] : categories) classes.push_back(fmt::format("{} {}", count, name));
  print(fmt::format("Operators: {}.\n", joined(classes, ", ")));
  if (layers > with_blocks) {
    print(fmt::format(
        "{} of {} layers{} can saturate vpmaddubsw on {}{}.\n", saturating, layers - with_blocks,
        with_blocks > 0 ? " without blocks" : "",
        arguments.kernels.empty() && arguments.plugins.empty() ? "the model's own runtime"
                                                               : "the chosen kernels",
        saturating > 0 && arguments.out.empty() ? "; --out DIR writes an input that proves each"
                                                : ""));
  }
  print(fmt::format("Errors: {}, warnings: {}, notes: {}. Layers not checked: {}.\n",
                    counts[Severity::error], counts[Severity::warning], counts[Severity::note],
                    unchecked));
  write_model_report(arguments, model, {{"not_checked", unchecked}, {"operators", entries}});
  if (counts[Severity::error] > 0) return kFailed;
  constexpr size_t kMostUncheckedPerLayer = 9;
  if (unchecked <= kMostUncheckedPerLayer * layers) return kPassed;
  throw Error(fmt::format("{}: only {} of its {} quantized layers could be checked",
                          arguments.model.string(), layers, layers + unchecked));
}

}  // namespace quantcheck
