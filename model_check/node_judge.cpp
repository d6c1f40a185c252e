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
// A tensor that no oracle can vouch for may fit several candidates, such as a cube in each order of
// its axes. All of them are kept, and the next step is tried on each.
//
// These always hold:
//
//   - A node is `passed` only if the runtime's own values were compared with the oracle.
//   - A node is `failed` only if it is wrong on every candidate for its inputs, and the true inputs
//     are certain to be among those.
#include "model_check/node_judge.h"

#include <fmt/ranges.h>

#include <deque>

namespace quantcheck {
namespace {

using Evidence = Candidate::Evidence;

struct TensorState : Estimate {
  std::vector<std::shared_ptr<const Array>>
      alternatives;       // The tensor may be one of these instead.
  bool is_guess = false;  // It may be none of them.
  std::set<size_t> pending;
  Arrays sources;  // These are the tensors that the pending steps have read.

  void add_candidate(Array candidate) {
    const auto is_same = [&](const auto& other) { return *other == candidate; };
    if (array && (is_same(array) || std::ranges::any_of(alternatives, is_same))) return;
    (array ? alternatives.emplace_back() : array) = std::make_shared<Array>(std::move(candidate));
  }
};

struct Choice {
  std::optional<Candidate> candidate;
  Array array;
  double distance = HUGE_VAL;
  Deviation deviation;

  bool is_right() const { return candidate && deviation.wrong == 0; }
};

double distance_between(const Array& array, const Array& ideal) {
  constexpr size_t kPart = 4096;
  double sum = 0;
  for (size_t first = 0; first < std::min(array.size(), ideal.size()); first += kPart) {
    const Values ours = ideal.values(first, kPart);
    const Values theirs = array.values(first, ours.size());
    for (size_t i = 0; i < theirs.size(); ++i) sum += std::fmax(std::abs(theirs[i] - ours[i]), 0);
  }
  return std::fmin(sum, std::numeric_limits<double>::max());
}

// Returns the nearest candidate if that is right, and otherwise the nearest one that has evidence.
Choice choose_among(std::span<const Candidate> candidates, Expectation& expectation) {
  Choice nearest;
  Choice with_evidence;
  for (size_t i = 0; i < candidates.size() && nearest.distance > 0; ++i) {
    Choice choice{candidates[i], candidates[i].read()};
    choice.distance =
        candidates.size() == 1 ? 0 : distance_between(choice.array, expectation.ideal());
    if (candidates[i].evidence != Evidence::none && choice.distance < with_evidence.distance)
      with_evidence = choice;
    if (choice.distance < nearest.distance) nearest = std::move(choice);
  }
  for (Choice* choice : {&nearest, &with_evidence}) {
    if (choice->candidate) choice->deviation = expectation.measure(choice->array);
    if (choice->is_right()) return std::move(*choice);
  }
  return with_evidence;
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

  // An input is null if nothing is known of it.
  std::vector<const TensorState*> inputs_of(const ModelStep& step) const {
    std::vector<const TensorState*> inputs;
    for (const std::string& name : step.inputs)
      inputs.push_back(states_.contains(name) ? &states_.at(name) : nullptr);
    return inputs;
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
    const std::vector<const TensorState*> inputs = tensors_.inputs_of(step);
    std::deque<Attempt> attempts;
    try {
      attempt_each_input(step, inputs, attempts);
    } catch (const Error& error) {
      explain(step, error.what());
      attempts.clear();
    }
    if (attempts.empty()) {
      for (size_t output = 0; output < step.outputs.size(); ++output) read_unjudged(step, output);
    } else {
      judge_output(step, attempts, inherited_from(inputs, number));
    }
    tensors_.release_inputs_of(step);
  }

 private:
  void explain(const ModelStep& step, const std::string& reason) {
    for (const size_t node : step.listed) {
      if (judge_.nodes[node].status == NodeStatus::unchecked) judge_.nodes[node].detail = reason;
    }
  }

  // An Attempt is the step on one choice of its inputs.
  struct Attempt {
    Expectation expectation;
    Choice choice;
  };

  // Each input takes its alternatives in turn, while the others stay as they are.
  void attempt_each_input(const ModelStep& step, const std::vector<const TensorState*>& inputs,
                          std::deque<Attempt>& attempts) const {
    const auto attempt = [&](const std::vector<const Estimate*>& tried) {
      attempts.push_back({{step, plan_.model.flow, tried, judge_.allowances}});
    };
    attempt({inputs.begin(), inputs.end()});
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (size_t k = 0; inputs[i] != nullptr && k < inputs[i]->alternatives.size(); ++k) {
        const Estimate other{inputs[i]->alternatives[k]};
        std::vector<const Estimate*> tried(inputs.begin(), inputs.end());
        std::ranges::replace(tried, inputs[i], &other);
        attempt(tried);
      }
    }
  }

