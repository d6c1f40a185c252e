#include "generators/cases.h"

#include "generators/fill.h"
#include "generators/overflow.h"
#include "generators/recipe.h"
#include "oracle/error.h"

namespace quantcheck {

bool fill_to_overflow(Random& random, Case& test) {
  if (test.is_concat()) return false;
  if (test.bias) test.bias->data.assign(test.output_channels(), 0);
  draw_values(random, draw_theme(random, test), test);
  if (!provoke_overflow(random, test)) return false;
  draw_bias_and_output(random, test);
  return true;
}

Case draw_case(Random& random, const CaseOptions& options) {
  if (options.provoke_overflow && options.op == Op::concat) {
    throw Error("concat multiplies nothing, so it cannot overflow vpmaddubsw");
  }
  while (true) {
    Recipe recipe = draw_recipe(random, options.op);
    recipe.habits.preserve_sparsity |= options.preserve_sparsity;
    if (options.provoke_overflow) recipe.habits.weights = DType::s8;
    Case test = draw_outline(random, recipe, options.contract);
    if (options.takes && !options.takes(test)) continue;
    if (!options.provoke_overflow) {
      fill(random, options.contract, test);
      return test;
    }
    if (fill_to_overflow(random, test)) return test;
  }
}

}  // namespace quantcheck
