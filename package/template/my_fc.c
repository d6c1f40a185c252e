/* Your kernel goes here. x is [rows][depth], w is [outputs][depth], y is [rows][outputs]. */
#include <math.h>
#include <stdint.h>

void my_fc(const uint8_t* x, const int8_t* w, const int32_t* bias, uint8_t* y, int64_t rows,
           int64_t depth, int64_t outputs, int32_t x_zero, float multiplier, int32_t y_zero) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t output = 0; output < outputs; ++output) {
      int32_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += (x[row * depth + k] - x_zero) * w[output * depth + k];
      const float value = rintf((float)(sum + bias[output]) * multiplier) + (float)y_zero;
      y[row * outputs + output] = (uint8_t)fminf(fmaxf(value, 0), 255);
    }
  }
}
