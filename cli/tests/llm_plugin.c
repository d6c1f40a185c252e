/* These FCs each use one kind of arithmetic that real kernels for language models have. All are
 * right, except those that drop a sign, dyn/unclamped and those in coarser/. */
#include <quantcheck/helpers.h>
#include <stdlib.h>

typedef struct {
  int has_zero_point_8; /* The kernel does not read the weights' zero points. */
  int drops_input_sign;
  int stores_less_1; /* The kernel keeps each zero point minus 1 in four bits, as GPTQ does. */
  int drops_sign;
  int dequantizes_by_fma; /* Each weight is f16(code * scale + f16(-zero * scale)). */
  int holds_parts;        /* The code's value, the scale and their product are each an f16. */
  /* If `codes` is not 0, the kernel quantizes each `run` inputs, or each row, to that many steps.
   */
  int codes, run, is_asymmetric;
  float overshoot;      /* The kernel divides the range into this many more steps than it has. */
  int holds_multiplier; /* The multiplier is held in the input's own type. */
  int wraps;            /* A code past the last one is not clamped. */
} Habits;

static float through(int32_t dtype, double value) {
  return qc_half_to_float(dtype, qc_float_to_half(dtype, (float)value));
}

static void quantize_run(const Habits* h, int32_t dtype, double* values, int64_t count) {
  float low = 0, high = 0;
  for (int64_t k = 0; k < count; ++k) {
    low = fminf(low, (float)values[k]);
    high = fmaxf(high, (float)values[k]);
  }
  const float top = (float)h->codes;
  const float multiplier =
      high == low ? 1 : (top + h->overshoot) / (h->is_asymmetric ? high - low : fmaxf(high, -low));
  const float zero = h->is_asymmetric ? rintf(-low * multiplier) : 0;
  const float held = h->holds_multiplier ? through(dtype, multiplier) : multiplier;
  for (int64_t k = 0; k < count; ++k) {
    float code = rintf((float)values[k] * held) + zero;
    if (h->wraps && code > top) code -= top + 1;
    values[k] = (fminf(top, fmaxf(h->is_asymmetric ? 0 : -top, code)) - zero) / (double)multiplier;
  }
}

static double weight_at(const Habits* h, const qc_problem* p, int64_t channel, int64_t k) {
  const qc_tensor* w = p->weights;
  const int64_t b = qc_qparam_index(p, channel) + (w->block > 0 ? k / w->block : 0);
  const double code = qc_load(w, channel * w->shape[1] + k);
  const double scale = h->drops_sign ? fabsf(w->scale[b]) : w->scale[b];
  const int32_t stored = h->stores_less_1 ? (w->zero_point[b] + 15) % 16 + 1 : w->zero_point[b];
  const double zero = h->has_zero_point_8 ? 8 : stored;
  if (h->dequantizes_by_fma) return through(QC_F16, code * scale + through(QC_F16, -zero * scale));
  if (h->holds_parts)
    return through(QC_F16, through(QC_F16, code) * (double)through(QC_F16, scale));
  return (code - zero) * scale;
}

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const Habits* h = self->context;
  const qc_tensor* x = p->inputs[0];
  const int64_t depth = qc_columns(x);
  const int64_t length = h->run > 0 ? h->run : depth;
  double* row = malloc(depth * sizeof *row);
  for (int64_t m = 0; m < qc_rows(x); ++m) {
    for (int64_t k = 0; k < depth; ++k) row[k] = qc_load(x, m * depth + k);
    for (int64_t k = 0; k < depth && h->drops_input_sign; ++k)
      row[k] *= fabsf(x->scale[(m * depth + k) / x->block]);
    for (int64_t k = 0; k < depth && h->codes > 0; k += length)
      quantize_run(h, x->dtype, row + k, depth - k < length ? depth - k : length);
    for (int64_t n = 0; n < p->weights->shape[0]; ++n) {
      double sum = p->bias ? qc_load(p->bias, n) : 0;
      for (int64_t k = 0; k < depth; ++k) sum += row[k] == 0 ? 0 : row[k] * weight_at(h, p, n, k);
      qc_store_real(p, m * p->weights->shape[0] + n, (float)sum);
    }
  }
  free(row);
  return QC_OK;
}

static const char* select_eights(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  for (int32_t i = 0; i < p->weights->qparam_count; ++i) {
    if (p->weights->zero_point[i] != 8) return NULL;
  }
  return "fc";
}

