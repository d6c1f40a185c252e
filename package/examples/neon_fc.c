/* An s8 FC for AArch64, in the manner of TFLite's: it has vmull_s8 products and a fixed-point
 * requantizer. "neon/fc-int16-pairs" has a planted bug: it adds two products in int16 first, which
 * overflows only where all four operands are -128. */
#include <arm_neon.h>
#include <math.h>
#include <quantcheck/kernel.h>
#include <stdbool.h>
#include <string.h>

static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  if (p->op != QC_FULLY_CONNECTED || (p->bias != NULL && p->bias->dtype != QC_S32)) return NULL;
  if (p->inputs[0]->dtype != QC_S8 || p->weights->dtype != QC_S8 || p->output->dtype != QC_S8)
    return NULL;
  for (int32_t i = 0; i < p->weights->qparam_count; ++i) {
    if (p->weights->zero_point[i] != 0) return NULL;
  }
  return p->weights->shape[1] < 16 ? "short" : "long";
}

static int32_t dot(const int8_t* x, const int8_t* w, int64_t depth, int32_t x_zero,
                   bool pairs_in_int16) {
  int32x4_t sums = vdupq_n_s32(0);
  int32x4_t weight_sums = vdupq_n_s32(0);
  for (int64_t k = 0; k < depth; k += 16) {
    int8_t padded[2][16] = {{0}};
    const size_t count = depth - k < 16 ? (size_t)(depth - k) : 16;
    const int8x16_t a = vld1q_s8(count == 16 ? x + k : memcpy(padded[0], x + k, count));
    const int8x16_t b = vld1q_s8(count == 16 ? w + k : memcpy(padded[1], w + k, count));
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
    sums = pairs_in_int16 ? vpadalq_s16(sums, vmlal_high_s8(low, a, b))
                          : vpadalq_s16(vpadalq_s16(sums, low), vmull_high_s8(a, b));
    weight_sums = vpadalq_s16(weight_sums, vpaddlq_s8(b));
  }
  return vaddvq_s32(vmlsq_n_s32(sums, weight_sums, x_zero));
}

static int32_t requantize(int32_t accumulator, double multiplier) {
  int exponent = 0;
  int64_t mantissa = llround(ldexp(frexp(multiplier, &exponent), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  const int32x2_t right = vdup_n_s32(exponent < -32 ? -32 : (exponent < 0 ? exponent : 0));
  int32x2_t value = vqshl_s32(vdup_n_s32(accumulator), vdup_n_s32(exponent > 0 ? exponent : 0));
  value = vqrdmulh_n_s32(value, (int32_t)mantissa);
  /* vrshl rounds ties up. Subtracting 1 from a negative value makes its ties go away from zero. */
  value = vqadd_s32(value, vshr_n_s32(vand_s32(value, right), 31));
  return vget_lane_s32(vrshl_s32(value, right), 0);
}

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const qc_tensor *x = p->inputs[0], *w = p->weights, *y = p->output;
  const int64_t outputs = w->shape[0];
  const int64_t depth = w->shape[1];
  int64_t rows = 1;
  for (int32_t i = 0; i + 1 < x->rank; ++i) rows *= x->shape[i];
  for (int64_t c = 0; c < outputs; ++c) {
    const double multiplier =
        (double)x->scale[0] * w->scale[w->qparam_count > 1 ? c : 0] / y->scale[0];
    const int32_t bias = p->bias != NULL ? ((const int32_t*)p->bias->data)[c] : 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int32_t sum =
          dot((const int8_t*)x->data + row * depth, (const int8_t*)w->data + c * depth, depth,
              x->zero_point[0], self->context != NULL);
      int64_t value = (int64_t)requantize(vqadds_s32(sum, bias), multiplier) + y->zero_point[0];
      if (value < p->output_min) value = p->output_min;
      ((int8_t*)y->data)[row * outputs + c] =
          (int8_t)(value > p->output_max ? p->output_max : value);
    }
  }
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static qc_kernel kernels[2];
  if (index >= 2) return NULL;
  kernels[index] = (qc_kernel){.struct_size = sizeof(qc_kernel),
                               .name = index == 0 ? "neon/fc" : "neon/fc-int16-pairs",
                               .rounding = QC_ROUND_FIXED_DOUBLE,
                               .context = index == 0 ? NULL : kernels,
                               .select = select_fc,
                               .run = run_fc,
                               .isa = "neon"};
  return &kernels[index];
}
