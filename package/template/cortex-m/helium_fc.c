/* Your kernel goes here. x is [rows][depth], w is [outputs][depth], y is [rows][outputs]. */
#include <arm_mve.h>

static int32_t dot(const int8_t* x, const int8_t* w, int32_t depth, int32_t x_zero) {
  int32_t products = 0;
  int32_t weights = 0;
  for (int32_t k = 0; k < depth; k += 16) {
    const mve_pred16_t lanes = vctp8q(depth - k);
    const int8x16_t w_part = vldrbq_z_s8(w + k, lanes);
    products = vmladavaq_s8(products, vldrbq_z_s8(x + k, lanes), w_part);
    weights = vaddvaq_s8(weights, w_part);
  }
  return (int32_t)(products - (int64_t)x_zero * weights);
}

void my_fc(const int8_t* x, const int8_t* w, const int32_t* bias, int8_t* y, int32_t rows,
           int32_t depth, int32_t outputs, int32_t x_zero, int32_t mantissa, int32_t shift,
           int32_t y_zero) {
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t output = 0; output < outputs; ++output) {
      const int64_t sum = dot(x + row * depth, w + output * depth, depth, x_zero) + bias[output];
      const int64_t value =
          ((sum * mantissa + (INT64_C(1) << (30 - shift))) >> (31 - shift)) + y_zero;
      y[row * outputs + output] = value < -128 ? -128 : value > 127 ? 127 : value;
    }
  }
}
