/* The u8 x s8 FC with no bias that the test plugins get right or wrong. */
#pragma once

#include <math.h>
#include <quantcheck/kernel.h>

static inline int is_plain_fc(const qc_problem* p) {
  return p->op == QC_FULLY_CONNECTED && p->bias == NULL && p->inputs[0]->dtype == QC_U8 &&
         p->weights->dtype == QC_S8 && p->output->dtype == QC_U8 && p->weights->qparam_count == 1;
}

static inline int64_t rows_of(const qc_problem* p) {
  int64_t rows = 1;
  for (int i = 0; i + 1 < p->inputs[0]->rank; ++i) rows *= p->inputs[0]->shape[i];
  return rows;
}

/* Each output sums its first `summed` products. */
static inline void multiply_rows(const qc_problem* p, int64_t first, int64_t end, int64_t summed) {
  const qc_tensor* x = p->inputs[0];
  const qc_tensor* w = p->weights;
  const int64_t outputs = w->shape[0];
  const int64_t depth = w->shape[1];
  const float multiplier = x->scale[0] * w->scale[0] / p->output->scale[0];
  for (int64_t i = first * outputs; i < end * outputs; ++i) {
    int32_t sum = 0;
    for (int64_t k = 0; k < summed; ++k) {
      sum += (((const uint8_t*)x->data)[i / outputs * depth + k] - x->zero_point[0]) *
             (((const int8_t*)w->data)[i % outputs * depth + k] - w->zero_point[0]);
    }
    const float value = rintf((float)sum * multiplier) + (float)p->output->zero_point[0];
    ((uint8_t*)p->output->data)[i] =
        (uint8_t)fminf(fmaxf(value, (float)p->output_min), (float)p->output_max);
  }
}
