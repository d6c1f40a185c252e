/* What most adapters need of a qc_problem. C99, and nothing to link but libm. */
#ifndef QUANTCHECK_HELPERS_H
#define QUANTCHECK_HELPERS_H

#include <math.h>
#include <quantcheck/kernel.h>
#include <string.h>

/* Of a channels-last tensor as a matrix: an FC's rows, or the pixels of all images. */
static inline int64_t qc_rows(const qc_tensor* tensor) {
  int64_t rows = 1;
  for (int32_t axis = 0; axis + 1 < tensor->rank; ++axis) rows *= tensor->shape[axis];
  return rows;
}

static inline int64_t qc_columns(const qc_tensor* tensor) {
  return tensor->shape[tensor->rank - 1];
}

/* In elements, from the start of one row to the start of the next. */
static inline int64_t qc_row_stride(const qc_tensor* tensor) {
  return tensor->rank < 2 ? tensor->shape[0] : tensor->strides[tensor->rank - 2];
}

/* Which of the weights' scales and zero points an output channel has. */
static inline int64_t qc_qparam_index(const qc_problem* problem, int64_t channel) {
  return channel * problem->weights->qparam_count / problem->weights->shape[0];
}

static inline int32_t qc_weight_zero_point(const qc_problem* problem, int64_t channel) {
  return problem->weights->zero_point[qc_qparam_index(problem, channel)];
}

/* From an accumulator to output steps, or to the real value if the output has no scale. */
static inline double qc_multiplier(const qc_problem* problem, int64_t channel) {
  const double unit = (double)problem->inputs[0]->scale[0] *
                      (double)problem->weights->scale[qc_qparam_index(problem, channel)];
  return problem->output->qparam_count == 0 ? unit : unit / (double)problem->output->scale[0];
}

static inline float qc_multiplier_f32(const qc_problem* problem, int64_t channel) {
  return (float)qc_multiplier(problem, channel);
}

/* The multiplier is mantissa * 2^(shift - 31), with the mantissa from 2^30 to 2^31 - 1. */
typedef struct qc_q31 {
  int32_t mantissa;
  int32_t shift; /* To the left. */
} qc_q31;

static inline qc_q31 qc_multiplier_q31(const qc_problem* problem, int64_t channel) {
  int exponent = 0;
  const double mantissa = round(ldexp(frexp(qc_multiplier(problem, channel), &exponent), 31));
  const int has_carried = mantissa > INT32_MAX;
  const qc_q31 result = {(int32_t)(has_carried ? mantissa / 2 : mantissa), exponent + has_carried};
  return result;
}

/* Copies a tensor, densely, with axis order[i] as axis i. {1, 2, 3, 0} turns a 2D conv's weights
 * from OHWI into HWIO. */
static inline void qc_permute(const qc_tensor* tensor, const int32_t* order, void* target) {
  const size_t size = tensor->dtype == QC_U8 || tensor->dtype == QC_S8 ? 1 : 4;
  const int64_t count = qc_rows(tensor) * qc_columns(tensor);
  for (int64_t index = 0; index < count; ++index) {
    int64_t source = 0;
    int64_t rest = index;
    for (int32_t i = tensor->rank - 1; i >= 0; --i) {
      source += rest % tensor->shape[order[i]] * tensor->strides[order[i]];
      rest /= tensor->shape[order[i]];
    }
    memcpy((char*)target + (size_t)index * size, (const char*)tensor->data + (size_t)source * size,
           size);
  }
}

#endif
