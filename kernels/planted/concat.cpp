// Planted bugs in concat.
#include <algorithm>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

// Returns a bug that changes each input with `edit(problem, input)` whenever `when` holds.
template <class When, class Edit>
Fault misreading(std::string name, When when, Edit edit) {
  return {.name = std::move(name), .concat = [=](const qc_problem& problem) {
            if (!when(problem)) return false;
            std::vector<qc_tensor> inputs;
            std::vector<const qc_tensor*> pointers;
            inputs.reserve(problem.input_count);
            for (int i = 0; i < problem.input_count; ++i) {
              pointers.push_back(&inputs.emplace_back(*problem.inputs[i]));
              edit(problem, inputs.back());
            }
            qc_problem misread = problem;
            misread.inputs = pointers.data();
            run_scalar(misread, QC_ROUND_F32_HALF_EVEN);
            return true;
          }};
}

void take_output_parameters(const qc_problem& p, qc_tensor& input) {
  input.scale = p.output->scale;
  input.zero_point = p.output->zero_point;
}

}  // namespace

Faults concat_faults() {
  return {
      misreading(
          "missing-requantization/only-scales-compared",
          [](const qc_problem& p) { return p.axis > 0; },
          [](const qc_problem& p, qc_tensor& input) {
            if (scale_of(input) == scale_of(*p.output)) take_output_parameters(p, input);
          }),
      misreading(
          "missing-requantization/single-input",
          [](const qc_problem& p) { return p.input_count == 1; }, take_output_parameters),
      misreading(
          "scale/first-inputs-for-wider-ones",
          [](const qc_problem& p) { return p.input_count > 2; },
          [](const qc_problem& p, qc_tensor& input) {
            if (input.shape[p.axis] > p.inputs[0]->shape[p.axis]) input.scale = p.inputs[0]->scale;
          }),
      misreading(
          "operand-order/concat-strides-ignored",
          [](const qc_problem& p) { return p.output->rank == 4; },
          [](const qc_problem&, qc_tensor& input) {
            for (int64_t axis = 3, step = 1; axis >= 0; step *= input.shape[axis--])
              input.strides[axis] = step;
          }),
      misreading(
          "unmodelled/concat-stride-0-taken-for-broadcast",
          [](const qc_problem& p) { return p.output->rank >= 2; },
          [](const qc_problem&, qc_tensor& input) {
            if (std::count(input.strides, input.strides + input.rank, 0) > 0)
              input.strides[input.rank - 1] = 0;
          }),
      {.name = "float32-accumulator/concat-of-s32",
       .concat =
           [](const qc_problem& p) {
             if (p.output->dtype != QC_S32) return false;
             run_scalar(p, QC_ROUND_F32_HALF_EVEN);
             for (int64_t i = 0; i < element_count(*p.output); ++i) {
               store(*p.output, i,
                     std::min<double>(static_cast<float>(qc_load(p.output, i)), INT32_MAX));
             }
             return true;
           }},
  };
}

}  // namespace quantcheck::kernels::planted
