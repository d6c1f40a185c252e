#include "generators/cases.h"

#include "generators/case_shape.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/error.h"

namespace quantcheck {

bool fill_to_overflow(Random& random, Case& test) {
  if (!test.has_weights() || !is_static_8_bit(test)) return false;
  if (test.bias) test.bias->data.assign(test.output_channels(), 0);
  draw_values(random, draw_theme(random, test), test);
  if (!provoke_overflow(random, test)) return false;
  draw_bias_and_output(random, test);
  return true;
}

Case draw_case(Random& random, const CaseOptions& options) {
  if (options.provoke_overflow && options.op && !operator_of(*options.op).operands.has_weights)
    throw Error(std::string(name_of(*options.op)) +
                " multiplies nothing, so it cannot overflow vpmaddubsw");
  if (options.provoke_overflow && !options.contract.formats.is_static_8_bit())
    throw Error("an overflow of vpmaddubsw is provoked only in static 8-bit formats");
  while (true) {
    CaseShape shape = draw_shape(random, options.op, options.contract);
    shape.choices.preserve_sparsity |= options.preserve_sparsity;
    if (options.provoke_overflow) shape.choices.weights = DType::s8;
    Case test = draw_unfilled_case(random, shape, options.contract);
    if (find_unknown_format(options.contract.formats, test)) continue;
    if (options.takes && !options.takes(test)) continue;
    if (!options.provoke_overflow) {
      fill(random, options.contract, test);
      return test;
    }
    if (fill_to_overflow(random, test)) return test;
  }
}

}  // namespace quantcheck
