// The judge walks through the model's steps, and keeps what it knows of each tensor:
//
//   for each step:
//     the oracle computes the right output from the step's inputs
//     if the recording has the output:  judge it, and go on with the runtime's own values
//     otherwise:                        go on with the oracle's values, and leave the step pending
//
// So a wrong node does not accuse the nodes after it. A step stays pending if the runtime has fused
// it into a later one. It then shares the verdict of the next step whose output can be read.
//
// These always hold:
//
//   - A node is `passed` only if the runtime's own values were compared with the oracle.
//   - A node is `failed` only if its inputs are certain. Those are tensors that were read under
//     their names or were seen to be right, and what the oracle has made of such tensors.
#include "properties/model/node_judge.h"

#include <fmt/ranges.h>

namespace quantcheck {
namespace {

using Evidence = Candidate::Evidence;

struct TensorState : Estimate {
  // The tensor may be in another layout, or not be this tensor at all.
  bool is_guess = false;
  std::set<size_t> pending;
  Arrays sources;  // These are the tensors that the pending steps have read.
};

struct Choice {
  const Candidate* candidate = nullptr;
  Array array;
  double distance = HUGE_VAL;
};

double distance_between(const Array& array, const Values& ideal) {
  const Values values = array.values();
  double sum = 0;
  for (size_t i = 0; i < std::min(values.size(), ideal.size()); ++i)
    sum += std::fmax(std::abs(values[i] - ideal[i]), 0);
  return std::fmin(sum, std::numeric_limits<double>::max());
}

// Returns the nearest candidate of all, and the nearest one that has evidence.
std::array<Choice, 2> nearest_of(std::span<const Candidate> candidates, Expectation& expectation) {
  std::array<Choice, 2> nearest;
  const Values ideal = candidates.size() > 1 ? expectation.ideal().values() : Values();
  for (const Candidate& candidate : candidates) {
    Choice choice{&candidate, candidate.read()};
    choice.distance = ideal.empty() ? 0 : distance_between(choice.array, ideal);
    if (candidate.evidence != Evidence::none && choice.distance < nearest[1].distance)
      nearest[1] = choice;
    if (choice.distance < nearest[0].distance) nearest[0] = std::move(choice);
    if (nearest[1].distance == 0) return {nearest[1], nearest[1]};
  }
  return nearest;
}

// Keeps each tensor only until its last reader has run.
class LiveTensors {
 public:
  LiveTensors(const ModelPlan& plan, const Arrays& inputs) {
    for (const ModelStep& step : plan.steps) {
      for (const std::string& name : step.inputs) ++readers_[name];
    }
    for (const auto& [name, array] : inputs) put(name, {{array}});
  }

  void put(const std::string& name, TensorState state) {
    if (state.pending.empty()) state.sources = {{name, state.array}};
    if (readers_[name] > 0) states_[name] = std::move(state);
  }

  // Returns what the step's output inherits from its inputs, and the inputs themselves.
  std::pair<TensorState, std::vector<const Estimate*>> inputs_of(const ModelStep& step) const {
    TensorState joined;
    std::vector<const Estimate*> inputs;
    for (const std::string& name : step.inputs) {
      const auto found = states_.find(name);
      inputs.push_back(found == states_.end() ? nullptr : &found->second);
      if (found == states_.end()) continue;
      joined.is_guess |= found->second.is_guess;
      joined.pending.insert(found->second.pending.begin(), found->second.pending.end());
      joined.sources.insert(found->second.sources.begin(), found->second.sources.end());
    }
    return {joined, inputs};
  }

  void release_inputs_of(const ModelStep& step) {
    for (const std::string& name : step.inputs) {
      if (--readers_[name] == 0) states_.erase(name);
    }
  }

 private:
  std::map<std::string, int64_t> readers_;
  std::map<std::string, TensorState> states_;
};

// Judges the steps of one run.
class RunJudge {
 public:
  RunJudge(NodeJudge& judge, const Arrays& inputs, Recording& recording)
      : judge_(judge), plan_(judge.plan), recording_(recording), tensors_(plan_, inputs) {}

  void judge_step(size_t number) {
    const ModelStep& step = plan_.steps[number];
    auto [state, inputs] = tensors_.inputs_of(step);
    std::optional<Expectation> expectation;
    try {
      expectation.emplace(step, plan_.model.flow, inputs, judge_.allowances);
    } catch (const Error& error) {
      explain(step, error.what());
    }
    if (expectation) {
      state.pending.insert(number);
      judge_output(step, *expectation, std::move(state));
    } else {
      for (size_t output = 0; output < step.outputs.size(); ++output) read_unjudged(step, output);
    }
    tensors_.release_inputs_of(step);
  }

