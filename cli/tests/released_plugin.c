/* The build compiles this plugin against the headers of each release. */
#include "test_fc.h"
#ifdef HAS_HELPERS
#include <quantcheck/helpers.h>
#endif

static const char* take_any(const qc_kernel* self, const qc_problem* problem) {
  (void)self, (void)problem;
  return "any";
}

static int32_t refuse(const qc_kernel* self, const qc_problem* problem, void* state) {
  (void)self, (void)problem, (void)state;
  return QC_UNSUPPORTED;
}

static const char* take_plain_fc(const qc_kernel* self, const qc_problem* problem) {
  (void)self;
  return is_plain_fc(problem) ? "fc" : NULL;
}

static int32_t multiply(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)self, (void)state;
  multiply_rows(p, 0, rows_of(p), p->weights->shape[1]);
  return QC_OK;
}

#ifdef HAS_HELPERS
/* This kernel reads the fields that came after 98a26f0, through the helpers of its release. */
static int32_t multiply_blocks(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)self, (void)state;
  const qc_tensor* x = p->inputs[0];
  const qc_tensor* w = p->weights;
  const int64_t depth = qc_columns(x);
  for (int64_t row = 0; row < qc_rows(x); ++row) {
    for (int64_t c = 0; c < w->shape[0]; ++c) {
      double sum = p->bias == NULL ? 0 : qc_load(p->bias, c);
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t i = qc_qparam_index(p, c) + (w->block == 0 ? 0 : k / w->block);
        const double weight = (qc_load(w, c * depth + k) - w->zero_point[i]) * w->scale[i];
        sum += qc_load(x, row * qc_row_stride(x) + k) * weight;
      }
      qc_store_real(p, row * qc_row_stride(p->output) + c, (float)sum);
    }
  }
  return QC_OK;
}
#endif

/* The bytes after each struct must not be read as the fields of a newer release. */
static struct {
  qc_kernel kernel;
  unsigned char after[256];
} old[] = {{.kernel = {.name = "old/any", .select = take_any, .run = refuse}},
           {.kernel = {.name = "old/fc",
                       .rounding = QC_ROUND_F32_HALF_EVEN,
                       .select = take_plain_fc,
                       .run = multiply}},
#ifdef HAS_HELPERS
           {.kernel = {.name = "old/fc-of-blocks",
                       .flags = QC_TAKES_ROW_STRIDES,
                       .run = multiply_blocks,
                       .domain = "op == fully_connected",
                       .formats = {.inputs = QC_BIT(QC_F32),
                                   .weights = QC_BIT(QC_U4),
                                   .biases = QC_BIT(QC_F32),
                                   .outputs = QC_BIT(QC_F32),
                                   .blocks = 1}}}
#endif
};

const qc_kernel* qc_get_kernel(size_t index) {
  if (index >= sizeof old / sizeof *old) return NULL;
  old[index].kernel.struct_size = sizeof(qc_kernel);
  for (size_t i = 0; i < sizeof old->after; ++i) old[index].after[i] = 0xFF;
  return &old[index].kernel;
}