  static TensorState inherited_from(const std::vector<const TensorState*>& inputs, size_t step) {
    TensorState joined{.pending = {step}};
    std::set<const TensorState*> ambiguous;
    for (const TensorState* input : inputs) {
      if (input == nullptr) continue;
      if (!input->alternatives.empty()) ambiguous.insert(input);
      joined.is_guess |= input->is_guess || ambiguous.size() > 1;
      joined.pending.insert(input->pending.begin(), input->pending.end());
      joined.sources.insert(input->sources.begin(), input->sources.end());
    }
    return joined;
  }

  // A float operator may have been fused with the next one, whose result it then has.
  void read_unjudged(const ModelStep& step, size_t output) {
    std::vector<Candidate> candidates = recording_.candidates(step, output);
    std::erase_if(candidates, [](const Candidate& one) { return one.evidence == Evidence::none; });
    recording_.choose(step, output, candidates);
    if (candidates.empty()) return;
    TensorState state;
    for (const Candidate& candidate : candidates) state.add_candidate(candidate.read());
    state.is_guess = candidates[0].evidence != Evidence::name && state.array->type.is_float();
    tensors_.put(step.outputs[output], std::move(state));
  }

  void judge_output(const ModelStep& step, std::deque<Attempt>& attempts, TensorState inherited) {
    const std::vector<Candidate> candidates = recording_.candidates(step, 0);
    for (Attempt& one : attempts) one.choice = choose_among(candidates, one.expectation);
    const auto is_found = [](const Attempt& one) { return one.choice.candidate.has_value(); };
    if (std::ranges::none_of(attempts, is_found)) {
      const std::vector<Candidate> remote = recording_.remote_candidates(step);
      for (Attempt& one : attempts) one.choice = choose_among(remote, one.expectation);
    }
    const Attempt& best = *std::ranges::min_element(attempts, {}, [&](const Attempt& one) {
      return is_found(one) ? one.choice.deviation.wrong : SIZE_MAX;
    });
    if (!is_found(best)) {
      recording_.choose(step, 0, {});
      inherited.is_guess |= attempts.size() > 1;
      return leave_pending(step, attempts.front().expectation, std::move(inherited));
    }
    const auto& [candidate, got, distance, deviation] = best.choice;
    const bool mixes_axes = step.layer != nullptr && step.layer->test.has_weights();
    const bool shows_axes = candidate->axes == Candidate::Axes::as_in_model ||
                            (candidate->axes == Candidate::Axes::channels_last && mixes_axes);
    TensorState state;
    if (deviation.wrong == 0 && !shows_axes) state = withhold_movements(inherited);
    if (deviation.wrong > 0 && inherited.is_guess) {
      explain(step, "its input could not be told from others in the optimized graph");
    } else {
      settle(step, best.expectation, inherited, deviation, got);
    }
    // Values that are mostly wrong do not tell one candidate from another. Nor do right ones, if
    // the input may have had its axes mixed up and the step would not notice.
    if (2 * deviation.wrong > got.size() ||
        (inherited.is_guess && (deviation.wrong > 0 || !mixes_axes))) {
      if (candidates.size() > 1 && candidate->evidence != Evidence::none)
        return read_unjudged(step, 0);
    }
    state.is_guess = inherited.is_guess && !mixes_axes && candidate->evidence == Evidence::none;
    std::vector<Candidate> chosen;
    for (const Attempt& one : attempts) {
      if (!is_found(one) || one.choice.deviation.wrong > deviation.wrong) continue;
      state.add_candidate(one.choice.array);
      chosen.push_back(*one.choice.candidate);
    }
    recording_.choose(step, 0, chosen);
    tensors_.put(step.outputs[0], std::move(state));
  }

  // Values that are right in some other order of the axes do not show that the steps which only
  // move values have moved them rightly. This takes those steps out of `inherited`, to stay
  // pending.
  TensorState withhold_movements(TensorState& inherited) {
    TensorState state{.sources = inherited.sources};
    std::erase_if(inherited.pending, [&](size_t number) {
      const ModelStep& step = plan_.steps[number];
      const bool moves = step.layer != nullptr ? step.layer->test.op == Op::rearrange
                                               : step.node->movement.has_value();
      if (moves) explain(step, "the optimizer has merged it with its own changes of layout");
      return moves && state.pending.insert(number).second;
    });
    return state;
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
    if (deviation.wrong == 0) return;
    const size_t number = *state.pending.rbegin();
    const auto earlier = judge_.wrong.find(number);
    if (earlier != judge_.wrong.end() && !(deviation.steps > earlier->second.deviation.steps))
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
      const std::vector<const TensorState*> states = tensors.inputs_of(step);
      const std::vector<const Estimate*> estimates(states.begin(), states.end());
      Expectation expectation(step, plan.model.flow, estimates, allowances);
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
