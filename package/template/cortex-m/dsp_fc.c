/* Your kernel goes here. x is [rows][depth], w is [outputs][depth], y is [rows][outputs]. */
#include <arm_acle.h>
#include <string.h>

static int32_t dot(const int8_t* x, const int8_t* w, int32_t depth, int32_t x_zero) {
  const int16x2_t offsets = (int16x2_t)((uint16_t)-x_zero * 0x10001U);
  int32_t sum = 0;
  int32_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    int8x4_t x_part;
    int8x4_t w_part;
    memcpy(&x_part, x + k, 4);
    memcpy(&w_part, w + k, 4);
    sum = __smlad(__sxtab16(offsets, x_part), __sxtb16(w_part), sum); /* Bytes 0 and 2. */
    sum = __smlad(__sxtab16(offsets, x_part >> 8), __sxtb16(w_part >> 8), sum);
  }
  for (; k < depth; ++k) sum += (x[k] - x_zero) * w[k];
  return sum;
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
