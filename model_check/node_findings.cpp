// A wrong node gets the first of these three that still shows its failure:
//
//   1. A case. It goes through the search's own triage, so it is shrunk, deduplicated, diagnosed
//      and saved like any other.
//   2. The node cut out of an ONNX model, with its inputs. A case holds a layer's arithmetic, but a
//      bug in the optimizer may depend on how the model has spelled it.
//   3. The input of the whole model.
#include "model_check/node_findings.h"

#include "models/arrays/npz.h"
#include "models/onnx/dataflow.h"
#include "models/onnx/writer.h"
#include "properties/replay/replay.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

// TFLite's errors name a node by its number, and ONNX Runtime's by its name, to which a fusion may
// have added.
std::vector<size_t> nodes_named_in(const std::string& error, const ModelPlan& plan) {
  const ModelStep* named = nullptr;
  for (const ModelStep& step : plan.steps) {
    const FlowNode& node = *step.node;
    const std::string words = node.number
                                  ? fmt::format("Node number {} ({})", *node.number, node.type)
                                  : "Name:'" + node.name;
    const size_t at = error.find(words);
    const bool ends_there =
        at != std::string::npos &&
        (node.number || std::isalnum(static_cast<unsigned char>(error[at + words.size()])) == 0);
    if (ends_there && (named == nullptr || node.name.size() > named->node->name.size()))
      named = &step;
  }
  return named != nullptr ? named->listed : std::vector<size_t>{};
}

CaseFile recorded_case(const WrongStep& wrong, const std::string& origin) {
  return {wrong.test.value_or(Case{}), {wrong.got}, {}, origin};
}

// A case of a further operator does not say how ONNX spelled it, and ONNX Runtime has a kernel for
// each spelling. The other spelling may run other code, which has bugs of its own.
bool has_spelling_of(const KernelInfo& kernel, const ModelStep& step) {
  const Op op = step.layer->test.op;
  if (kernel.contract.runs_models != Format::onnx || !is_further_operator(op)) return true;
  const bool reads_codes =
      step.node->inputs.front() == step.inputs.front() || step.node->type.starts_with("QLinear");
  const bool is_qdq = !reads_codes || op == Op::quantize || op == Op::dequantize;
  return onnx_style_for(kernel.name) == (is_qdq ? OnnxStyle::qdq : OnnxStyle::on_codes);
}

std::string archive_of(const Arrays& inputs) {
  NpyFiles files;
  for (const auto& [name, array] : inputs) files.emplace_back(name, format_npy(*array));
  return format_npz(files);
}

std::string archive_beside(const std::filesystem::path& model) {
  const std::filesystem::path path = inputs_of_saved_model(model);
  return std::filesystem::exists(path) ? read_file(path) : "";
}

}  // namespace

std::string NodeFindings::origin_of(const WrongStep& wrong) const {
  return fmt::format("node {} of {}, on {}", wrong.step->node->name,
                     check_.file.filename().string(), check_.inputs[wrong.run].origin);
}

void NodeFindings::add(Finding finding, const std::vector<size_t>& nodes) {
  for (const size_t node : nodes) kernel_.nodes[node].file = finding.file;
  kernel_.findings.push_back(std::move(finding));
}

void NodeFindings::add_wrong_steps(const NodeJudge& judge, const ModelRuntime& runtime) {
  WrongSteps left;
  for (const auto& [number, wrong] : judge.wrong) left.push_back(&wrong);
  for (const KernelInfo& kernel : runtime.kernels) shrink_on(kernel, left);
  for (const WrongStep* wrong : left) {
    Finding finding = diagnose_as_recorded(*wrong, judge.allowances.accuracies.front());
    if (!save_cut(*wrong, runtime, judge.allowances, finding))
      save_inputs(check_.inputs[wrong->run].arrays, runtime, finding);
    add(std::move(finding), wrong->nodes);
  }
}

// Returns the options of a search that has just these cases.
SearchOptions NodeFindings::search_of(std::span<const Suspect> suspects) {
  SearchOptions options = check_.options;
  Suite& suite = options.suite.emplace();
  for (const Suspect& suspect : suspects) {
    options.nodes.push_back({.layers = {suite.layers.size()}});
    suite.layers.push_back(suspect.wrong->step->node->name);
  }
  suite.size = std::ssize(suspects);
  suite.unfilled = [=](int64_t index, Random&) { return suspects[index].trial.test(); };
  suite.fill = [](Random&, const Contract&, Case&) {};
  suite.origin = [=, this](int64_t index) { return origin_of(*suspects[index].wrong); };
  // A search tests its known findings again, and the others have nothing to do with this model.
  std::erase_if(options.settings.known, [=](const KnownFinding& known) {
    return std::ranges::none_of(
        suspects, [&](const Suspect& one) { return one.trial.any_call_meets(known.where); });
  });
  // While a case shrinks, it may come to fail by another of the library's bugs, and the finding
  // would then describe that one. A runtime has other code for each type of input.
  options.settings.may_shrink_to = [=, this](const Trial& smaller) {
    const KnownFindings::List bugs = library_bugs_of(smaller);
    return std::ranges::any_of(suspects, [&](const Suspect& one) {
      return one.trial.test().input().dtype == smaller.test().input().dtype &&
             std::ranges::includes(one.library_bugs, bugs);
    });
  };
  return options;
}

