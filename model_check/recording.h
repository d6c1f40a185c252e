// A Recording holds the tensors of one run of a model.
#pragma once

#include "model_check/plan.h"
#include "models/arrays/array_files.h"

namespace quantcheck {

// A Candidate is a recorded tensor that may be a step's output.
struct Candidate {
  enum class Evidence : uint8_t {
    none,       // It is the output only if its values are right.
    structure,  // The graph says that it is the output, though perhaps in another layout.
    name        // It is the output.
  };

  // This says how the recording has the axes, before `read` puts them in the model's order.
  enum class Axes : uint8_t { as_in_model, channels_last, other };

  Evidence evidence;
  std::string tensor;           // This is the recording's own name for it.
  std::function<Array()> read;  // This gives it in the model's own layout and type.
  Axes axes = Axes::as_in_model;
};

class Recording {
 public:
  virtual ~Recording() = default;

  // The judge goes through the steps in order. For each output, it asks for the candidates, and
  // then says which of them the output may be, if any.
  virtual std::vector<Candidate> candidates(const ModelStep& step, size_t output) = 0;
  // If none of those will do, it asks for these, whose evidence is their values alone.
  virtual std::vector<Candidate> remote_candidates(const ModelStep&) { return {}; }
  virtual void choose(const ModelStep&, size_t /*output*/, std::span<const Candidate>) {}
};

// The keys are the names of tensors.
using ArrayReaders = std::map<std::string, std::function<Array()>>;

// This recording has the model's own names and layouts.
class NamedRecording final : public Recording {
 public:
  explicit NamedRecording(ArrayReaders tensors) : tensors_(std::move(tensors)) {}

  std::vector<Candidate> candidates(const ModelStep& step, size_t output) override {
    const auto found = tensors_.find(step.outputs[output]);
    if (found == tensors_.end()) return {};
    return {{Candidate::Evidence::name, found->first, found->second}};
  }

 private:
  ArrayReaders tensors_;
};

}  // namespace quantcheck