 private:
  void explain(const ModelStep& step, const std::string& reason) {
    for (const size_t node : step.listed) {
      if (judge_.nodes[node].status == NodeStatus::unchecked) judge_.nodes[node].detail = reason;
    }
  }

  void read_unjudged(const ModelStep& step, size_t output) {
    const std::vector<Candidate> candidates = recording_.candidates(step, output);
    const auto found = std::ranges::find_if(
        candidates, [](const Candidate& one) { return one.evidence != Evidence::none; });
    recording_.choose(step, output, found == candidates.end() ? nullptr : &*found);
    if (found == candidates.end()) return;
    tensors_.put(step.outputs[output],
                 {{std::make_shared<Array>(found->read())}, found->evidence != Evidence::name});
  }

  void judge_output(const ModelStep& step, Expectation& expectation, TensorState state) {
    const std::vector<Candidate> candidates = recording_.candidates(step, 0);
    auto [chosen, with_evidence] = nearest_of(candidates, expectation);
    Deviation deviation;
    if (chosen.candidate != nullptr) deviation = expectation.measure(chosen.array);
    if (deviation.wrong > 0 && chosen.candidate != with_evidence.candidate) {
      chosen = std::move(with_evidence);
      if (chosen.candidate != nullptr) deviation = expectation.measure(chosen.array);
    }
    recording_.choose(step, 0, chosen.candidate);
    if (chosen.candidate == nullptr) return leave_pending(step, expectation, std::move(state));

    if (deviation.wrong > 0 && state.is_guess) {
      explain(step, "its input could not be told from others in the optimized graph");
    } else {
      settle(step, expectation, state, deviation, chosen.array);
    }
    // Values that are mostly wrong do not tell one layout from another.
    const bool is_guess = candidates.size() > 1 && 2 * deviation.wrong > chosen.array.size();
    tensors_.put(step.outputs[0], {{std::make_shared<Array>(std::move(chosen.array))}, is_guess});
  }

  void leave_pending(const ModelStep& step, Expectation& expectation, TensorState state) {
    explain(step, "the runtime's own value of its output could not be read");
    try {
      static_cast<Estimate&>(state) = expectation.estimate();
      tensors_.put(step.outputs[0], std::move(state));
    } catch (const Error& error) {
      explain(step, error.what());
    }
  }

  void settle(const ModelStep& step, const Expectation& expectation, const TensorState& state,
              const Deviation& deviation, const Array& got) {
    WrongStep found{&step, {}, deviation, state.sources};
    Lines names;
    for (const size_t number : state.pending) {
      for (const size_t node : plan_.steps[number].listed) {
        found.nodes.push_back(node);
        names.push_back(judge_.nodes[node].name);
      }
    }
    const std::string group =
        names.size() > 1 ? fmt::format("; judged as one: {}", fmt::join(names, ", ")) : "";
    for (const size_t node : found.nodes) {
      judge_.nodes[node].add(
          {.status = deviation.wrong > 0 ? NodeStatus::failed : NodeStatus::passed,
           .error_steps = deviation.steps,
           .detail = deviation.wrong > 0 ? deviation.text + group : ""});
    }
    const size_t number = *state.pending.rbegin();
    const auto earlier = judge_.wrong.find(number);
    if (deviation.wrong == 0 ||
        (earlier != judge_.wrong.end() && !(deviation.steps > earlier->second.deviation.steps)))
      return;
    found.test = expectation.test();
    found.got = expectation.as_outputs_of_case(got);
    found.run = judge_.runs;
    judge_.wrong.insert_or_assign(number, std::move(found));
  }

  NodeJudge& judge_;
  const ModelPlan& plan_;
  Recording& recording_;
  LiveTensors tensors_;
};

}  // namespace

NodeJudge::NodeJudge(const ModelPlan& model_plan, Allowances allowed)
    : nodes(model_plan.nodes), plan(model_plan), allowances(std::move(allowed)) {}

void NodeJudge::judge(const Arrays& inputs, Recording& recording) {
  RunJudge run(*this, inputs, recording);
  for (size_t number = 0; number < plan.steps.size(); ++number) run.judge_step(number);
  ++runs;
}

LayerInputs ideal_layer_inputs(const ModelPlan& plan, const Arrays& inputs) {
  LayerInputs found;
  LiveTensors tensors(plan, inputs);
  const Allowances allowances;
  for (const ModelStep& step : plan.steps) {
    try {
      Expectation expectation(step, plan.model.flow, tensors.inputs_of(step).second, allowances);
      if (const std::optional<Case>& test = expectation.test()) found[step.layer] = test->inputs;
      tensors.put(step.outputs[0], {{std::make_shared<Array>(expectation.ideal())}});
    } catch (const Error&) {
      found.erase(step.layer);  // The layers after this step get drawn inputs.
    }
    tensors.release_inputs_of(step);
  }
  return found;
}

}  // namespace quantcheck