// Takes the steps whose cases fail on the kernel out of `left`.
void NodeFindings::shrink_on(const KernelInfo& kernel, WrongSteps& left) {
  std::vector<Suspect> suspects;
  Worker worker(kernel, check_.options.settings.timeout);
  for (const WrongStep* wrong : left) {
    if (!wrong->test || !has_spelling_of(kernel, *wrong->step)) continue;
    if (const std::optional<Trial> trial = Trial::of(worker, *wrong->test))
      suspects.push_back({wrong, *trial, library_bugs_of(*trial)});
  }
  if (suspects.empty()) return;
  const KernelReport searched = search({kernel}, search_of(suspects)).kernels.front();
  kernel_.add({.warnings = searched.warnings, .findings = searched.findings});
  for (Finding& finding : kernel_.findings) finding.kernels.clear();
  for (size_t i = 0; i < searched.nodes.size(); ++i) {
    if (link(suspects[i], searched.nodes[i], searched.findings))
      std::erase(left, suspects[i].wrong);
  }
}

// `alone` is what the suspect's case has done by itself. Returns false if it has not failed.
bool NodeFindings::link(const Suspect& suspect, const NodeResult& alone,
                        std::span<const Finding> findings) {
  const bool is_known = !alone.file.empty();
  if (!is_known && (alone.status != NodeStatus::failed || findings.empty())) return false;
  // The search gives one finding to all the nodes that have the same bug, and names the first.
  auto own = std::ranges::find(findings, origin_of(*suspect.wrong), &Finding::origin);
  if (findings.size() == 1) own = findings.begin();
  for (const size_t number : suspect.wrong->nodes) {
    NodeResult& node = kernel_.nodes[number];
    // The step is wrong by itself, so nothing speaks against those that were fused into it.
    if (std::ranges::count(suspect.wrong->step->listed, number) == 0) {
      node = check_.plan.nodes[number];
      node.detail = fmt::format("it is fused with {}, which is wrong by itself",
                                suspect.wrong->step->node->name);
      continue;
    }
    if (suspect.wrong->nodes.size() > suspect.wrong->step->listed.size())
      node.detail = suspect.wrong->deviation.text;
    node.file = is_known || own == findings.end() ? alone.file : own->file;
    if (alone.status == NodeStatus::unchecked)
      std::tie(node.status, node.detail) = std::tie(alone.status, alone.detail);
  }
  for (const KnownFinding* bug : is_known ? KnownFindings::List{} : suspect.library_bugs) {
    kernel_.notes.push_back(fmt::format(
        "{} meets the condition of a known bug of version {}, {}: {}",
        suspect.wrong->step->node->name, bug->record().version, bug->path.string(), bug->reason()));
  }
  return true;
}

// quantcheck comes with the libraries' known bugs. They excuse nothing unless they are in the
// user's own corpus, but they tell the user what the bug is. Another version of the library may
// well have the same bugs.
KnownFindings::List NodeFindings::library_bugs_of(const Trial& trial) {
  if (library_bugs_.empty()) library_bugs_ = read_corpus(installed_corpus()).known;
  const Subject subject = trial.subject();
  KernelIdentity kernel = subject.kernel;
  KnownFindings::List met;
  for (const KnownFinding& bug : library_bugs_) {
    kernel.version = bug.record().version;
    if (bug.concerns(kernel.name) && bug.excuses(Failure{}.signature()) &&
        bug.where.holds({kernel, trial.test(), trial.path(), &trial.references().back()}))
      met.push_back(&bug);
  }
  return met;
}

Finding NodeFindings::diagnose_as_recorded(const WrongStep& wrong, const Accuracy& accuracy) const {
  const FlowNode& node = *wrong.step->node;
  Finding finding;
  if (!wrong.got.empty()) {
    Harness harness({{"recorded"}}, check_.options.settings);
    const Replay replayed = replay_recorded(harness, {{}, recorded_case(wrong, "")}, accuracy);
    if (replayed.state == Replay::State::failed) finding = harness.report().findings.back();
    if (replayed.state == Replay::State::skipped) finding.advice = "its input is " + replayed.text;
  }
  finding.title = fmt::format("{} ({}) gives wrong outputs", node.name, node.type);
  finding.failure = wrong.deviation.text;
  finding.origin = origin_of(wrong);
  finding.replay.clear();
  return finding;
}

// The same contents always get the same name.
std::filesystem::path NodeFindings::path_for(std::string_view contents,
                                             std::string_view extension) const {
  return saved_models_in(check_.options.folders.own.value_or("")) /
         fmt::format("{}-{:08x}{}", slug(check_.file.stem().string()), fingerprint(contents),
                     extension);
}

