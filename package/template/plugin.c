#include <quantcheck/kernel.h>

void my_fc(const uint8_t* x, const int8_t* w, const int32_t* bias, uint8_t* y, int64_t rows,
           int64_t depth, int64_t outputs, int32_t x_zero, float multiplier, int32_t y_zero);

/* NULL for all that the kernel does not take, and otherwise a name for the code path. */
static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  if (p->op != QC_FULLY_CONNECTED || p->inputs[0]->rank != 2) return NULL;
  if (p->inputs[0]->dtype != QC_U8 || p->weights->dtype != QC_S8) return NULL;
  if (p->weights->qparam_count != 1 || p->weights->zero_point[0] != 0) return NULL;
  if (p->bias == NULL || p->bias->dtype != QC_S32) return NULL;
  return p->output->dtype == QC_U8 && p->output_min == 0 && p->output_max == 255 ? "fc" : NULL;
}

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)self, (void)state;
  const qc_tensor *x = p->inputs[0], *w = p->weights, *y = p->output;
  my_fc(x->data, w->data, p->bias->data, y->data, x->shape[0], w->shape[1], w->shape[0],
        x->zero_point[0], x->scale[0] * w->scale[0] / y->scale[0], y->zero_point[0]);
  return QC_OK;
}

/* `quantcheck probe` finds the .rounding and .saturation that a kernel may declare. */
const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel kernel = {
      .struct_size = sizeof kernel, .name = "my/fc", .select = select_fc, .run = run_fc};
  return index == 0 ? &kernel : NULL;
}
