#include <quantcheck/helpers.h>

void my_fc(const uint8_t* x, const int8_t* w, const int32_t* bias, uint8_t* y, int64_t rows,
           int64_t depth, int64_t outputs, int32_t x_zero, float multiplier, int32_t y_zero);

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)self, (void)state;
  const qc_tensor *x = p->inputs[0], *y = p->output;
  my_fc(x->data, p->weights->data, p->bias->data, y->data, qc_rows(x), qc_columns(x), qc_columns(y),
        x->zero_point[0], qc_multiplier_f32(p, 0), y->zero_point[0]);
  return QC_OK;
}

/* `quantcheck probe` finds the .rounding and .saturation that a kernel may declare. */
const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel kernel = {
      .struct_size = sizeof kernel,
      .name = "my/fc",
      .domain =
          "op == fully_connected and input_type == u8 and weight_type == s8 and output_type == u8 "
          "and granularity == tensor and weight_zero_point == 0 and bias == s32 and clamp == none",
      .run = run_fc};
  return index == 0 ? &kernel : NULL;
}
