#include <quantcheck/helpers.h>

void my_fc(const int8_t* x, const int8_t* w, const int32_t* bias, int8_t* y, int32_t rows,
           int32_t depth, int32_t outputs, int32_t x_zero, int32_t mantissa, int32_t shift,
           int32_t y_zero);

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)self, (void)state;
  const qc_tensor *x = p->inputs[0], *y = p->output;
  const qc_q31 multiplier = qc_multiplier_q31(p, 0);
  my_fc(x->data, p->weights->data, p->bias->data, y->data, qc_rows(x), qc_columns(x), qc_columns(y),
        x->zero_point[0], multiplier.mantissa, multiplier.shift, y->zero_point[0]);
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel kernel = {
      .struct_size = sizeof kernel,
      .name = "my/fc",
      .rounding = QC_ROUND_FIXED_HALF_UP,
      .domain =
          "op == fully_connected and input_type == s8 and weight_type == s8 and output_type == s8 "
          "and granularity == tensor and weight_zero_point == 0 and bias == s32 and clamp == none "
          "and threads == 1 and multiplier > 1e-9 and multiplier < 1e9",
      .run = run_fc};
  return index == 0 ? &kernel : NULL;
}