#define KERNEL(title, ...) \
  .struct_size = sizeof(qc_kernel), .name = title, .run = run, .context = &(Habits) { __VA_ARGS__ }
#define BLOCKS(type)                    \
  .formats = {.inputs = QC_BIT(type),   \
              .weights = QC_BIT(QC_U4), \
              .outputs = QC_BIT(type),  \
              .scales = QC_BIT(type),   \
              .blocks = 1}
#define DYNAMIC(type, quantizer, limit)                                                          \
  .domain = "op == fully_connected" limit, .formats = {.inputs = QC_BIT(type),                   \
                                                       .weights = QC_BIT(QC_S8) | QC_BIT(QC_U4), \
                                                       .outputs = QC_BIT(QC_F32),                \
                                                       .quantizers = QC_BIT(quantizer)}
/* An f16 cannot hold the multiplier of a smaller step. */
#define LARGE_STEPS " and min_input_step > 0.0001"

static const qc_kernel kernels[] = {
    {KERNEL("q4/symmetric", .has_zero_point_8 = 1), BLOCKS(QC_F32),
     .domain = "block == 32 and weight_zero_point == 8"},
    {KERNEL("q4/selected", .has_zero_point_8 = 1), BLOCKS(QC_F32), .domain = "block == 32",
     .select = select_eights},
    {KERNEL("q4/drops-sign", .drops_sign = 1), BLOCKS(QC_F32), .domain = "block == 32"},
    {KERNEL("q4/positive", .drops_sign = 1), BLOCKS(QC_F32),
     .domain = "block == 32 and not negative_scales"},
    {KERNEL("q6_K/drops-input-sign", .drops_input_sign = 1), .domain = "op == fully_connected",
     .formats = {.encodings = "q6_K"}},
    {KERNEL("deq/one-fma", .dequantizes_by_fma = 1), BLOCKS(QC_F16), .domain = "block == 32"},
    {KERNEL("deq/f16-parts", .holds_parts = 1), .domain = "op == fully_connected",
     .formats = {.inputs = QC_BIT(QC_F16), .encodings = "nf4"}},
    {KERNEL("q4/from-1", .stores_less_1 = 1), BLOCKS(QC_F32),
     .domain = "block == 32 and min_weight_zero_point >= 1"},
    {KERNEL("clipped/127.5", .codes = 127, .overshoot = 0.5F), DYNAMIC(QC_F32, QC_ROW_CLIPPED, "")},
    {KERNEL("clipped/128", .codes = 127, .overshoot = 1), DYNAMIC(QC_F32, QC_ROW_CLIPPED, "")},
    {KERNEL("coarser/clips-at-129", .codes = 127, .overshoot = 2),
     DYNAMIC(QC_F32, QC_ROW_CLIPPED, "")},
    {KERNEL("dyn/f16-multiplier", .codes = 255, .is_asymmetric = 1, .holds_multiplier = 1),
     DYNAMIC(QC_F16, QC_ROW_ASYMMETRIC, LARGE_STEPS)},
    {KERNEL("dyn/bf16-multiplier", .codes = 255, .is_asymmetric = 1, .holds_multiplier = 1),
     DYNAMIC(QC_BF16, QC_ROW_ASYMMETRIC, "")},
    {KERNEL("dyn/unclamped", .codes = 255, .is_asymmetric = 1, .wraps = 1),
     DYNAMIC(QC_F32, QC_ROW_ASYMMETRIC, "")},
    {KERNEL("finer/16-bit", .codes = 32767), DYNAMIC(QC_F32, QC_ROW_SYMMETRIC, "")},
    {KERNEL("finer/128-steps", .codes = 128), DYNAMIC(QC_F32, QC_ROW_SYMMETRIC, "")},
    {KERNEL("finer/per-row", .codes = 127), DYNAMIC(QC_F32, QC_TENSOR_SYMMETRIC, "")},
    {KERNEL("finer/per-32", .codes = 127, .run = 32), DYNAMIC(QC_F32, QC_ROW_SYMMETRIC, "")},
    {KERNEL("finer/zero-point", .codes = 255, .is_asymmetric = 1),
     DYNAMIC(QC_F32, QC_ROW_SYMMETRIC, "")},
    {KERNEL("coarser/63-steps", .codes = 63), DYNAMIC(QC_F32, QC_ROW_SYMMETRIC, "")}};

const qc_kernel* qc_get_kernel(size_t index) {
  return index < sizeof kernels / sizeof *kernels ? &kernels[index] : NULL;
}