bool NodeFindings::save_cut(const WrongStep& wrong, const ModelRuntime& runtime,
                            const Allowances& allowances, Finding& finding) try {
  const Dataflow& flow = check_.plan.model.flow;
  if (format_of(check_.plan.model) != Format::onnx) return false;
  Shapes shapes;
  for (const auto& [name, array] : check_.inputs[wrong.run].arrays) shapes[name] = array->shape;
  Lines names;
  for (const auto& [name, array] : wrong.sources) names.push_back(name);
  const std::string whole = read_file(check_.file);
  const std::string bytes = onnx_file::cut_out(onnx_file::parse(whole, check_.file), shapes, names,
                                               wrong.step->outputs[0]);
  ModelInputs inputs;
  for (size_t i = 0; const auto& [name, array] : wrong.sources) {
    std::shared_ptr<const Array>& own = inputs.arrays[names[i]] = array;
    if (names[i++] == name) continue;
    const Quantization q = flow.tensor(name).quantization.value_or(Quantization{});
    Values reals = array->values();
    for (double& value : reals) value = (value - q.zero_point) * q.scale;
    own = std::make_shared<Array>(Array::of({}, array->shape, reals));
  }
  const TemporaryFolder folder;
  write_file_quickly(folder / "cut.onnx", bytes);
  const QuantizedModel cut = parse_model(bytes);
  const ModelPlan plan = plan_of(cut);
  if (run_original(plan, folder / "cut.onnx", {&inputs, 1}, runtime.kernels.front(), allowances,
                   check_.options.settings)
          .judge.wrong.empty())
    return false;
  // A part that was cut out earlier stays as it is, however often it is replayed.
  const std::string archive = archive_of(inputs.arrays);
  const bool is_saved = bytes == whole && archive_beside(check_.file) == archive;
  const std::filesystem::path path = is_saved ? check_.file : path_for(bytes + archive, ".onnx");
  if (!is_saved) {
    write_file(path, bytes);
    write_file(inputs_of_saved_model(path), archive);
  }
  finding.file = path.string();
  finding.replay = check_.options.settings.replay_line.of(finding.file, "");
  finding.history = "cut out of its model, since no case shows it";
  return true;
} catch (const Error&) {
  return false;  // The whole model still shows the failure.
}

void NodeFindings::save_inputs(const Arrays& inputs, const ModelRuntime& runtime,
                               Finding& finding) try {
  const std::string archive = archive_of(inputs);
  const std::filesystem::path path = path_for(archive + finding.title + finding.failure, ".npz");
  write_file(path, archive);
  finding.file = path.string();
  finding.history = "shown by the whole model";
  finding.replay = check_.options.settings.replay_line.command(
      {"check", "--model", check_.file.string(), "--input", path.string()}, runtime.name);
} catch (const Error& error) {
  kernel_.warnings.push_back(fmt::format("the input was not saved: {}", error.what()));
}

void NodeFindings::add_failed_run(const OriginalRun& run, const ModelRuntime& runtime) {
  const Failure failure = run.failure.value_or(Failure{});
  const std::string name = check_.file.filename().string();
  const ModelInputs& inputs = check_.inputs[run.judge.runs];
  Finding finding{.kind = failure.kind, .property = failure.property};
  finding.origin = run.has_loaded ? fmt::format("{}, on {}", name, inputs.origin) : name;
  finding.failure = failure.detail;
  finding.title = fmt::format("the runtime cannot {} {}", run.has_loaded ? "run" : "load", name);
  finding.output = run.printed;
  if (!check_.plan.model.sizes_note.empty())
    finding.advice = "quantcheck chose some sizes; if the model does not take them, give --input";
  save_inputs(inputs.arrays, runtime, finding);
  for (NodeResult& node : kernel_.nodes) {
    if (run.judge.runs == 0) node.detail = "the model did not run";
  }
  const std::vector<size_t> named = nodes_named_in(failure.detail, check_.plan);
  for (const size_t node : named)
    kernel_.nodes[node].add(
        {.status = NodeStatus::failed, .detail = "the runtime's error names it"});
  add(std::move(finding), named);
}

void NodeFindings::add_recorded(const WrongStep& wrong, const Accuracy& accuracy) {
  Finding finding = diagnose_as_recorded(wrong, accuracy);
  if (!wrong.got.empty()) try {
      const std::string text = format_case(recorded_case(wrong, finding.origin));
      const std::filesystem::path path = path_for(text, ".json");
      write_file(path, text);
      finding.file = path.string();
      finding.replay = check_.options.settings.replay_line.command(
          {"replay", finding.file, "--recorded", "--rounding",
           std::string(name_of(accuracy.rounding))},
          "");
      if (!accuracy.text().empty() && !wrong.step->layer->test.has_weights())
        finding.replay += " --accuracy " + shell_quote(accuracy.text());
    } catch (const Error& error) {
      kernel_.warnings.push_back(fmt::format("the case was not saved: {}", error.what()));
    }
  add(std::move(finding), wrong.nodes);
}

}  // namespace quantcheck
